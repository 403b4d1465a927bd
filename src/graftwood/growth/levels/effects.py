"""The levels' effects on some responses, by a random-effects model.

Two rows of one level share only its effect, so the mean of their products estimates its variance.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.growth.levels.responses import Floats, centred, products
from graftwood.growth.levels.sums import cell_sums, pair_weights, shrunk_means

Codes = NDArray[np.uint32]

N_FOLDS = 5
MIN_SHARE = 1e-6  # of a variance; less is rounding


class Effect(NamedTuple):
    """How the levels differ on one mixture of the responses."""

    z_score: float  # of the variance between them, beyond what the best mixture reaches by chance
    order: Floats  # each level's shrunk mean: without each fold in turn, and then with them all


def level_effects(
    levels: Codes, cells: Codes, n_levels: int, weights: Floats, Z: Floats
) -> list[Effect]:
    """The principal effects, largest first. Z is whitened, and the weights have a mean of 1.

    A row's cell is its fold times `n_levels`, plus its level.
    """
    by_fold = cell_sums(cells, N_FOLDS * n_levels, weights, Z).reshape(N_FOLDS, n_levels, -1)
    sums = by_fold.sum(axis=0)
    factors, error = pair_weights(sums)
    between = products(sums.T[3:], factors) - products(Z, factors.take(levels) * weights**2)
    shares, axes = np.linalg.eigh(between)
    chance = np.sqrt(2 * max(len(Z) - 1, 0))
    # The sign that LAPACK gives an axis is arbitrary, and would decide ties between splits.
    first = Z[:, :100]
    axes *= np.sign(first @ np.sqrt(np.arange(first.shape[1]) + 2) @ axes)
    return [
        Effect(shares[k] / error - chance, shrunk_means(by_fold, axes[:, k].copy(), shares[k]))
        for k in np.flatnonzero(shares > MIN_SHARE)[::-1]
    ]


def shares_between(
    levels: Codes, n_levels: int, weights: Floats, Z: Floats
) -> tuple[Floats, float]:
    """The share of each response's variance that is between levels, and the standard error."""
    Z = centred(Z, weights)
    sums = cell_sums(levels, n_levels, weights, Z)
    factors, error = pair_weights(sums)
    own, total = np.einsum("kn,jn", Z**2, np.array([factors[levels] * weights**2, weights]))
    between = np.einsum("lk,l", sums[:, 3:] ** 2, factors) - own
    return between / np.maximum(total / weights.sum(), MIN_SHARE), error
