"""A smooth trend in the effect, which corrects the forest's averaging.

A forest estimates the mean effect among a row's neighbours. Where the effect rises along many
columns at once, the neighbours are not close in all of them, and the estimate is pulled toward the
overall mean. So there is a second estimate: the forest's average of what an additive trend leaves
of the effect, plus the trend at the row itself. Where columns act jointly, that one is the worse.
The two are mixed in the shares that do best out of bag.
"""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from graftwood.causal.centring import Centring
from graftwood.causal.study import MIN_COVARIANCE_SHARE, Study, study_of
from graftwood.custom import CustomModel, CustomTree, Snapshot, Trend, lazy_on_dask, parameters

Floats = NDArray[np.float64]


def fit_trend(centring: Centring, study: Study) -> tuple[Study, dict[str, Floats]]:
    """The study with the trend at its own rows, and the extras that give it at new ones."""
    w, z, y = study.residuals
    weights = centring.weights / centring.weights.max()
    covariance = np.average(z * w, weights=weights)
    if covariance == 0:
        return study, {}
    # The mean of these scores, given X, is the effect less its average.
    strengths = np.maximum(study.covariance / covariance, MIN_COVARIANCE_SHARE)
    average = np.average(z * y, weights=weights) / covariance
    scores, weights = z * (y - average * w) / (strengths * covariance), weights * strengths
    trend = Trend.fit(centring.matrix, scores, weights, centring.n_levels, centring.folds)
    by_fold = trend.predict(centring.matrix)
    extras = {"trend": trend.table, "trend_errors": _jackknife_errors(by_fold)}
    return study.with_trend(by_fold[centring.folds, np.arange(len(y))]), extras


def best_share(fit: Snapshot) -> float:
    """The share of the second estimate that gives the least R-loss out of bag."""
    assert fit.oob_prediction is not None
    rows = np.flatnonzero(np.isfinite(fit.oob_prediction).all(axis=1))
    study, (plain, rest) = study_of(fit).take(rows), fit.oob_prediction[rows].T
    w, z, y = study.residuals
    weights = 1 if fit.sample_weight is None else fit.sample_weight[rows] / fit.sample_weight.max()
    change = rest + study.trend - plain
    gains, costs = (weights * change * z * each for each in (y - plain * w, change * w))
    if costs.sum() == 0 or (share := gains.sum() / costs.sum()) <= 0:
        return 0.0
    # Shrink it as James and Stein do, or a few large outcomes could make noise look like a trend.
    units = rows if fit.groups is None else fit.groups[rows]
    noise = np.square(np.bincount(units, gains - share * costs) / gains.sum()).sum()
    return float(np.clip(share * (1 - noise), 0, 1))


def oob_effects(fit: Snapshot) -> Floats:
    if fit.oob_prediction is None:
        raise AttributeError("The forest's trees have changed since its fit.")
    plain, rest = fit.oob_prediction.T
    return _mixed(fit, plain, rest + study_of(fit).trend)


def _mixed(fit: Snapshot, first: Floats, second: Floats) -> Floats:
    return first + fit.extras["trend_share"] * (second - first)


def _jackknife_errors(by_fold: Floats) -> Floats:
    return by_fold.std(axis=0) * (len(by_fold) - 1) ** 0.5


def _trend_at(fit: Snapshot, X: Any, oob: bool) -> tuple[Any, Any]:
    """The trend, and its standard errors."""
    if fit.extras["trend_share"] == 0:
        return 0, 0
    if oob:
        return study_of(fit).trend, fit.extras["trend_errors"]
    matrix = replace(fit.schema, warns_of_names=False).read(X)  # the trees have warned already
    by_fold = Trend(fit.extras["trend"]).predict(matrix)
    return by_fold.mean(axis=0), _jackknife_errors(by_fold)


@parameters
class WithTrend(CustomModel):
    @lazy_on_dask
    def predict(self, X: Any, *, oob: bool = False, return_std: bool = False) -> Any:
        """Estimate the effect at each row.

        Returns
        -------
        effects : ndarray of shape (n_rows,)
            The change in y for one unit more of the treatment.
        std : ndarray of shape (n_rows,)
            Their standard errors, only if `return_std` is True.
        """
        fit = self.snapshot()
        result = fit.predict(X, oob=oob, return_std=return_std, n_jobs=self.n_jobs)
        plain, rest = (result[0] if return_std else result).T
        trend, trend_errors = _trend_at(fit, X, oob)
        effects = _mixed(fit, plain, rest + trend)
        if not return_std:
            return effects
        # The two estimates err together, so their errors mix as they do.
        plain_errors, rest_errors = result[1].T
        return effects, _mixed(fit, plain_errors, np.hypot(rest_errors, trend_errors))


@parameters
class CausalTree(WithTrend, CustomTree):
    """One tree of a causal forest."""

    def fit(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refused, since only the forest can centre a study."""
        raise TypeError("A tree of a causal forest cannot be fitted alone. Fit a CausalForest.")

    refit_leaves = fit

    def predict(self, X: Any, check_input: bool = True) -> Floats:  # type: ignore[override]
        return super().predict(X)
