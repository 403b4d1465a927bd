"""The responses whose means tell levels apart, as arrays of shape (n_responses, n_rows).

Products use `einsum`, since BLAS would start threads beside those that grow the trees.
"""

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData

Floats = NDArray[np.float64]

MAX_RESPONSES = 16  # more are replaced by this many random mixtures
N_SCALE_ROWS = 1000
FAR = 2.3  # what shortening makes of a y that is 70 times its usual range from the median
MIN_VARIANCE = 1e-10  # of a mixture of standardised responses; less is rounding


def responses(
    data: TrainingData, rows: NDArray[np.intp], statistics: Floats | None, rng: np.random.Generator
) -> Floats:
    """From y, and from the `statistics` of a criterion that may care for more than its mean."""
    y = data.y.T.take(rows, axis=1)
    y = _class_codes(y.astype(np.intp), rng) if data.n_classes else _rescaled(y)
    if statistics is not None and len(statistics):
        # Unchanged, y often repeats a sum of the statistics, and then adds no noise.
        if not data.n_classes and np.abs(shortened := _shorten_tails(y)).max() > FAR:
            y = shortened
        return _mixed(np.vstack([y, _rescaled(statistics)]), rng)
    y = _mixed(y if data.n_classes else _shorten_tails(y), rng)
    if statistics is None:
        return y
    # Nothing says what the criterion reads from its rows. These cover spreads, effects and slopes.
    guesses = [y] if data.n_classes else [y, np.abs(y)]
    if data.sample_data is not None:
        extra = _mixed(_rescaled(data.sample_data.T.take(rows, axis=1)), rng)
        guesses += [extra, *(y * each for each in extra)]
    return _mixed(np.vstack(guesses), rng)


def centred(Z: Floats, weights: Floats) -> Floats:
    return Z - np.einsum("kn,n", Z, weights)[:, None] / weights.sum()


def products(Z: Floats, weights: Floats) -> Floats:
    """The weighted sum of the products of each two responses."""
    return np.einsum("jn,kn", Z * weights, Z)


def whiten(Z: Floats, weights: Floats) -> Floats:
    """Mix the responses into uncorrelated ones with mean 0 and variance 1. Some may go."""
    Z = centred(Z, weights)
    covariance = products(Z, weights) / weights.sum()
    scale = np.sqrt(covariance.diagonal())
    scale[scale < MIN_VARIANCE] = np.inf
    variances, axes = np.linalg.eigh(covariance / scale / scale[:, None])
    varies = variances > MIN_VARIANCE
    return np.einsum("jk,jn", axes[:, varies] / scale[:, None] / np.sqrt(variances[varies]), Z)


def _class_codes(classes: NDArray[np.intp], rng: np.random.Generator) -> Floats:
    """An indicator for all but one class of each output, or else a few random numbers for each."""
    numbers = [np.cumsum(np.bincount(output) > 0) - 1 for output in classes]
    outputs = list(zip(numbers, classes, strict=True))
    if sum(number[-1] for number in numbers) <= MAX_RESPONSES:
        return np.vstack([np.eye(n[-1] + 1)[1:, n].take(output, axis=1) for n, output in outputs])
    codes = (rng.normal(size=(MAX_RESPONSES, n[-1] + 1))[:, n[output]] for n, output in outputs)
    return np.ascontiguousarray(sum(codes))


def _rescaled(Z: Floats) -> Floats:
    """Responses that start at 0 and reach 1 or -1, whatever their units."""
    Z = np.ascontiguousarray(np.where(np.isfinite(Z), Z / 2, 0))
    Z = Z - Z[:, :1]
    reach = np.abs(Z).max(axis=1, keepdims=True)
    return Z / np.where(reach > 0, reach, 1)


def _shorten_tails(y: Floats) -> Floats:
    """Keep the order of far values, but do not let a few of them hide the levels' effects."""
    some = np.sort(y[:, :: 1 + y.shape[1] // N_SCALE_ROWS]).T[:, :, None]
    low, median, high = some[[len(some) // 20, len(some) // 2, -1 - len(some) // 20]]
    return np.arcsinh(np.arcsinh((y - median) / np.where(high - low > 1e-100, high - low, 1)))


def _mixed(Z: Floats, rng: np.random.Generator) -> Floats:
    if len(Z) <= MAX_RESPONSES:
        return Z
    spread = Z.std(axis=1)
    mixing = rng.normal(size=(MAX_RESPONSES, len(Z))) / np.where(spread, spread, 1)
    return np.einsum("jk,kn", mixing, Z)
