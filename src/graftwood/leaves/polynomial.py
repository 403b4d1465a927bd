"""Leaves that predict with a line or a parabola in one feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from graftwood.criteria import TrainingData
from graftwood.leaves import least_squares
from graftwood.leaves.base import BLOCK_PAIRS, Groups, LeafModel
from graftwood.leaves.blending import Blender
from graftwood.tree import Routes, Tree, topology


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


@dataclass(frozen=True)
class BlendedPolynomial(Polynomial):
    """A leaf's polynomial blended with its ancestors'; a forest takes their weighted mean.

    A node stores what a `Polynomial` does, and then its weight. A split's polynomial is not
    blended. blending.pyx describes the method.

    Attributes
    ----------
    smoothing : float
        What the log-likelihood of a fit is divided by. More favours larger nodes.
    """

    smoothing: float

    def fill_tree(
        self, tree: Tree, data: TrainingData, rows: NDArray[np.int32], sizes: NDArray[np.int32]
    ) -> Tree:
        is_split = tree.is_split
        ranges = np.empty((2, tree.node_count), np.int32)
        ranges[:, ~is_split], ranges[:, is_split] = topology.row_ranges(is_split, sizes)
        is_empty = topology.subtree_sums(is_split, sizes) == 0
        nodes = ranges[0], ranges[1], tree.children_right, is_empty, tree.feature != self.feature
        x, weights = self._x(data.X), data.sample_weight
        outputs = [
            Blender(x, y, weights, rows, *nodes, self.degree, self.smoothing).blend()
            for y in data.y.T
        ]
        values = np.stack(outputs, axis=1).take([*range(self.degree + 1), 3, 4, 5], axis=2)
        return tree.with_values(values[~is_split], values[is_split])
