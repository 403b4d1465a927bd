"""A cross-fitted additive model whose whole state is one array, which a model file can hold."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from graftwood.additive import AdditiveFit, Curve, candidate_curves, column_of, evaluate

Floats = NDArray[np.float64]

CONSTANT = -1  # in place of a column


class Trend(NamedTuple):
    """For each fold, a sum of one smooth curve in each column, fitted on the other folds.

    Attributes
    ----------
    table : ndarray of shape (n_coefficients, 5)
        Each row has a fold, a column of X or −1 for the constant, whether the column is
        categorical, a knot, and a coefficient.
    """

    table: Floats

    @classmethod
    def fit(cls, X: Any, target: Floats, weights: Floats, n_levels: Any, folds: NDArray) -> Self:
        """Regress a target on the columns. Those that do not stand out are shrunk away.

        Parameters
        ----------
        X : ndarray or sparse matrix of shape (n_rows, n_features)
            From `read_training`.
        target, weights : ndarray of shape (n_rows,)
        n_levels : ndarray of shape (n_features,)
            From the `Schema` of X.
        folds : ndarray of shape (n_rows,)
            From `assign_folds`.

        Returns
        -------
        Trend
            Each fold's sum has a mean of 0 over the rows.
        """
        rows: list[tuple] = []
        for fold in range(folds.max() + 1):
            others = weights * (folds != fold)
            curves = candidate_curves(X, target, others, n_levels)
            columns = [column_of(X, curve.column) for curve in curves]
            curves = AdditiveFit(curves, columns, target, others, 0 * folds).fitted_curves()
            rows.append((fold, CONSTANT, 0, 0, -np.average(evaluate(curves, X), weights=weights)))
            rows += [(fold, *row) for curve in curves for row in _as_rows(curve)]
        return cls(np.array(rows, np.float64))

    def predict(self, X: Any) -> Floats:
        """Evaluate each fold's sum of curves.

        Parameters
        ----------
        X : ndarray or sparse matrix of shape (n_rows, n_features)
            From `Schema.read`.

        Returns
        -------
        ndarray of shape (n_folds, n_rows)
        """
        sums = []
        for constant, *curves in (_runs(of_fold[:, 1:]) for of_fold in _runs(self.table)):
            sums.append(constant[0, -1] + evaluate(list(map(_as_curve, curves)), X))
        return np.array(sums)


def _runs(table: Floats) -> list[Floats]:
    """Divide the rows wherever the first column changes."""
    return np.split(table, 1 + np.flatnonzero(np.diff(table[:, 0])))


def _as_rows(curve: Curve) -> Iterator[tuple]:
    # A category has one more coefficient than it has levels, for missing values.
    knots = (0,) * curve.is_categorical + curve.knots
    for knot, coefficient in zip(knots, curve.coefficients, strict=True):
        yield curve.column, curve.is_categorical, knot, coefficient


def _as_curve(rows: Floats) -> Curve:
    (column, *_), (is_categorical, *_), knots, coefficients = rows.T.tolist()
    return Curve(int(column), knots[int(is_categorical) :], bool(is_categorical), coefficients)
