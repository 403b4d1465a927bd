"""Estimate the mean of y, or of the treatment, at each row without using that row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.utils.validation import has_fit_parameter

import graftwood
from graftwood.custom import assign_folds, cross_fit

Floats = NDArray[np.float64]

MIN_GROUPS = 4
N_TREES = 100
LEAF_ROWS = 10
# Rows with one value of a 0/1 target have no overlap if they are this many, and if so many rows of
# the other value would be expected among them.
MIN_RUN, MIN_MISSING_EVENTS = 50, 7


@dataclass
class Centring:
    """One table, on which any number of targets are regressed.

    Attributes
    ----------
    X : table
        As the user holds it, for the user's estimators.
    matrix : array or sparse matrix
        The same as numbers, with `n_levels` levels in each column that is categorical.
    """

    X: Any
    matrix: Any
    n_levels: NDArray[np.int32]
    weights: Floats
    groups: NDArray[np.int32] | None
    seed: int
    n_jobs: int | None

    def __post_init__(self) -> None:
        n_groups = MIN_GROUPS if self.groups is None else len(set(self.groups[self.weights > 0]))
        if n_groups < MIN_GROUPS:
            raise ValueError(
                f"groups has only {n_groups} groups, and centring needs {MIN_GROUPS} or more. To "
                "allow for a few sites, make the site a column of X."
            )
        self.folds = assign_folds(self.weights, self.groups, self.seed)

    def expected(self, target: Floats, model: Any = None) -> Floats:
        """Cross-fitted predictions, from the user's model or from an additive one and a forest."""
        if model is not None:
            return self._from_model(target, model)
        used = self.weights > 0
        low, high = target[used].min(), target[used].max()
        if low == high:
            return np.full(len(target), low)
        scaled = np.where(used, target - low, 0) / (high - low)
        is_binary = ((scaled == 0) | (scaled == 1)).all()
        return low + (high - low) * (self._chances(scaled) if is_binary else self._means(scaled))

    def _means(self, target: Floats) -> Floats:
        """The forest learns what the trend leaves. Each counts as far as it predicts."""
        mean = np.average(target, weights=self.weights)
        trend = self._trend(target) - mean
        parts = np.column_stack([trend, self._forest(target - mean - trend)])
        return mean + parts @ np.minimum(self._stack(parts, target - mean), 1)

    def _chances(self, target: Floats) -> Floats:
        """A mixture of a logistic trend, a forest and a constant, which stays within [0, 1]."""
        mean, trend = np.average(target, weights=self.weights), self._trend(target)
        index = ((trend - mean) / (trend[self.weights > 0].std() or 1))[:, None]
        weights = self.weights / self.weights[self.weights > 0].mean()
        logistic = LogisticRegression(alpha=0.01).fit(index, target, weights)
        # A trend that points the wrong way is the noise of the folds.
        chances = logistic.predict_proba(index)[:, 1] if logistic.coef_.item() > 0 else mean
        parts = np.column_stack(np.broadcast_arrays(chances, self._forest(target))) - mean
        shares = self._stack(parts, target - mean)
        chances = mean + parts @ (shares / max(shares.sum(), 1))
        return 1 - self._without_overlap(1 - target, 1 - self._without_overlap(target, chances))

    def _without_overlap(self, target: Floats, chances: Floats) -> Floats:
        """Lower the least chances if no row among them is a 1. Shrinkage would hide such rows."""
        rows = np.flatnonzero(self.weights)
        run = rows[chances[rows] < chances[rows][target[rows] == 1].min()]
        length = len(run if self.groups is None else np.unique(self.groups[run]))
        if length < max(MIN_RUN, MIN_MISSING_EVENTS / target[rows].mean()):
            return chances
        lowered = chances.copy()
        lowered[run] = np.minimum(chances[run], 1 / (length + 2))
        return lowered

    def _stack(self, parts: Floats, target: Floats) -> Floats:
        roots = np.sqrt(self.weights / self.weights.max())
        return nnls(parts * roots[:, None], target * roots)[0]

    def _trend(self, target: Floats) -> Floats:
        return cross_fit(self.matrix, target, self.weights, self.n_levels, self.folds)

    def _forest(self, target: Floats) -> Floats:
        forest = graftwood.RandomForestRegressor(
            N_TREES,
            min_samples_leaf=round(LEAF_ROWS * self._design_effect(target)),
            max_features=default_max_features(len(self.n_levels)),
            bootstrap=False,
            max_samples=0.5,
            oob_score=True,
            categorical_features=self.n_levels > 0,
            random_state=self.seed,
            n_jobs=self.n_jobs,
        )
        forest.fit(self.matrix, target, self._given_weights, groups=self.groups)
        return forest.oob_prediction_

    def _design_effect(self, target: Floats) -> float:
        """How many rows tell as much as one would, if rows of a group were not alike."""
        terms = self.weights / self.weights.max()
        terms = terms * (target - np.average(target, weights=terms))
        if self.groups is None or not terms.any():
            return 1
        return max(1, np.square(np.bincount(self.groups, terms)).sum() / np.square(terms).sum())

    def _from_model(self, target: Floats, model: Any) -> Floats:
        weights = self._given_weights
        if weights is not None and not has_fit_parameter(model, "sample_weight"):
            raise ValueError(
                f"{type(model).__name__}.fit takes no sample_weight, so it cannot centre weighted "
                "rows. Use another model, or pass its cross-fitted estimates to fit."
            )
        options: dict[str, Any] = {
            "cv": PredefinedSplit(self.folds),
            "params": {} if weights is None else {"sample_weight": weights},
        }
        if not is_classifier(model):
            return cross_val_predict(clone(model), self.X, target, **options).ravel()
        values, codes = np.unique(target, return_inverse=True)
        return (
            cross_val_predict(clone(model), self.X, codes, method="predict_proba", **options)
            @ values
        )

    @property
    def _given_weights(self) -> Floats | None:
        return None if self.weights.min() == self.weights.max() else self.weights


def default_max_features(n_features: int) -> int:
    """All the columns of a narrow table, and 20 more than the square root of a wide one's."""
    return min(n_features, int(np.ceil(np.sqrt(n_features))) + 20)
