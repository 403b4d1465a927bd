"""Find the few rows that would decide the polynomials of all the others, by weight or by x."""

import math

import numpy as np
from numpy.typing import NDArray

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


def _last_near(values: Floats) -> float:
    first, last = len(values) // 4, max(1, 3 * (len(values) - 1) // 4)
    outer = values[last:]
    gaps = np.flatnonzero(np.diff(outer) / GAP > outer[:-1] - values[first])
    return outer[gaps[0]] if len(gaps) else values[-1]
