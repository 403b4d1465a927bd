"""The part of y that the other columns add, where they would otherwise confound the slope in x.

If x moves with a trend spread over many other columns, no leaf is small enough to hold that trend
fixed, and its slope takes the credit. So the trend is estimated first, and the trees fit the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood import additive
from graftwood.additive import AdditiveFit, Curve, column_of, weight_cap
from graftwood.leaves.leverage import Floats, in_other_wild_tails, in_wild_tail, is_far_out, is_near

MIN_ROWS = 50
MAX_ROWS = 20_000  # evenly spaced; more would cost as much as the trees, and add little
#: The other columns predict x if their cross-fitted R², times the number of rows, is above this.
MIN_EVIDENCE = 10
#: The curves follow a wild tail until y is this many interquartile ranges out.
HUGE = 30
#: y is a parabola in x if that leaves less than this share of its spread.
EXACT = 1e-6


class Offset(NamedTuple):
    """Σ curves(X) + link(Σ first_stage(X)), where the inner sum predicts x.

    The link takes out whatever follows the expected x, even if it is no sum of curves. Each curve
    is kept as a plain tuple, which a model file can hold.
    """

    curves: tuple[tuple, ...] = ()
    first_stage: tuple[tuple, ...] = ()
    link: tuple[tuple, ...] = ()

    def at(self, X: Any) -> Floats:
        curves, index, link = ([Curve(*each) for each in part] for part in self)
        expected_x = additive.evaluate(index, X)[:, None]
        return additive.evaluate(curves, X) + additive.evaluate(link, expected_x)


def fit_offsets(
    X: Any,
    Y: Floats,
    weights: Floats | None,
    groups: NDArray | None,
    feature: int,
    n_levels: NDArray,
) -> tuple[tuple[tuple, ...], Floats]:
    """An `Offset` for each output, as a plain tuple; or none if the others do not predict x.

    Also, in the shape of Y, how each row's fitted value changes if its fold is left out.
    """
    corrections = np.zeros(Y.shape)
    rows = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
    x = column_of(X, feature)
    if len(rows) < MIN_ROWS or X.shape[1] == 1 or not np.isfinite(x[rows]).all():
        return (), corrections
    # The curves are flat far out, so a huge y there would be spread over all the rows.
    is_wild = np.any([in_wild_tail(x[rows], y) for y in Y[rows].T], axis=0)
    is_huge = np.any([is_far_out(y, HUGE) for y in Y[rows].T], axis=0)
    is_wild |= in_other_wild_tails(X, Y, weights, feature)[rows]
    rows = rows[is_near(x[rows]) & ~(is_wild & is_huge)]
    if not len(rows):
        return (), corrections
    rows = rows[:: -(-len(rows) // MAX_ROWS)]
    X, Y, weights = X[rows], Y[rows], np.ones(len(rows)) if weights is None else weights[rows]
    weights = np.minimum(weights, weight_cap(weights))
    weights, x = weights / weights.max(), x[rows]
    if (own := additive.place_knots(x, feature)) is None:
        return (), corrections
    folds = additive.assign_folds(weights, None if groups is None else groups[rows], 0)
    position = own.design(x)[1]  # x from 0 to 1, with far values drawn in

    def regress(
        target: Floats, curves: list[Curve], columns: list[Floats], free: Any
    ) -> AdditiveFit:
        others = additive.candidate_curves(X, target, weights, n_levels, skip=feature)
        columns = columns + [column_of(X, curve.column) for curve in others]
        return AdditiveFit(curves + others, columns, target, weights, folds, free)

    guesses = additive.cross_fit(X, position, weights, n_levels, folds, skip=feature)
    left = np.average((position - guesses) ** 2, weights=weights)
    size = weights.sum() ** 2 / (weights @ weights)
    if size * (1 - left / np.cov(position, aweights=weights, ddof=0)) < MIN_EVIDENCE:
        return (), corrections
    index = regress(position, [], [], ()).fitted_curves()
    expected_x = additive.evaluate(index, X)
    if (link := additive.place_knots(expected_x, 0)) is None:
        return (), corrections
    offsets = []
    for k, y in enumerate(Y.T):
        if _is_parabola(x, y):
            offsets.append(Offset())
            continue
        fit = regress(y, [own, link], [x, expected_x], [0])
        _, fitted_link, *curves = fit.fitted_curves()
        corrections[rows, k] = fit.cross_fitted(range(folds.max() + 1)) - fit.fitted()
        parts = curves, index, [fitted_link]
        offsets.append(Offset(*(tuple(map(tuple, part)) for part in parts)))
    return tuple(map(tuple, offsets)), corrections


def _is_parabola(x: Floats, y: Floats) -> bool:
    """Broken lines would miss it a little, and the other columns would take up the difference."""
    u = (x / 2 - x.min() / 2) / np.ptp(x / 2)
    design, heights = np.vander(u, 3), y - y[0]
    residuals = heights - design @ np.linalg.lstsq(design, heights)[0]
    return bool(np.abs(residuals).max() <= EXACT * np.ptp(y))
