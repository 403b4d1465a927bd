"""Which rows each tree sees. A sample follows from the tree's seed, so it is never stored."""

import zlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble import draws

Floats = NDArray[np.float64]

# What a draw is for; each purpose has a random stream of its own.
GROWING, FILLING, DIVIDING = range(3)


class Sample(NamedTuple):
    """A number for every training row, 0 if it is left out. Without honesty, both are one array."""

    growing: Floats  # the rows that choose the splits
    filling: Floats  # the rows that fill the leaves


@dataclass(frozen=True, eq=False)
class Sampler:
    """A sampling scheme. By default, every tree gets every row.

    Attributes
    ----------
    weights : array or None
        With replacement these are the chances of being drawn; otherwise rows keep them.
    n_draws : int or None
        None takes every row once.
    honest : {None, "tree", "forest"}
        Whether each tree divides its own sample, or all draw from the halves of one division.
    honest_fraction : float
        The share of rows that chooses the splits.
    division_seed : int
        The seed of the forest's division.
    classes : integer array of shape (n_rows, n_outputs), or None
        If given, rows are reweighted so that the classes weigh the same in each sample.
    y_checksum : int
        Tells apart tables of one size, since warm starts can put their trees in one forest.
    """

    n_rows: int
    weights: Floats | None = None
    n_draws: int | None = None
    replace: bool = False
    honest: Literal["tree", "forest"] | None = None
    honest_fraction: float = 0.5
    division_seed: int = 0
    classes: NDArray[np.integer] | None = None
    y_checksum: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, tuple(getattr(self, each.name) for each in fields(self))  # no caches

    def counts(self, seed: int) -> Sample:
        """How many times each row is drawn for one tree."""
        if self.honest == "forest":
            growing, filling = self._halves
            return Sample(self._draw(seed, GROWING, growing), self._draw(seed, FILLING, filling))
        counts = self._draw(seed, GROWING, self._pool)
        if self.honest is None:
            return Sample(counts, counts)
        halves = self._divide(seed, np.flatnonzero(counts))
        return Sample(*(self._spread(rows, counts[rows]) for rows in halves))

    def sample(self, seed: int) -> Sample:
        """The weight that one tree gives each row."""
        growing, filling = self.counts(seed)
        weights = self._weigh(growing)
        return Sample(weights, weights if filling is growing else self._weigh(filling))

    def in_bag(self, seed: int) -> NDArray[np.bool_]:
        growing, filling = self.counts(seed)
        return (growing > 0) | (filling > 0)

    @cached_property
    def _pool(self) -> NDArray[np.intp] | None:
        """The rows that can be drawn; None for all."""
        return None if self.weights is None else np.flatnonzero(self.weights)

    @cached_property
    def _halves(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        pool = np.arange(self.n_rows) if self._pool is None else self._pool
        return self._divide(self.division_seed, pool)

    def _divide(
        self, seed: int, rows: NDArray[np.intp]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        if len(rows) == 1:  # one row chooses no split, so it can do both jobs
            return rows, rows
        n_growing = min(max(round(self.honest_fraction * len(rows)), 1), len(rows) - 1)
        is_growing = draws.subset(seed, DIVIDING, len(rows), n_growing)
        return rows[is_growing], rows[~is_growing]

    def _draw(self, seed: int, purpose: int, pool: NDArray[np.intp] | None) -> Floats:
        size = self.n_rows if pool is None else len(pool)
        if self.n_draws is None:
            return self._spread(pool, np.ones(size))
        n_draws = self.n_draws
        if self.honest == "forest":
            n_draws = max(1, n_draws * size // max(size, sum(map(len, self._halves))))
        if not self.replace:
            counts = draws.subset(seed, purpose, size, n_draws).astype(np.float64)
        elif self.weights is None:
            counts = draws.uniformly(seed, purpose, size, n_draws)
        else:
            counts = draws.by_weight(seed, purpose, self.weights[pool], n_draws)
        return self._spread(pool, counts)

    def _spread(self, rows: NDArray[np.intp] | None, counts: Floats) -> Floats:
        if rows is None or len(rows) == self.n_rows:
            return counts
        spread = np.zeros(self.n_rows)
        spread[rows] = counts
        return spread

    def _weigh(self, counts: Floats) -> Floats:
        weights = drawn = counts if self.replace or self.weights is None else counts * self.weights
        for codes in () if self.classes is None else self.classes.T:
            weights = weights * balancing_weights(codes, drawn)
        return weights


def checksum(y: Floats) -> int:
    return zlib.crc32(np.ascontiguousarray(y, "<f8").data)


def balancing_weights(codes: NDArray[np.integer], weights: Floats | None) -> Floats:
    """For each row, the factor that gives every class with any weight the same total."""
    totals = np.bincount(codes, weights)
    equal_total = totals.sum() / np.count_nonzero(totals)
    return np.divide(equal_total, totals, out=np.zeros(len(totals)), where=totals > 0)[codes]
