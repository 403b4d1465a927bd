"""Leaves that predict with a line or a parabola in one feature."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from graftwood.additive import weight_cap
from graftwood.criteria import TrainingData
from graftwood.leaves import least_squares
from graftwood.leaves.base import BLOCK_PAIRS, Groups, LeafModel, ShownNode, Words
from graftwood.leaves.leverage import Floats, in_other_wild_tails
from graftwood.leaves.offsets import Offset
from graftwood.leaves.tree_filling import TreeFiller
from graftwood.tree import Routes, Tree


@dataclass(frozen=True, eq=False)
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
    offsets : tuple or None
        Empty, or an `Offset` for each output, which the polynomials are added to. None until a fit
        has settled them, and equal to any.
    """

    feature: int
    degree: int
    offsets: tuple[tuple, ...] | None = field(default=(), kw_only=True)

    averages_upward = False

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return False
        pairs = ((getattr(self, each.name), getattr(other, each.name)) for each in fields(self))
        return all(a is None or b is None or a == b for a, b in pairs)

    @property
    def is_constant(self) -> bool:
        return False

    @property
    def reads_X(self) -> bool:
        return True

    @property
    def width(self) -> int:
        """How many numbers a node stores for each output."""
        return self.degree + 3

    def fill(self, data: TrainingData, groups: Groups) -> Floats:
        x, y = self._x(data.X), self.less_offsets(data)
        return least_squares.fit(x, y, data.sample_weight, *groups, self.degree)

    def less_offsets(self, data: TrainingData) -> Floats:
        """What the polynomials are to fit."""
        return data.y - self._offsets_at(data.X) if self.offsets else data.y

    def predict(self, routes: Routes) -> Floats:
        return self.derivatives(routes)[:, :, 0].copy()

    def derivatives(self, routes: Routes) -> Floats:
        """The value and the first two derivatives in x, of shape (n_rows, n_outputs, 3)."""
        x, tables = self._x(routes.X), [tree.leaf_values for tree in routes.trees]

        def evaluate(rows: slice) -> Floats:
            leaves = routes.leaves(rows).T
            return least_squares.mean_derivatives(tables, leaves, x[rows], self.degree)

        values = np.concatenate(routes.map(evaluate, BLOCK_PAIRS // len(tables)))
        if self.offsets:
            values[:, :, 0] += self._offsets_at(routes.X)
        return values

    def coefficients(self, values: Floats) -> Floats:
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

    def could_store(self, shape: tuple[int, ...], n_features: int, n_classes: list[int]) -> bool:
        is_whole = type(self.feature) is type(self.degree) is int
        is_known = is_whole and 0 <= self.feature < n_features and self.degree in (1, 2)
        if self.offsets and self._offsets_at(np.zeros((1, n_features))).shape != (1, shape[0]):
            return False
        return is_known and not n_classes and shape[1] == self.width

    def caption(self, node: ShownNode) -> list[str]:
        outputs = zip(node.value, node.spreads, strict=True)
        rest = " + trend" if self.offsets else ""
        return [self._formula(stored, spread, node.words) + rest for stored, spread in outputs]

    def _formula(self, stored: NDArray, spread: float, words: Words) -> str:
        """Far from x = 0, rounded coefficients would cancel, so expand about a round number."""
        minus, x = words.symbol("−"), words.name(self.feature)
        centre, scale = stored[self.degree + 1 : self.degree + 3].tolist()
        origin = 0.0
        if abs(centre) > 10 * scale:
            origin = round(centre, -math.floor(math.log10(scale)))
            x = f"({x} {minus if origin > 0 else '+'} {abs(origin):.16g})"
        shifted = stored.copy()
        shifted[self.degree + 1] -= origin
        terms = self.coefficients(shifted)

        sizes = np.abs(terms)
        for k in range(1, len(terms)):  # a factor at a time, since a power of x could overflow
            sizes[k:] *= abs(centre - origin) + scale
        terms[sizes < 1e-13 * sizes.max()] = 0  # rounding error
        text = words.number(terms[0], spread) if terms[0] or not terms.any() else ""
        for term, power in zip(terms[1:], (x, x + words.symbol("²")), strict=False):
            if term:
                sign = f" {minus if term < 0 else '+'} " if text else minus * bool(term < 0)
                text += f"{sign}{words.number(abs(term))}{words.symbol('·')}{power}"
        return text

    def _offsets_at(self, X: Any) -> Floats:
        X = X.tocsc() if issparse(X) else X
        return np.column_stack([Offset(*offset).at(X) for offset in self.offsets or ()])

    def _x(self, X: Any) -> Floats:
        column = X[:, [self.feature]].toarray() if issparse(X) else X[:, self.feature]
        x = np.ascontiguousarray(column).ravel()
        if not np.isfinite(x).all():
            raise ValueError(
                f"Column {self.feature} of X contains NaN or infinity, but the leaves are "
                "polynomials in it."
            )
        return x


@dataclass(frozen=True, eq=False)
class BlendedPolynomial(Polynomial):
    """A leaf's polynomial blended with its ancestors'; a forest takes their weighted mean.

    A node stores what a `Polynomial` does, then its weight, and then six limits: the lowest and
    highest value that it may predict, an x and what it predicts below that, and an x and what it
    predicts above that. A split's polynomial is not blended. blending.pyx describes the method.

    Attributes
    ----------
    smoothing : float
        What the log-likelihood of a fit is divided by. More favours larger nodes.
    has_limits : bool
        False in models of format 1, whose nodes store no limits.
    trees_count_alike : bool
        Every weight is 1, so that a forest predicts the plain mean of its trees.
    """

    smoothing: float
    has_limits: bool = False
    trees_count_alike: bool = False

    @property
    def width(self) -> int:
        return super().width + 1 + 6 * self.has_limits

    def fill_tree(
        self, tree: Tree, data: TrainingData, rows: NDArray[np.int32], sizes: NDArray[np.int32]
    ) -> Tree:
        x, weights = self._x(data.X), data.sample_weight
        if tree.n_leaves > 1:  # a lone leaf is the plain weighted fit
            weights = np.minimum(weights, weight_cap(weights[rows]))
        Y = self.less_offsets(data)
        is_wild = in_other_wild_tails(data.X, Y, weights, self.feature)
        settings = tree, self.feature, self.degree, self.smoothing, is_wild
        outputs = [
            TreeFiller(*settings, x, y, weights, rows, sizes).values()[:, : self.width]
            for y in np.ascontiguousarray(Y.T)
        ]
        values = np.stack(outputs, axis=1)
        if self.trees_count_alike:
            values[:, :, self.degree + 3] = 1
        return tree.with_values(values[~tree.is_split], values[tree.is_split])
