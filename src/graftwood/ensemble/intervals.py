"""Prediction intervals that are scaled to reach their coverage on rows the trees did not see.

A forest's outer quantiles rest on a few rows, so they are noisy and their coverage is off. We
take a steadier base, from the mean of the lowest fifth of a row's distribution to the mean of the
highest fifth, and stretch it by a reach t that is the same for all rows:

    t = −1      the median alone
    t = 0       the base
    t > 0       the base, plus t × (its width + a margin) on each side

The margin lets a row whose neighbours all agree be stretched too. It is kept small: rows with
little noise would gain the most from it, and noisy ones would then be covered too seldom.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.ensemble import Ensemble
from graftwood.ensemble.quantiles import Responses
from graftwood.ensemble.refilling import refill
from graftwood.ensemble.sampling import Floats
from graftwood.ensemble.training import LeafFitter, Trainer
from graftwood.ensemble.weights import find_neighbours
from graftwood.leaves.base import BLOCK_PAIRS
from graftwood.parallel import count_threads, thread_map

_TAIL = np.linspace(0.02, 0.18, 9)
#: The quantiles that an interval is made from.
LEVELS = np.r_[_TAIL, 0.5, 1 - _TAIL[::-1]]
COVERAGES = np.linspace(0, 1, 1001)

MAX_ROWS = 6000  # these pin a 90% coverage down to 0.4%
ALLOWANCE = 0.7  # measured on forests of 20 to 100 trees
MARGIN = 0.05  # as a share of the mean width
N_FOLDS, MAX_FOLD_TREES = 5, 20


class Calibration(NamedTuple):
    """Each array has a row for each output."""

    reaches: Floats  # for each of COVERAGES; infinite where there were too few rows to tell
    measured_reaches: Floats  # the same, for only as many trees as speak out of bag
    typical_widths: Floats  # the margins
    limits: Floats  # the least and the greatest response, which no interval passes

    def intervals(self, quantiles: Floats, coverage: float, oob: bool) -> Floats:
        """Turn the quantiles at LEVELS into the two ends. Axes are rows, outputs and levels."""
        low, median, high = _base(quantiles)
        reaches = self.measured_reaches if oob else self.reaches
        reach = reaches[:, COVERAGES.searchsorted(coverage - 1e-12)]
        inward = np.minimum(reach, 0)
        outward = np.maximum(reach, 0) * (high - low + self.typical_widths)
        lower = np.minimum(low - inward * (median - low) - outward, median)
        upper = np.maximum(high + inward * (high - median) + outward, median)
        return np.stack([lower, upper], axis=2).clip(self.limits[:, :1], self.limits[:, 1:])


class Trial(NamedTuple):
    """The quantiles of some rows by the trees that did not see them; NaN if there are none."""

    rows: NDArray[np.intp]
    n_voters: NDArray[np.intp]
    by_all: Floats
    by_half: Floats  # every other tree


def calibrate(
    ensemble: Ensemble, leaf_fitter: LeafFitter, responses: Responses, n_jobs: int | None
) -> Calibration:
    """Learn the reaches, for an ensemble whose leaves were filled from the leaf fitter's table."""
    y, weights = leaf_fitter.data.y, leaf_fitter.sampler.weights
    weights = np.ones(len(y)) if weights is None else weights
    pool = np.flatnonzero(weights)
    trials = _trials(ensemble, leaf_fitter, responses, weights, n_jobs)
    rows, n_voters, *quantiles = map(np.concatenate, zip(*trials, strict=True))
    unheard = 1 - np.average(n_voters, weights=weights[rows]) / len(ensemble.trees)
    ordered = np.sort(y[pool], axis=0)
    outputs = []
    for k, (truth, known) in enumerate(zip(y[rows].T, ordered.T, strict=True)):
        by_all, by_half = (each[:, k] for each in quantiles)
        margin = _margin(by_all, truth)
        # An extreme row lies outside the limits that the other rows would set.
        is_beyond = (truth < known[min(1, len(pool) - 1)]) | (truth > known[max(-2, -len(pool))])
        whole, half = (
            _reaches(np.where(is_beyond, np.inf, _needed(each, truth, margin)), weights[rows])
            for each in (by_all, by_half)
        )
        reaches = _extrapolate(whole, half, unheard)
        outputs.append((reaches, whole, margin, known[[0, -1]]))
    return Calibration(*map(np.array, zip(*outputs, strict=True)))


