"""A sum of one broken line for each column: what forests are slowest to learn.

Forests need many rows to follow a smooth trend in many columns at once. Where such a trend
confounds an effect or a slope, it is estimated here, by ridge regression with penalties chosen by
the evidence (MacKay, 1992). A slope, or a column's bends, that stands out from the noise has a
penalty of its own. The rest share one for each kind, so that idle columns drop out together.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.feature_selection import r_regression

Floats = NDArray[np.float64]

N_BENDS = 5
MAX_LEVELS = 20  # of a category, the commonest
MAX_COLUMNS = 60  # of a wider table, those most correlated with the target
FENCE = 3  # values beyond the 5% and 95% quantiles by this many times their distance are far
N_FOLDS = 5
N_UPDATES = 8
BLOCK_ROWS = 4096
MIN_PENALTY, MAX_PENALTY = 1e-9, 1e9
#: The weight is spread over at least so many rows, or over this share of the rows if that is fewer.
MIN_CARRIERS, MIN_CARRIER_SHARE = 50, 0.5


class Curve(NamedTuple):
    """A function of one column: a broken line, flat beyond its ends, or a number for each level."""

    column: int
    knots: tuple[float, ...]  # or the codes of the levels
    is_categorical: bool
    #: For missing values, and then for the slope and each bend, or for each level.
    coefficients: tuple[float, ...] = ()

    def design(self, x: Floats) -> Floats:
        """A row for each coefficient."""
        knots, is_missing = np.array(self.knots)[:, None], np.isnan(x)
        if self.is_categorical:
            return np.vstack([is_missing, x == knots]).astype(np.float64)
        inside = np.clip(np.where(is_missing, knots[0], x), knots[0], knots[-1])
        ramps = np.maximum(inside / 2 - knots[:-1] / 2, 0) / (knots[-1] / 2 - knots[0] / 2)
        return np.vstack([is_missing, ramps])

    @property
    def penalty_groups(self) -> list[int]:
        if self.is_categorical:
            return [0] + [1] * len(self.knots)
        return [0, 1] + [2] * (len(self.knots) - 2)


def evaluate(curves: Sequence[Curve], X: Any) -> Floats:
    """The sum of the curves at each row of X."""
    total = np.zeros(X.shape[0])
    for curve in curves:
        total += curve.coefficients @ curve.design(column_of(X, curve.column))
    return total


def column_of(X: Any, j: int) -> Floats:
    if not sparse.issparse(X):
        return X[:, j]
    if X.format != "csc":
        return X[:, [j]].toarray().ravel()
    cells, column = slice(X.indptr[j], X.indptr[j + 1]), np.zeros(X.shape[0])
    np.add.at(column, X.indices[cells], X.data[cells])  # many times quicker than indexing
    return column


def weight_cap(weights: Floats) -> float:
    """The most that a row may weigh, so that enough rows carry the weight. Most tables obey it."""
    n_carriers = max(1, min(MIN_CARRIERS, MIN_CARRIER_SHARE * len(weights)))
    # If the k heaviest are capped, the others stand for the rest of the carriers.
    n_capped = np.arange(math.ceil(n_carriers))
    weight_of_others = np.sort(weights).cumsum()[-1 - n_capped]
    return (weight_of_others / (n_carriers - n_capped)).min()


def place_knots(x: Floats, column: int, is_categorical: bool = False) -> Curve | None:
    """A curve with no coefficients yet, or None if x is constant."""
    x = x[np.isfinite(x)]
    if len(x) == 0 or x.min() == x.max():
        return None
    if is_categorical:
        codes, counts = np.unique(x, return_counts=True)
        commonest = codes[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
        return Curve(column, tuple(commonest.tolist()), True)
    levels = [0, 0.05, *np.linspace(0, 1, N_BENDS + 2)[1:-1], 0.95, 1]
    least, low, *bends, high, most = np.quantile(x, levels, method="nearest").tolist()
    if low < high:
        least, most = max(least, low - FENCE * (high - low)), min(most, high + FENCE * (high - low))
    return Curve(column, tuple(sorted({least, *bends, most})), False)


def candidate_curves(
    X: Any, target: Floats, weights: Floats, n_levels: NDArray, skip: int = -1
) -> list[Curve]:
    """Curves with no coefficients yet, for the columns that might explain the target."""
    rows = np.flatnonzero(weights)
    columns = np.flatnonzero(np.arange(X.shape[1]) != skip)
    if len(columns) > MAX_COLUMNS:
        table = X[rows]
        cells = table.data if sparse.issparse(table) else table
        cells[~np.isfinite(cells)] = 0
        with np.errstate(all="ignore"):
            strengths = np.abs(r_regression(table, target[rows]))[columns]
        columns = np.sort(columns[np.argsort(-strengths, kind="stable")[:MAX_COLUMNS]])
    curves = (place_knots(column_of(X, j)[rows], j, n_levels[j] > 0) for j in columns.tolist())
    return [curve for curve in curves if curve]


class AdditiveFit:
    """Regress a target on some curves, where `columns` has the values that each is a function of.

    `folds` numbers each row's fold from 0. Curves at the positions `unpenalised` are not shrunk.
    """

    def __init__(
        self,
        curves: Sequence[Curve],
        columns: Sequence[Floats],
        target: Floats,
        weights: Floats,
        folds: NDArray[np.intp],
        unpenalised: Sequence[int] = (),
    ) -> None:
        self._curves, self._columns, self._folds = curves, columns, folds
        is_used = weights > 0
        weights = np.minimum(weights, weight_cap(weights[is_used]))
        weights = weights / weights.max()
        weights *= weights.sum() / (weights @ weights)  # they add up to Kish's effective rows
        self._centre = np.average(target[is_used], weights=weights[is_used])
        self._unit = np.abs(target[is_used] - self._centre).max() or 1.0
        scaled = np.where(is_used, target - self._centre, 0) / self._unit

        # The constant comes first, in a group of its own.
        labels = [-1] + [3 * i + g for i, curve in enumerate(curves) for g in curve.penalty_groups]
        names, self._groups = np.unique(labels, return_inverse=True)
        self._kinds = names % 3
        self._is_free = np.isin(names // 3, [-1, *unpenalised])
        self._grams = np.zeros((folds.max() + 1, len(labels) + 1, len(labels) + 1))
        for fold, rows, design in self._blocks(range(len(self._grams))):
            both = np.vstack([design, scaled[rows]]) * np.sqrt(weights[rows])
            self._grams[fold] += both @ both.T

    def fitted_curves(self) -> list[Curve]:
        """The curves from all the rows. Their sum lacks a constant."""
        ends = np.cumsum([len(curve.penalty_groups) for curve in self._curves])
        parts = np.split(self._unit * self._solve(self._grams.sum(axis=0))[1:], ends)
        pairs = zip(self._curves, parts[:-1], strict=True)
        return [curve._replace(coefficients=tuple(part.tolist())) for curve, part in pairs]

    def cross_fitted(self, wanted: Sequence[int]) -> Floats:
        """For the rows of the wanted folds, their predictions from the other folds; elsewhere 0."""
        solutions = {k: self._solve(np.delete(self._grams, k, axis=0).sum(axis=0)) for k in wanted}
        return self._predict(solutions)

    def fitted(self) -> Floats:
        """Each row's prediction from all the rows."""
        solution = self._solve(self._grams.sum(axis=0))
        return self._predict(dict.fromkeys(range(len(self._grams)), solution))

    def _predict(self, solutions: dict[int, Floats]) -> Floats:
        predictions = np.zeros(len(self._folds))
        for fold, rows, design in self._blocks(list(solutions)):
            predictions[rows] = self._centre + self._unit * (solutions[fold] @ design)
        return predictions

    def _blocks(self, folds: Sequence[int]) -> Iterator[tuple[int, NDArray[np.intp], Floats]]:
        for fold in folds:
            members = np.flatnonzero(self._folds == fold)
            for start in range(0, len(members), BLOCK_ROWS):
                rows = members[start : start + BLOCK_ROWS]
                pairs = zip(self._curves, self._columns, strict=True)
                designs = [curve.design(x[rows]) for curve, x in pairs]
                yield fold, rows, np.vstack([np.ones(len(rows)), *designs])

    def _solve(self, gram: Floats) -> Floats:
        """Ridge regression, with each penalty updated to noise / (size of its coefficients)²."""
        solution, n_rows = np.zeros(len(gram) - 1), gram[0, 0]
        kept = np.flatnonzero(gram.diagonal()[:-1])  # most columns have no missing values
        if not len(kept):
            return solution
        squares, products, groups = gram[np.ix_(kept, kept)], gram[kept, -1], self._groups[kept]
        penalties = np.ones(len(self._is_free))
        bar = 2 * np.log(len(kept)) + 2  # for t², above the largest that noise is likely to give
        for _ in range(N_UPDATES):
            ridge = np.where(self._is_free, MIN_PENALTY * n_rows, penalties)[groups]
            factor = linalg.lapack.dpotrf(squares + np.diag(ridge), lower=True)[0]
            root = linalg.lapack.dtrtri(factor, lower=True)[0]
            coefficients = root.T @ (root @ products)
            variances = (root * root).sum(axis=0)
            freedom = np.maximum(1 - ridge * variances, 1e-12)
            residual = gram[-1, -1] - coefficients @ (products + ridge * coefficients)
            noise = max(residual, 0) / max(n_rows - freedom.sum(), 1)
            is_clear = coefficients**2 > bar * noise * variances * freedom
            stands_out = self._is_free | (np.bincount(groups, is_clear, len(penalties)) > 0)
            pools = np.where(stands_out, 3 + np.arange(len(penalties)), self._kinds)
            sizes, counts = (
                np.bincount(pools[groups], each, 3 + len(pools))
                for each in (coefficients**2, freedom)
            )
            wanted = noise * (counts / (sizes + 1e-200))[pools]
            penalties = np.clip(wanted, MIN_PENALTY * n_rows, MAX_PENALTY)
        solution[kept] = coefficients
        return solution


