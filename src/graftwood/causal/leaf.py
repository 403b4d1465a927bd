"""The leaf of a causal forest. It stores moments, which the forest pools before it divides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.leaves import MeanLeaf, Rows, ShownNode

#: A node that keeps less than this share of Σzw once it is centred has, in effect, one arm.
MIN_VARYING_SHARE = 0.05


class Effect(MeanLeaf):
    """Estimates Cov(z, y) / Cov(z, w), with w and z in the first two columns of `sample_data`.

    w is the treatment and z its instrument. It stores the means of y, w, zy and zw, and then that
    of z unless z is w.
    """

    def statistics(self, rows: Rows) -> NDArray[np.float64]:
        assert rows.sample_data is not None
        y, (w, z) = rows.y[:, 0], rows.sample_data.T[:2]
        return np.column_stack([y, w, z * y, z * w] + ([] if np.array_equal(w, z) else [z]))

    def solve(self, means: NDArray[np.float64], X: Any) -> NDArray[np.float64]:
        with_y, with_w = _covariances(means)
        return with_y / np.where(with_w == 0, np.nan, with_w)

    def estimating_equation(self, means: NDArray, estimates: NDArray, X: Any) -> NDArray:
        with_y, with_w = _covariances(means)
        return with_y - estimates * with_w

    def caption(self, node: ShownNode) -> str:
        effect = self.shade(node.value)
        return "effect unknown" if np.isnan(effect) else f"effect {node.words.number(effect)}"

    def shade(self, value: NDArray[np.float64]) -> float:
        with_y, with_w = (each.item() for each in _covariances(value))
        return with_y / with_w if abs(with_w) > MIN_VARYING_SHARE * abs(value[0, 3]) else np.nan


def _covariances(means: NDArray) -> tuple[NDArray, NDArray]:
    y, w, zy, zw = means.T[:4]
    z = means[:, 4] if means.shape[1] > 4 else w
    return zy - z * y, zw - z * w
