"""How the root of an estimating equation moves with the means that it is made of."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# An imaginary step involves no subtraction, so it can be far below any rounding error.
COMPLEX_STEP = 1e-30


def root_gradient(
    equation: Callable[[NDArray, NDArray], NDArray], means: Floats, roots: Floats
) -> Floats:
    """The implicit derivative, of shape (n_rows, n_roots, n_means); NaN where there is none."""
    by_means = _jacobian(lambda moved: equation(moved, roots.astype(complex)), means)
    by_roots = _jacobian(lambda moved: equation(means.astype(complex), moved), roots)
    if roots.shape[1] == 1:
        return -by_means / np.where(by_roots == 0, np.nan, by_roots)
    gradient = np.full(by_means.shape, np.nan)
    rows = np.flatnonzero(np.isfinite(by_roots).all(axis=(1, 2)))
    rows = rows[np.linalg.slogdet(by_roots[rows]).sign != 0]
    gradient[rows] = -np.linalg.solve(by_roots[rows], by_means[rows])
    return gradient


def _jacobian(function: Callable[[NDArray], NDArray], points: Floats) -> Floats:
    steps, columns = COMPLEX_STEP * np.where(points == 0, 1, np.abs(points)), []
    for k in range(points.shape[1]):
        moved = points.astype(complex)
        moved.imag[:, k] = steps[:, k]
        columns.append(function(moved).imag / steps[:, [k]])
    return np.stack(columns, axis=2)
