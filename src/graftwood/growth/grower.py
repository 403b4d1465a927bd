"""Grow the splits of trees from one coded table."""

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
from graftwood.growth.node import Method
from graftwood.growth.pruning import prune
from graftwood.growth.settings import Settings
from graftwood.growth.table import CodedTable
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

    def __init__(self, table: CodedTable, criterion: Criteria, settings: Settings) -> None:
        self.table, self.criterion, self.settings = table, criterion, settings
        self._idle: list[Builder] = []

    def __reduce__(self) -> tuple:
        return Grower, (self.table, self.criterion, self.settings)

    def grow(self, data: TrainingData, seed: int) -> tuple[Tree, NDArray[np.int32]]:
        """Return a tree with unfilled leaves, and the rows that have weight, in order of leaf."""
        method = choose_method(self.criterion, data.y.shape[1], self.settings)
        try:
            builder = self._idle.pop()
        except IndexError:
            builder = Builder(self.table, data.y, data.n_classes, method, self.settings)
        if method < Method.VIRTUAL:
            arrays, rows = builder.build(data.sample_weight, seed, None)
        else:
            bound = self.criterion._bound(*data)
            with faults.named(bound):
                arrays, rows = builder.build(data.sample_weight, seed, bound)
        self._idle.append(builder)
        tree = Tree(*arrays)
        return prune(tree, self.settings.ccp_alpha) if self.settings.ccp_alpha else tree, rows
