"""The fitted trees of a model: one for a decision tree, many for a forest."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.sampling import Sampler
from graftwood.parallel import count_threads
from graftwood.tree import Router, Routes, Tree

# Fewer pairs of a row and a tree than this are routed in less time than threads take to start.
MIN_THREADED_WORK = 50_000


class FittedTree(NamedTuple):
    """A tree, with what it takes to know which training rows are in its leaves."""

    tree: Tree
    sampler: Sampler
    seed: int
    leaves: NDArray[np.unsignedinteger]  # of the rows that fill it, in rising order of row
    parameters: Mapping[str, Any] = {}  # the estimator's, when the tree was grown


class Ensemble:
    def __init__(self, fitted_trees: Sequence[FittedTree]) -> None:
        self.fitted_trees = tuple(fitted_trees)
        self.trees = tuple(fitted_tree.tree for fitted_tree in fitted_trees)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ensemble, (self.fitted_trees,)

    @cached_property
    def _router(self) -> Router:
        return Router(self.trees)

    def routes(self, X: Any, n_jobs: int | None, oob: bool = False) -> Routes:
        """With `oob`, X is the training table, and trees skip the rows that they have seen."""
        is_small = X.shape[0] * len(self.trees) < MIN_THREADED_WORK
        skipped = self._in_bag(X.shape[0]) if oob else None
        n_threads = 1 if is_small else count_threads(n_jobs)
        return Routes(self.trees, self._router, X, skipped, n_threads)

    def _in_bag(self, n_rows: int) -> NDArray[np.uint8]:
        for fitted_tree in self.fitted_trees:
            if fitted_tree.sampler.n_rows != n_rows:
                raise ValueError(
                    f"Out-of-bag results need the training table, which had "
                    f"{fitted_tree.sampler.n_rows} rows; X has {n_rows}."
                )
        masks = (fitted_tree.sampler.in_bag(fitted_tree.seed) for fitted_tree in self.fitted_trees)
        return np.stack([np.packbits(mask, bitorder="little") for mask in masks])
