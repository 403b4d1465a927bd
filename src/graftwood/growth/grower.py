"""Grow the splits of trees from one table of rank codes."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import (
    Criteria,
    Entropy,
    GiniIndex,
    SquaredError,
    TrainingData,
    faults,
)
from graftwood.growth.builder import Builder
from graftwood.growth.data.ranked_matrix import RankedMatrix
from graftwood.growth.levels import MAX_EXACT_LEVELS, order_levels
from graftwood.growth.pruning import prune
from graftwood.growth.scoring.node import Method
from graftwood.growth.settings import Settings
from graftwood.parallel import thread_map
from graftwood.splitters import Splitter
from graftwood.tree import Tree

# Looked up by exact type, so that a subclass's overrides always run.
INLINED = {GiniIndex: Method.GINI, Entropy: Method.ENTROPY, SquaredError: Method.SQUARES}


def choose_method(criterion: Criteria, n_outputs: int, settings: Settings) -> Method:
    if n_outputs > 1 or settings.monotonic_cst is not None:
        return Method.BLOCKS
    return INLINED.get(type(criterion), Method.BLOCKS)


class Grower:
    """Any number of threads may grow trees at once. Working memory is reused between trees."""

    def __init__(
        self, table: RankedMatrix, criterion: Criteria, settings: Settings, n_outputs: int
    ) -> None:
        self.table, self.criterion, self.settings = table, criterion, settings
        self.n_outputs = n_outputs
        self.method = choose_method(criterion, n_outputs, settings)
        self._idle: list[Builder] = []
        self._is_checked = False

    def __reduce__(self) -> tuple:
        return Grower, (self.table, self.criterion, self.settings, self.n_outputs)

    def grow(
        self,
        data: TrainingData,
        seed: int,
        n_threads: int = 1,
        row_weights: NDArray[np.float64] | None = None,
        groups: NDArray[np.int32] | None = None,
    ) -> tuple[Tree, NDArray[np.int32]]:
        """Return a tree with unfilled leaves, and the rows that have weight, in order of leaf.

        `row_weights`, as they were before resampling, and `groups` serve to order many levels.
        """
        ordered = None
        if self._has_many_levels:
            order = partial(order_levels, self.table, data, row_weights, groups, seed)
            ordered = order(None) if type(self.criterion) in INLINED else self._run(data, order)
        if ordered is None:
            return self._grow(data, seed, n_threads, self._splitter(data, None))
        settings = ordered.settings(self.settings, self.table.n_features)
        grower = Grower(ordered.table, self.criterion, settings, self.n_outputs)
        tree, rows = grower._grow(data, seed, n_threads, self._splitter(data, ordered.features))
        return ordered.restore(tree, self.table.n_features), rows

    def _splitter(self, data: TrainingData, features: NDArray[np.intp] | None) -> Splitter | None:
        """One tree's copy of a user's splitter, for a table whose columns stand for `features`."""
        if self.settings.splitter is None:
            return None
        bound = self.settings.splitter._bound(*data)
        bound._use_columns(features, self.table.n_levels > 0)
        return bound

    @cached_property
    def _has_many_levels(self) -> bool:
        return int(self.table.n_levels.max()) > MAX_EXACT_LEVELS

    def _grow(
        self, data: TrainingData, seed: int, n_threads: int, splitter: Splitter | None
    ) -> tuple[Tree, NDArray[np.int32]]:
        builder = self._builder(data)
        start = partial(builder.start, data.sample_weight, seed, n_threads, splitter)
        if self._run(data, start, splitter):
            helpers = [partial(self._builder(data).assist, builder) for _ in range(n_threads)]
            thread_map(partial(self._run, data), helpers, n_threads)
        arrays, rows = builder.finish()
        self._idle.append(builder)
        tree = Tree(*arrays)
        return prune(tree, self.settings.ccp_alpha) if self.settings.ccp_alpha else tree, rows

    def _builder(self, data: TrainingData) -> Builder:
        try:
            return self._idle.pop()
        except IndexError:
            return Builder(self.table, data.y, data.n_classes, self.method, self.settings)

    def _run(
        self, data: TrainingData, work: Callable[[Any], Any], splitter: Splitter | None = None
    ) -> Any:
        """Give `work` a copy of the criterion to itself, unless the criterion is inlined."""
        bound = None
        if self.method == Method.BLOCKS:
            bound = self.criterion._bound(*data, self._is_checked)
            self._is_checked = True
        running = [each for each in (bound, splitter) if each is not None]
        if not running:
            return work(None)
        with faults.named(*running):
            return work(bound)
