"""The whole making of one tree: draw its sample, grow its splits, fill its leaves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from graftwood.criteria import TrainingData
from graftwood.ensemble.ensemble import FittedTree
from graftwood.ensemble.membership import leaves_of_rows, rows_by_leaf, rows_with_weight
from graftwood.ensemble.sampling import Floats, Sampler
from graftwood.growth import Grower
from graftwood.leaves import LeafModel
from graftwood.tree import Router, Tree


@dataclass
class LeafFitter:
    """Fills the leaves of any number of trees from one table, each with weights of its own."""

    leaf: LeafModel
    sampler: Sampler
    data: TrainingData

    def fill(self, tree: Tree, seed: int, weights: Floats) -> FittedTree:
        """Fill the leaves from rows that did not grow the tree."""
        rows = rows_with_weight(weights)
        skipped = np.packbits(weights == 0, bitorder="little")[None]
        leaves = Router([tree]).leaves(self.X_by_row, skipped, 0, len(weights))
        ordered = rows_by_leaf(rows, leaves.take(rows), tree.n_leaves)
        return self._fitted_tree(tree, seed, self._weighted(weights), *ordered)

    @cached_property
    def X_by_row(self) -> Any:
        return self.data.X.tocsr() if sparse.issparse(self.data.X) else self.data.X

    @cached_property
    def prepared_leaf(self) -> LeafModel:
        return self.leaf.prepare(self.data)

    def _weighted(self, weights: Floats) -> TrainingData:
        return TrainingData(self.data.X, self.data.y, weights, *self.data[3:])

    def _fitted_tree(
        self, tree: Tree, seed: int, data: TrainingData, rows: np.ndarray, sizes: np.ndarray
    ) -> FittedTree:
        tree = self.prepared_leaf.fill_tree(tree, data, rows, sizes)
        return FittedTree(tree, self.sampler, seed, leaves_of_rows(rows, sizes, len(data.y)))


@dataclass
class Trainer(LeafFitter):
    """All that the trees of one fit share."""

    grower: Grower

    def grower_for(self, data: TrainingData) -> Grower:
        """What grows a tree whose sample has the weights in `data`."""
        return self.grower

    def train(self, seed: int, n_threads: int = 1) -> FittedTree:
        growing, filling = self.sampler.sample(seed)
        data = self._weighted(growing)
        tree, rows = self.grower_for(data).grow(
            data, seed, n_threads, self.sampler.weights, self.sampler.groups
        )
        if filling is not growing:
            return self.fill(tree, seed, filling)
        return self._fitted_tree(tree, seed, data, rows, tree.leaf_sizes)
