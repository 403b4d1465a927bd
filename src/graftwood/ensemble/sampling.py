"""Which rows each tree sees. A sample follows from the tree's seed, so it is never stored.

What is drawn is a *unit*: a group of rows, or a row if there are no groups. Rows with no weight
belong to no unit, so they change no draw.
"""

import zlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble import draws

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# What a draw is for; each purpose has a random stream of its own.
GROWING, FILLING, DIVIDING, HALVING_GROWING, HALVING_FILLING = range(5)

#: The greatest share of the trees that a weighted bootstrap puts a unit in.
MAX_IN_BAG = 2 / 3
#: However much weight a few units have, a sample keeps this many draws, plus this share of them.
MIN_DRAWS, MIN_DRAW_SHARE = 10, 0.1
#: Weights below this share of the greatest count as this, so that their ratios fit in float32.
MIN_RELATIVE_WEIGHT = 1e-25

NO_ROWS = (
    "This needs all the training rows in one place, but the model was fitted on a Dask collection. "
    "For forest weights, fill its leaves from a table in memory with refit_leaves."
)


class Sample(NamedTuple):
    """A number for every training row, 0 if it is left out. Without honesty, both are one array."""

    growing: Floats  # the rows that choose the splits
    filling: Floats  # the rows that fill the leaves


class Bootstrap(NamedTuple):
    """How to draw with replacement."""

    n_draws: int
    chances: Floats | None = None  # of each unit, if they differ
    draw_weights: Floats | None = None  # what each row weighs for each time that it is drawn