def cross_fit(
    X: Any, target: Floats, weights: Floats, n_levels: NDArray, folds: NDArray, skip: int = -1
) -> Floats:
    """Predict each row by a sum of curves in the columns, fitted on the other folds.

    Those folds alone also choose the columns of a wide table.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_rows, n_features)
        As the trees see it, with codes for categories and NaN for missing values.
    target, weights : arrays of shape (n_rows,)
        No row counts for more than 2% of the weight, and uneven weights shrink the curves more.
    n_levels : array of shape (n_features,)
        The number of levels of each categorical column, and 0 for the others.
    folds : array of shape (n_rows,)
        From `assign_folds`.
    skip : int, default=-1
        A column to leave out; -1 for none.

    Returns
    -------
    array of shape (n_rows,)
    """

    def predict(choosing_weights: Floats, wanted: Sequence[int]) -> Floats:
        curves = candidate_curves(X, target, choosing_weights, n_levels, skip)
        columns = [column_of(X, curve.column) for curve in curves]
        return AdditiveFit(curves, columns, target, weights, folds).cross_fitted(wanted)

    every_fold = range(folds.max() + 1)
    if X.shape[1] <= MAX_COLUMNS:
        return predict(weights, every_fold)
    return np.sum([predict(weights * (folds != fold), [fold]) for fold in every_fold], axis=0)


def assign_folds(weights: Floats, groups: NDArray | None, seed: int) -> NDArray[np.intp]:
    """Deal the rows at random into five folds.

    Parameters
    ----------
    weights : array of shape (n_rows,)
        Rows with no weight go to fold 0, and change no other row's fold.
    groups : array of shape (n_rows,), or None
        The rows of a group share a fold.
    seed : int

    Returns
    -------
    array of shape (n_rows,)
        Each row's fold, from 0.
    """
    is_used, folds = weights > 0, np.zeros(len(weights), np.intp)
    units = np.flatnonzero(is_used) if groups is None else groups[is_used]
    distinct, codes = np.unique(units, return_inverse=True)
    folds[is_used] = (np.random.default_rng(seed).permutation(len(distinct)) % N_FOLDS)[codes]
    return folds
