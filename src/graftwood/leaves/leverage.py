"""Find the few rows that would decide the polynomials of all the others from far away."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from graftwood.additive import column_of

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

#: Values are far if they lie beyond a gap this many times as wide as the values before it.
GAP = 2
#: A tail starts this many interquartile ranges beyond the quartile: in x, another column, and y.
X_FENCE, OTHER_FENCE, Y_FENCE = 1.5, 3, 10
#: A tail is wild if extreme values of y are this many times as common in it as elsewhere.
MIN_LIFT = 10


def is_near(x: Floats) -> Mask:
    """Which values no wide gap parts from the middle half of the distinct ones."""
    values = np.unique(x / 2)  # halves, so that no difference overflows
    return (x / 2 <= _last_near(values)) & (-x / 2 <= _last_near(-values[::-1]))


def in_wild_tail(x: Floats, y: Floats) -> Mask:
    """Which rows are in a tail of x where y is extreme, whether or not a gap parts it off."""
    return _tails_with(is_far_out(y), x, X_FENCE)


def in_other_wild_tails(X: Any, Y: Floats, weights: Floats | None, feature: int) -> Mask:
    """The same for any output and any other column, among the rows that are not far in x."""
    found = np.zeros(len(Y), bool)
    rows = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
    is_extreme = np.any([is_far_out(y) for y in Y[rows].T], axis=0)
    if not is_extreme.any():
        return found
    X = X.tocsc() if issparse(X) else X
    columns = np.unique(X[rows[is_extreme]].nonzero()[1]) if issparse(X) else range(X.shape[1])
    for j in set(columns) - {feature}:
        found[rows] |= _tails_with(is_extreme, column_of(X, j)[rows], OTHER_FENCE)
    x = column_of(X, feature)[rows]
    found[rows] &= is_near(x) & ~_tails_with(is_extreme, x, X_FENCE)
    return found


def is_far_out(y: Floats, fence: float = Y_FENCE) -> Mask:
    """Which values are in either tail."""
    return np.logical_or(*_tails(y, fence))


def _tails_with(is_extreme: Mask, x: Floats, fence: float) -> Mask:
    """A tail is taken whole, since to choose rows by their own y would bias the rest."""
    found = np.zeros(len(x), bool)
    for tail in _tails(x, fence) if is_extreme.any() else ():
        if tail.any() and is_extreme[tail].mean() > MIN_LIFT * is_extreme[~tail].mean():
            found |= tail
    return found


def _tails(x: Floats, fence: float) -> tuple[Mask, Mask]:
    """The low and the high one, from the quartiles of the distinct values."""
    values = np.unique(x[~np.isnan(x)])
    low, high = values[_quartiles(values)].tolist() if len(values) > 1 else (-math.inf, math.inf)
    return x < low - fence * (high - low), x > high + fence * (high - low)


def _quartiles(values: Floats) -> list[int]:
    return [len(values) // 4, max(1, 3 * (len(values) - 1) // 4)]


def _last_near(values: Floats) -> float:
    first, last = _quartiles(values)
    outer = values[last:]
    gaps = np.flatnonzero(np.diff(outer) / GAP > outer[:-1] - values[first])
    return outer[gaps[0]] if len(gaps) else values[-1]
