"""The leaf of a causal forest. It stores moments, which the forest pools before it divides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.leaves import MeanLeaf, Rows, ShownNode

#: A node that keeps less than this share of Σzw once it is centred has, in effect, one arm.
MIN_VARYING_SHARE = 0.05


class Effect(MeanLeaf):
    """Estimates Cov(z, y) / Cov(z, w), and the same for r = y − gw in place of y.

    The first columns of `sample_data` are the treatment w, its instrument z, and a trend g in the
    effect. It stores the means of y, r, zy, zr, zw and w, and then that of z unless z is w.
    """

    def statistics(self, rows: Rows) -> NDArray[np.float64]:
        assert rows.sample_data is not None
        y, (w, z, trend) = rows.y[:, 0], rows.sample_data.T[:3]
        rest = y - trend * w
        columns = [y, rest, z * y, z * rest, z * w, w]
        return np.column_stack(columns if np.array_equal(w, z) else [*columns, z])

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
        with_y, with_w = (each[0, 0] for each in _covariances(value))
        return with_y / with_w if abs(with_w) > MIN_VARYING_SHARE * abs(value[0, 4]) else np.nan


def _covariances(means: NDArray) -> tuple[NDArray, NDArray]:
    y, zy, zw, w, z = means[:, :2], means[:, 2:4], means[:, 4:5], means[:, 5:6], means[:, -1:]
    return zy - z * y, zw - z * w
