"""Fill one tree with blended polynomials, so that far rows spoil nothing for the others.

Rows far out in x would set the slope of every node that holds one. So the tree is blended with them
and without them. A node keeps the first fit only if that hardly changes its predictions for near
values of x. If the fit that it keeps misses the far rows, it predicts their mean beyond the gap.

A node cannot tell apart rows that are far in another column. If their y is extreme, they count
only in the nodes that have no other rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from graftwood.leaves import least_squares
from graftwood.leaves.base import node_ranges
from graftwood.leaves.blending import blend
from graftwood.leaves.leverage import Floats, Mask, in_wild_tail, is_near
from graftwood.leaves.node_fits import NodeFits
from graftwood.tree import Tree, topology

ROUNDING = 1e-6  # as a share of the size of y
MARGIN = 0.25  # new rows may lie this share of the near rows' range beyond them
TOLERANCE = 3  # a difference of up to this many times the mean error is taken for noise
MAX_HARM = 1.1  # the factor by which a tail with no gap may raise the other rows' mean error
MIN_CLUSTER = 20  # far rows with so many values of x are blended by themselves
#: A leaf that spans the gap knows little of the far side, so its weight is multiplied by this.
STRADDLING = 0.03
#: For the low side and then the high: the last x that the polynomial serves, and the value beyond.
NO_FENCES = -np.inf, 0, np.inf, 0


@dataclass(frozen=True)
class TreeFiller:
    """The first `sizes[0]` of `rows` are in leaf 0, and so on."""

    tree: Tree
    feature: int
    degree: int
    smoothing: float
    is_wild: Mask  # for each row of the table: it is in a wild tail of another column
    x: Floats
    y: Floats
    weights: Floats
    rows: NDArray[np.int32]
    sizes: NDArray[np.int32]

    def values(self) -> Floats:
        """What each node stores for this output; `BlendedPolynomial` describes it."""
        is_apart = self.is_wild[self.rows]
        if is_apart.all() or not is_apart.any():
            return self._along_x()
        starts, stops = node_ranges(self.tree.is_split, self.sizes)
        n_others = np.r_[0, np.cumsum(~is_apart)]
        has_others = (n_others[stops] > n_others[starts])[:, None]
        return np.where(has_others, self._only(~is_apart)._along_x(), self._along_x())

    def _along_x(self) -> Floats:
        with_far, x = self._blend(), self.x[self.rows]
        before_gaps = is_near(x)
        if (near := before_gaps & ~in_wild_tail(x, self.y[self.rows])).all():
            return with_far
        inner, margin = self._only(near), MARGIN * np.ptp(x[near])
        without_far = inner._blend()
        error = inner._errors(without_far).mean()
        if before_gaps.all() and inner._errors(with_far).mean() < MAX_HARM * error:
            return with_far  # a tail that follows the same curve
        noise = max(TOLERANCE * error, ROUNDING * np.ptp(self.y[inner.rows]))

        least, most = x[near].min() - margin, x[near].max() + margin
        low, high = _intervals(self.tree, self.feature)
        start, stop = np.maximum(low, least), np.minimum(high, most)
        changes = [
            np.abs(self._predict(with_far, at) - self._predict(without_far, at))
            for at in (start, start / 2 + stop / 2, stop)
        ]
        is_only_far = (high < least) | (low >= most)
        is_harmless = (np.max(changes, axis=0) <= noise) & ((low < least) | (high > most))
        values = np.where((is_only_far | is_harmless)[:, None], with_far, without_far)

        sides = (-4, least, x < least, low < least), (-2, most, x > most, high > most)
        for column, edge, is_beyond, reaches in sides:
            if not is_beyond.any():
                continue
            outer = self._only(is_beyond)
            if len(np.unique(x[is_beyond])) >= MIN_CLUSTER:
                values[reaches & is_only_far] = outer._along_x()[reaches & is_only_far]
            fence = edge / 2 + x[is_beyond][np.abs(x[is_beyond] / 2 - edge / 2).argmin()] / 2
            means, misses = outer._means_and_misses(values, noise)
            misses &= ~is_only_far
            values[misses, column], values[misses, column + 1] = fence, means[misses]
            values[reaches & ~is_only_far, self.degree + 3] *= STRADDLING
        return values

    def _blend(self) -> Floats:
        tree = self.tree
        starts, stops = node_ranges(tree.is_split, self.sizes)
        is_empty = topology.subtree_sums(tree.is_split, self.sizes) == 0
        nodes = starts, stops, tree.children_right, is_empty, tree.feature != self.feature
        fits = NodeFits(
            self.x, self.y, self.weights, self.rows, *nodes, self.degree, self.smoothing
        )
        blended = blend(fits).take([*range(self.degree + 1), *range(3, 8)], axis=1)
        return np.hstack([blended, np.broadcast_to(NO_FENCES, (len(blended), len(NO_FENCES)))])

    def _only(self, is_kept: Mask) -> Self:
        counts = np.bincount(self._leaves()[is_kept], minlength=self.tree.node_count)
        sizes = counts[self.tree.leaf_nodes].astype(np.int32)
        return replace(self, rows=self.rows[is_kept], sizes=sizes)

    def _leaves(self) -> NDArray[np.intp]:
        return self.tree.leaf_nodes.repeat(self.sizes)

    def _predict(self, values: Floats, x: Floats, nodes: NDArray | None = None) -> Floats:
        """By default, each node at its own x."""
        nodes = (np.arange(len(x)) if nodes is None else nodes).astype(np.int32)
        found = least_squares.mean_derivatives([values[:, None]], nodes[None], x, self.degree)
        return found[:, 0, 0]

    def _errors(self, values: Floats) -> Floats:
        return np.abs(self._predict(values, self.x[self.rows], self._leaves()) - self.y[self.rows])

    def _means_and_misses(self, values: Floats, noise: float) -> tuple[Floats, Mask]:
        """Each node's mean y, and whether that is clearly closer to its first row than `values`.

        A node with no rows borrows its nearest ancestor's.
        """
        starts, stops = node_ranges(self.tree.is_split, self.sizes)
        y = self.y[:, None]
        means = least_squares.fit(self.x, y, self.weights, self.rows, starts, stops, 0)[:, 0, 0]
        x, y = self.x[self.rows[starts]], self.y[self.rows[starts]]
        allowed = np.abs(means - y) + noise + ROUNDING * np.abs(y)
        return means, np.abs(self._predict(values, x) - y) > allowed


def _intervals(tree: Tree, feature: int) -> tuple[Floats, Floats]:
    """The bounds of the feature's values that can reach each node."""
    splits = np.flatnonzero(tree.is_split)
    left, right = splits + 1, tree.children_right[splits]
    low, high = np.full(tree.node_count, -np.inf), np.full(tree.node_count, np.inf)
    cuts = tree.feature[splits] == feature
    high[left[cuts]] = low[right[cuts]] = tree.threshold[splits[cuts]]
    above = np.zeros(tree.node_count, np.intp)
    above[left] = above[right] = splits
    while above.any():  # each pass looks twice as far up
        low, high, above = np.maximum(low, low[above]), np.minimum(high, high[above]), above[above]
    return low, high
