"""Grow the splits of trees from one coded table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import (
    Criteria,
    Entropy,
    GiniIndex,
    NumpyCriteria,
    SquaredError,
    TrainingData,
    faults,
)
from graftwood.growth.builder import Builder
from graftwood.growth.data.ranked_matrix import RankedMatrix
from graftwood.growth.pruning import prune
from graftwood.growth.scoring.node import Method
from graftwood.growth.settings import Settings
from graftwood.parallel import thread_map
from graftwood.tree import Tree

# Looked up by exact type, so that a subclass's overrides always run.
INLINED = {GiniIndex: Method.GINI, Entropy: Method.ENTROPY, SquaredError: Method.SQUARES}


def choose_method(criterion: Criteria, n_outputs: int, settings: Settings) -> Method:
    if isinstance(criterion, NumpyCriteria):
        return Method.BATCHED
    if n_outputs > 1 or settings.directions is not None:
        return Method.VIRTUAL
    return INLINED.get(type(criterion), Method.VIRTUAL)


class Grower:
    """Any number of threads may grow trees at once. Working memory is reused between trees."""

    def __init__(
        self, table: RankedMatrix, criterion: Criteria, settings: Settings, n_outputs: int
    ) -> None:
        self.table, self.criterion, self.settings = table, criterion, settings
        self.n_outputs = n_outputs
        self.method = choose_method(criterion, n_outputs, settings)
        self._idle: list[Builder] = []

    def __reduce__(self) -> tuple:
        return Grower, (self.table, self.criterion, self.settings, self.n_outputs)

    def grow(
        self, data: TrainingData, seed: int, n_threads: int = 1
    ) -> tuple[Tree, NDArray[np.int32]]:
        """Return a tree with unfilled leaves, and the rows that have weight, in order of leaf."""
        builder = self._builder(data)
        if self._run(data, lambda bound: builder.start(data.sample_weight, seed, bound, n_threads)):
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

    def _run(self, data: TrainingData, work: Callable[[Criteria | None], Any]) -> Any:
        """Give `work` a copy of the criterion to itself, unless the criterion is inlined."""
        if self.method < Method.VIRTUAL:
            return work(None)
        bound = self.criterion._bound(*data)
        with faults.named(bound):
            return work(bound)
