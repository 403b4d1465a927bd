"""Find the few rows that would decide the polynomials of all the others, by weight or by x."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.additive import column_of

Floats = NDArray[np.float64]

#: The weight is spread over at least so many rows, or over this share of the rows if that is fewer.
MIN_CARRIERS, MIN_CARRIER_SHARE = 50, 0.5
#: Values are far if they lie beyond a gap this many times as wide as the values before it.
GAP = 2


def weight_cap(weights: Floats) -> float:
    """The most that a row may weigh, so that enough rows carry the weight. Most tables obey it."""
    n_carriers = max(1, min(MIN_CARRIERS, MIN_CARRIER_SHARE * len(weights)))
    # If the k heaviest are capped, the others stand for the rest of the carriers.
    n_capped = np.arange(math.ceil(n_carriers))
    weight_of_others = np.sort(weights).cumsum()[-1 - n_capped]
    return (weight_of_others / (n_carriers - n_capped)).min()


def is_near(x: Floats) -> NDArray[np.bool_]:
    """Which values no wide gap parts from the middle half of the distinct ones."""
    values = np.unique(x / 2)  # halves, so that no difference overflows
    return (x / 2 <= _last_near(values)) & (-x / 2 <= _last_near(-values[::-1]))


def has_far_outliers(X: Any, Y: Floats, weights: Floats | None, skip: int) -> bool:
    """Whether some row is far both in y and in a column of X other than `skip`."""
    rows = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
    is_outlier = ~np.all([is_near(y) for y in Y[rows].T], axis=0)
    for j in set(X[rows[is_outlier]].nonzero()[1].tolist()) - {skip}:
        x = column_of(X, j)[rows]
        is_known = ~np.isnan(x)
        if is_known.any() and (is_outlier[is_known] & ~is_near(x[is_known])).any():
            return True
    return False


def _last_near(values: Floats) -> float:
    first, last = len(values) // 4, max(1, 3 * (len(values) - 1) // 4)
    outer = values[last:]
    gaps = np.flatnonzero(np.diff(outer) / GAP > outer[:-1] - values[first])
    return outer[gaps[0]] if len(gaps) else values[-1]
