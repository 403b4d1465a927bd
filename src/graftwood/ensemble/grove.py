"""The fitted trees of a model: one for a decision tree, many for a forest."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.sampling import Sampler
from graftwood.parallel import count_threads
from graftwood.tree import Router, Routes, Tree

# Fewer pairs of a row and a tree than this are routed in less time than threads take to start.
MIN_THREADED_WORK = 50_000


class Member(NamedTuple):
    """A tree, with what it takes to know which training rows are in its leaves."""

    tree: Tree
    sampler: Sampler
    seed: int
    leaves: NDArray[np.unsignedinteger]  # of the rows that fill it, in rising order of row


class Grove:
    def __init__(self, members: Sequence[Member]) -> None:
        self.members = tuple(members)
        self.trees = tuple(member.tree for member in members)

    def __reduce__(self) -> tuple[Any, ...]:
        return Grove, (self.members,)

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
        for member in self.members:
            if member.sampler.n_rows != n_rows:
                raise ValueError(
                    f"Out-of-bag results need the training table, which had "
                    f"{member.sampler.n_rows} rows; X has {n_rows}."
                )
        masks = (member.sampler.in_bag(member.seed) for member in self.members)
        return np.stack([np.packbits(mask, bitorder="little") for mask in masks])