@dataclass(frozen=True, eq=False)
class Sampler:
    """A sampling scheme. By default, every tree gets every row.

    Attributes
    ----------
    weights : array or None
        With replacement these set the chances of being drawn; otherwise rows keep them.
    n_draws : int or None
        How many units a tree draws. None takes each once.
    honest : {None, "tree", "forest"}
        Whether each tree divides its own sample, or all draw from the parts of one division.
    honest_fraction : float
        The share of units that chooses the splits.
    division_seed : int
        The seed of the forest's division.
    classes : integer array of shape (n_rows, n_outputs), or None
        If given, rows are reweighted so that the classes weigh the same in each sample.
    y_checksum : int
        Tells apart tables of one size, since warm starts can put their trees in one forest.
    groups : int32 array or None
        The code of each row's group.
    caps_chances : bool
        Whether heavy units are drawn less often than their weight asks, and weigh more to make up
        for it. Only models from format 1 do not.
    is_paired : bool
        Whether the trees with seeds 2k and 2k + 1 form a little bag. They draw from one half of
        the units if they fit in it without replacement, and otherwise share their sample.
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
    groups: NDArray[np.int32] | None = None
    caps_chances: bool = True
    is_paired: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, tuple(getattr(self, each.name) for each in fields(self))  # no caches

    def counts(self, seed: int) -> Sample:
        """How many times each row is drawn for one tree."""
        if not self.n_rows:
            raise ValueError(NO_ROWS)
        if self.honest == "forest":
            growing, filling = self._parts
            # Trees with both samples in common could be identical, so a pair shares only one.
            return Sample(
                self._by_row(self._draw(seed, GROWING, growing, is_paired=False)),
                self._by_row(self._draw(seed, FILLING, filling, self.is_paired)),
            )
        counts = self._draw(seed, GROWING, None, self.is_paired)
        if self.honest is None:
            counts = self._by_row(counts)
            return Sample(counts, counts)
        return Sample(*map(self._by_row, self._divide(seed, counts)))

    def sample(self, seed: int) -> Sample:
        """The weight that one tree gives each row."""
        growing, filling = self.counts(seed)
        weights = self._weigh(growing)
        return Sample(weights, weights if filling is growing else self._weigh(filling))

    def in_bag(self, seed: int) -> NDArray[np.bool_]:
        """The rows that one tree has seen, and the rows with no weight in their groups."""
        if self.honest == "forest":
            growing, filling = self.counts(seed)
            is_seen = (growing > 0) | (filling > 0)
        else:
            is_seen = self._by_row(self._draw(seed, GROWING, None, self.is_paired)) > 0
        if self.groups is None or self.weights is None:
            return is_seen
        return np.bincount(self.groups, is_seen)[self.groups] > 0

    def folds(self, n_folds: int, seed: int) -> list[NDArray[np.bool_]]:
        """Masks that divide the rows with weight for cross-validation, keeping groups whole."""
        n_folds = min(n_folds, self.n_units)
        order = np.random.default_rng(seed).permutation(self.n_units)
        folds = self._by_row((order % n_folds + 1).astype(np.float64))
        return [folds == fold + 1 for fold in range(n_folds)]

    @property
    def table(self) -> tuple[int, int]:
        """What identifies the training table."""
        return self.n_rows, self.y_checksum

    @cached_property
    def units(self) -> Indices | None:
        """Each row's unit, numbered in order of appearance, or -1. None if they are the rows."""
        if self.groups is None and (self.weights is None or self.weights.all()):
            return None
        rows = np.arange(self.n_rows) if self.weights is None else np.flatnonzero(self.weights)
        units = np.full(self.n_rows, -1)
        if self.groups is None:
            units[rows] = np.arange(len(rows))
        else:
            _, firsts, codes = np.unique(self.groups[rows], return_index=True, return_inverse=True)
            units[rows] = firsts.argsort().argsort()[codes]
        return units

    @cached_property
    def n_units(self) -> int:
        return self.n_rows if self.units is None else int(self.units.max()) + 1

    @property
    def can_pair(self) -> bool:
        """Whether little bags would give standard errors."""
        return self.honest is not None and (self.replace or self._fits_in_half)

    @property
    def _fits_in_half(self) -> bool:
        """Whether a tree's sample can be drawn from half of the units."""
        return not self.replace and self.n_draws is not None and 2 * self.n_draws <= self.n_units

    @cached_property
    def _parts(self) -> tuple[Indices, ...]:
        return tuple(map(np.flatnonzero, self._divide(self.division_seed, np.ones(self.n_units))))

    def _divide(self, seed: int, counts: Floats) -> tuple[Floats, Floats]:
        n_drawn = int(np.count_nonzero(counts > 0))
        if n_drawn == 1:  # with nothing to set aside, one unit does both jobs
            return counts, counts.copy()
        n_growing = min(max(round(self.honest_fraction * n_drawn), 1), n_drawn - 1)
        growing = draws.subset(seed, DIVIDING, counts, n_growing)
        return growing, counts - growing

    def _draw(self, seed: int, purpose: int, pool: Indices | None, is_paired: bool) -> Floats:
        """The count of each unit, in a draw from `pool`, or from all."""
        size = self.n_units if pool is None else len(pool)
        if self.n_draws is None:
            return self._spread(pool, np.ones(size))
        n_draws, chances, _ = self._bootstrap if self.replace else Bootstrap(self.n_draws)
        if pool is not None:
            n_draws = max(1, n_draws * size // sum(map(len, self._parts)))
        if is_paired and self._fits_in_half:
            halving = HALVING_GROWING if purpose == GROWING else HALVING_FILLING
            counts = draws.subset(seed // 2, halving, np.ones(size), max(n_draws, size // 2))
            if n_draws < size // 2:
                counts = draws.subset(seed, purpose, counts, n_draws)
            return self._spread(pool, counts)
        seed = seed // 2 if is_paired else seed
        if not self.replace:
            counts = draws.subset(seed, purpose, np.ones(size), n_draws)
        elif chances is None:
            counts = draws.uniformly(seed, purpose, size, n_draws)
        else:
            chances = chances if pool is None else chances[pool]
            counts = draws.by_weight(seed, purpose, chances, n_draws)
        return self._spread(pool, counts)

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        assert self.n_draws is not None
        if self.weights is None:
            return Bootstrap(self.n_draws)
        rows = np.flatnonzero(self.weights)
        weights = self.weights[rows]
        if not self.caps_chances:
            return Bootstrap(self.n_draws, weights)
        if weights.min() == weights.max():
            return Bootstrap(self.n_draws)
        units = rows if self.units is None else self.units[rows]
        weights = np.maximum(weights / weights.max(), MIN_RELATIVE_WEIGHT)
        means = np.bincount(units, weights) / np.bincount(units)
        chances = _capped_chances(means, self.n_draws)
        scale = self.n_draws / means.sum()
        draw_weights = np.zeros(self.n_rows)
        # A row's mean weight stays in proportion. Rounding lets weights
        # in other units give the very same trees.
        draw_weights[rows] = (scale * weights / chances[units]).astype(np.float32)
        return Bootstrap(max(1, round(chances.sum())), chances, draw_weights)

    def _spread(self, units: Indices | None, counts: Floats) -> Floats:
        if units is None:
            return counts
        spread = np.zeros(self.n_units)
        spread[units] = counts
        return spread

    def _by_row(self, counts: Floats) -> Floats:
        return counts if self.units is None else np.append(counts, 0)[self.units]

    def _weigh(self, counts: Floats) -> Floats:
        factors = self._bootstrap.draw_weights if self.replace else self.weights
        weights = drawn = counts if factors is None else counts * factors
        for codes in () if self.classes is None else self.classes.T:
            weights = weights * balancing_weights(codes, drawn)
        return weights


#: For trees whose rows were never in one place, so that their samples cannot be drawn again.
ON_A_CLUSTER = Sampler(0)


def _capped_chances(weights: Floats, n_draws: int) -> Floats:
    """How often each unit is drawn on average.

    Drawn in proportion to their weights, heavy units would be in every sample. Capping their
    chances alone would undo the weights, since a deep tree gives a leaf to any row that it sees.
    So all chances of being in a sample fall together, and the cap deals with what is left.
    """
    repeats = max(1, n_draws / len(weights))
    n_wanted = n_draws / repeats
    fewest = min(n_wanted, MIN_DRAWS + MIN_DRAW_SHARE * n_wanted)
    # If the k heaviest are drawn once each, the others must make up the rest of the fewest draws.
    weight_of_others = np.cumsum(np.sort(weights))[::-1]
    needed = (fewest - np.arange(len(weights))) / weight_of_others
    rates = weights * max(n_wanted / weight_of_others[0], needed.max())
    typical = -np.expm1(-np.average(rates, weights=weights))
    in_bag = -np.expm1(-rates) * min(1, MAX_IN_BAG / typical)
    return -np.log1p(-np.minimum(in_bag, MAX_IN_BAG)) * repeats


def checksum(y: Floats) -> int:
    return zlib.crc32(np.ascontiguousarray(y, "<f8").data)


def balancing_weights(codes: NDArray[np.integer], weights: Floats | None) -> Floats:
    """For each row, the factor that gives every class with any weight the same total."""
    totals = np.bincount(codes, weights)
    equal_total = totals.sum() / np.count_nonzero(totals)
    return np.divide(equal_total, totals, out=np.zeros(len(totals)), where=totals > 0)[codes]
