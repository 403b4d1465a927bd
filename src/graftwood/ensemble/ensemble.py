"""The fitted trees of a model: one for a decision tree, many for a forest."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.row_leaves import RowLeaves
from graftwood.ensemble.sampling import NO_ROWS, Sampler
from graftwood.parallel import count_threads
from graftwood.tree import Router, Routes, Skimmer, Tree
from graftwood.tree.ranks import could_have_filled

# Fewer pairs of a row and a tree than this are routed in less time than threads take to start.
MIN_THREADED_WORK = 50_000
# A model skims its first rows, until that has cost about as much as packing its trees will.
MAX_SKIMMED_ROWS, LEAVES_PER_SKIMMED_ROW = 16, 64


class FittedTree(NamedTuple):
    """A tree, with what it takes to know which training rows are in its leaves."""

    tree: Tree
    sampler: Sampler
    seed: int
    row_leaves: RowLeaves
    parameters: Mapping[str, Any] = {}  # the estimator's, when the tree was grown

    @property
    def leaves(self) -> NDArray[np.unsignedinteger]:
        """The leaf of each row that filled the tree, in rising order of row."""
        return self.row_leaves.unpack()


class Ensemble:
    def __init__(self, fitted_trees: Sequence[FittedTree]) -> None:
        self.fitted_trees = tuple(fitted_trees)
        self.trees = tuple(fitted_tree.tree for fitted_tree in fitted_trees)
        self._n_routed = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Ensemble, (self.fitted_trees,)

    @cached_property
    def samplers(self) -> tuple[Sampler, ...]:
        """One for each fit that contributed trees."""
        return tuple(dict.fromkeys(fitted_tree.sampler for fitted_tree in self.fitted_trees))

    @cached_property
    def _router(self) -> Router:
        return Router(self.trees)

    def routes(self, X: Any, n_jobs: int | None, oob: bool = False) -> Routes:
        """With `oob`, X is the training table, and trees skip the rows that they have seen."""
        is_small = X.shape[0] * len(self.trees) < MIN_THREADED_WORK
        skipped = self._in_bag(X) if oob else None
        n_threads = 1 if is_small else count_threads(n_jobs)
        return Routes(self.trees, self._router_for(X.shape[0]), X, skipped, n_threads)

    def _router_for(self, n_rows: int) -> Router | Skimmer:
        self._n_routed += n_rows
        is_early = (
            self._n_routed <= MAX_SKIMMED_ROWS
            and self._n_routed * LEAVES_PER_SKIMMED_ROW <= self.trees[0].n_leaves
        )
        return Skimmer(self.trees) if is_early else self._router

    def is_training_table(self, X: Any) -> bool:
        """Whether the rows of X reach the leaves that the training rows filled.

        It looks at the largest tree of each fit, which tells the most rows apart.
        """
        by_size = sorted(self.fitted_trees, key=lambda each: each.tree.n_leaves)
        for tree, sampler, seed, leaves, _ in {each.sampler: each for each in by_size}.values():
            if sampler.n_rows != X.shape[0]:
                return False
            found = Router([tree]).leaves(X, None, 0, X.shape[0])[:, 0]
            if not could_have_filled(
                tree, found[sampler.sample(seed).filling != 0], leaves.unpack()
            ):
                return False
        return True

    def _in_bag(self, X: Any) -> NDArray[np.uint8]:
        if not all(sampler.n_rows for sampler in self.samplers):
            raise ValueError(NO_ROWS)
        if all(sampler.n_draws is None for sampler in self.samplers):
            raise ValueError(
                "Every tree has seen every row, so none is out of bag. That needs a forest with "
                "bootstrap=True or max_samples, whose leaves were not refitted."
            )
        if not self.is_training_table(X):
            raise ValueError(
                f"Out-of-bag results need X to be the training table of every tree, with its "
                f"{self.samplers[0].n_rows} rows in the same order."
            )
        masks = (fitted_tree.sampler.in_bag(fitted_tree.seed) for fitted_tree in self.fitted_trees)
        return np.stack([np.packbits(mask, bitorder="little") for mask in masks])
