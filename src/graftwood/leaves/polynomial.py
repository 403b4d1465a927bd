"""Leaves that predict with a line or a parabola in one feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from graftwood.criteria import TrainingData
from graftwood.leaves import least_squares
from graftwood.leaves.base import BLOCK_PAIRS, Groups, LeafModel
from graftwood.tree import Routes


@dataclass(frozen=True)
class Polynomial(LeafModel):
    """The weighted least-squares polynomial of a node's rows; a forest averages their values.

    For each output a node stores `degree + 3` numbers: a₀, ..., a_degree, centre, scale. It
    predicts Σ aₖ uᵏ at u = (x − centre) / scale, which stays accurate far from x = 0. Terms that
    too few distinct values of x cannot support are 0.

    Attributes
    ----------
    feature : int
        The position of the column x.
    degree : {1, 2}
    """

    feature: int
    degree: int

    averages_upward = False
    is_constant = False

    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        return least_squares.fit(self._x(data.X), data.y, data.sample_weight, *groups, self.degree)

    def predict(self, routes: Routes) -> NDArray[np.float64]:
        return self.derivatives(routes)[:, :, 0].copy()

    def derivatives(self, routes: Routes) -> NDArray[np.float64]:
        """The value and the first two derivatives in x, of shape (n_rows, n_outputs, 3)."""
        x, tables = self._x(routes.X), [tree.leaf_values for tree in routes.trees]

        def evaluate(rows: slice) -> NDArray[np.float64]:
            leaves = routes.leaves(rows).T
            return least_squares.mean_derivatives(tables, leaves, x[rows], self.degree)

        return np.concatenate(routes.map(evaluate, BLOCK_PAIRS // len(tables)))

    def coefficients(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn stored values, such as `tree_.value[node]`, into θ₀, ..., θ_degree of Σ θₖ xᵏ.

        The last axis is replaced. These are for display: they lose digits if x is far from 0.
        """
        centre, scale = values[..., self.degree + 1], values[..., self.degree + 2]
        curve = values[..., 2] / scale / scale if self.degree == 2 else np.zeros_like(scale)
        slope = values[..., 1] / scale
        terms = (
            values[..., 0] - (slope - curve * centre) * centre,
            slope - 2 * curve * centre,
            curve,
        )
        return np.stack(terms[: self.degree + 1], axis=-1)

    def _x(self, X: Any) -> NDArray[np.float64]:
        column = X[:, [self.feature]].toarray() if issparse(X) else X[:, self.feature]
        x = np.ascontiguousarray(column).ravel()
        if not np.isfinite(x).all():
            raise ValueError(
                f"Column {self.feature} of X contains NaN or infinity, but the leaves are "
                "polynomials in it."
            )
        return x