def _trials(
    ensemble: Ensemble,
    leaf_fitter: LeafFitter,
    responses: Responses,
    weights: Floats,
    n_jobs: int | None,
) -> Iterator[Trial]:
    """Out of bag if possible. Otherwise, stand-ins for the trees are made with rows held out."""
    n_threads = count_threads(n_jobs)

    def trial(
        ensemble: Ensemble, rows: NDArray[np.intp], in_bag: NDArray[np.bool_] | None
    ) -> Trial:
        skipped = None if in_bag is None else np.packbits(in_bag, axis=1, bitorder="little")
        routes = replace(ensemble.routes(leaf_fitter.X_by_row[rows], n_jobs), skipped=skipped)
        neighbours = find_neighbours(ensemble, n_threads)
        is_odd = np.arange(len(ensemble.trees)) % 2 == 1

        def block(span: slice) -> list[Floats]:
            leaves = routes.leaves(span)
            votes = leaves, np.where(is_odd, -1, leaves)
            return [responses.quantiles_at(neighbours, each, LEVELS) for each in votes]

        parts = zip(*routes.map(block, BLOCK_PAIRS // len(is_odd)), strict=True)
        return Trial(rows, routes.n_voters(), *map(np.concatenate, parts))

    pool = np.random.default_rng(ensemble.fitted_trees[0].seed).permutation(np.flatnonzero(weights))
    rows = pool[:MAX_ROWS]
    in_bag = np.array([each.sampler.in_bag(each.seed)[rows] for each in ensemble.fitted_trees])
    if in_bag.mean() < 0.98 or leaf_fitter.sampler.n_units == 1:
        yield trial(ensemble, rows, in_bag)
        return
    fitted_trees = ensemble.fitted_trees[:MAX_FOLD_TREES]
    folds = leaf_fitter.sampler.folds(N_FOLDS, fitted_trees[0].seed)
    for is_held_out in folds[: -(-len(folds) * len(rows) // len(pool))]:
        others = np.where(is_held_out, 0, weights)
        sampler = replace(leaf_fitter.sampler, weights=others, n_draws=None, replace=False)
        stand_in = replace(leaf_fitter, sampler=sampler)
        if isinstance(stand_in, Trainer):
            trees = thread_map(stand_in.train, [each.seed for each in fitted_trees], n_threads)
        else:
            trees = refill(stand_in, fitted_trees, n_threads)
        yield trial(Ensemble(trees), pool[is_held_out[pool]][:MAX_ROWS], None)


def _base(quantiles: Floats) -> tuple[Floats, Floats, Floats]:
    median = quantiles[..., len(_TAIL)]
    offsets = quantiles - median[..., None]  # so that equal quantiles give a single point
    below, above = offsets[..., : len(_TAIL)], offsets[..., -len(_TAIL) :]
    return median + below.mean(axis=-1), median, median + above.mean(axis=-1)


def _margin(quantiles: Floats, y: Floats) -> float:
    low, median, high = _base(quantiles)
    widths = np.maximum(high - low, np.abs(y - median))[~np.isnan(median)]
    return float(MARGIN * widths.mean() if widths.any() else np.finfo(float).tiny)


def _needed(quantiles: Floats, y: Floats, margin: float) -> Floats:
    """The least reach at which each row's interval holds its response."""
    low, median, high = _base(quantiles)
    excess = np.where(y < median, low - y, y - high)
    side = np.where(y < median, median - low, high - median)
    unit = np.where(excess > 0, high - low + margin, side)
    with np.errstate(over="ignore"):
        return np.divide(excess, unit, out=np.full(len(y), -1.0), where=unit != 0)


def _reaches(needed: Floats, weights: Floats) -> Floats:
    """The reach that gives each coverage, counting the row to come as one that is never held."""
    order = needed.argsort()[: np.count_nonzero(~np.isnan(needed))]
    shares = weights[order] / weights.max()
    held = np.cumsum(shares)
    total = held[-1] + np.average(shares, weights=shares) if len(held) else 1
    return np.r_[needed[order], np.inf][held.searchsorted(COVERAGES * total)]


def _extrapolate(whole: Floats, half: Floats, unheard: float) -> Floats:
    """Allow for the full forest being steadier than the trees that spoke for each row.

    At each reach, halving the trees multiplies the misses by some factor, and more trees divide
    them by a power of it. Among few trees the noise falls faster, so only part of that is allowed.
    """
    missed, missed_by_half = (
        1 - COVERAGES[np.maximum(reaches.searchsorted(whole, "right") - 1, 0)]
        for reaches in (whole, half)
    )
    ratio = np.divide(
        missed, missed_by_half, out=np.ones(len(whole)), where=missed_by_half > missed
    )
    coverages = np.maximum.accumulate(1 - missed * ratio ** (ALLOWANCE * unheard))
    return whole[coverages.searchsorted(COVERAGES - 1e-12)]
