"""What survival trees and forests share."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from graftwood.criteria import Criteria
from graftwood.ensemble import LeafFitter
from graftwood.estimators import checks
from graftwood.estimators.base import Model
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.parameters import parameters
from graftwood.leaves import LeafModel, choose_leaf
from graftwood.partitions import gathered, lazy_on_dask
from graftwood.survival.concordance import concordance
from graftwood.survival.criterion import LogRank
from graftwood.survival.outcomes import Outcomes, read_outcomes
from graftwood.survival.predictions import curves_of, training_outcomes
from graftwood.tables import Schema, read_weights

Floats = NDArray[np.float64]


@parameters
class SurvivalModel(Model):
    min_samples_split: int | float = 6
    min_samples_leaf: int | float = 3
    low_memory: bool = False

    # The method settles these.
    criterion: ClassVar[None] = None  # type: ignore[misc]
    monotonic_cst: ClassVar[None] = None  # type: ignore[misc]

    _task = "regression"

    @property
    def unique_times_(self) -> Floats:
        """The distinct training times, censored or not, at which curves are given by default."""
        return curves_of(self._state).times

    @property
    def is_event_time_(self) -> NDArray[np.bool_]:
        """Which of `unique_times_` have an event."""
        curves = curves_of(self._state)
        return np.isin(curves.times, curves.event_times)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of a tree's log-rank statistics, averaged over the trees."""
        return super().feature_importances_

    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Grow the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        y : structured array, data frame or array of shape (n_rows, 2)
            Two fields or columns, in either order. The event is true or 1 if it happened, and
            false or 0 if the row is censored. The time is that of the event or the censoring.

        Returns
        -------
        self
            The fitted estimator.
        """
        checks.flag("low_memory", self.low_memory)
        y, exits = _with_exits(y, sample_weight)
        return Model.fit(self, X, y, sample_weight, groups=groups, sample_data=exits)  # type: ignore[return-value]

    def refit_leaves(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Keep the splits, and take every leaf's curves, and `unique_times_`, from these rows.

        A leaf that none of them reaches uses the rows of its nearest ancestor that has some.
        Out-of-bag results are dropped.

        Parameters
        ----------
        y : structured array, data frame or array of shape (n_rows, 2)
            The event and the time, as in `fit`.

        Returns
        -------
        self
            The refitted estimator.
        """
        y, exits = _with_exits(y, sample_weight)
        return super().refit_leaves(X, y, sample_weight, groups=groups, sample_data=exits)

    @lazy_on_dask
    def predict(self, X: Any, *, oob: bool = False) -> Floats:
        """Predict risk: the sum of the cumulative hazard over the training rows' event times.

        Returns
        -------
        ndarray of shape (n_rows,)
            Higher means an earlier event.
        """
        state = self._state
        return state.leaf.predict(state.routes(X, self.n_jobs, oob))[:, 0]

    @lazy_on_dask
    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, times: Any = None, oob: bool = False
    ) -> NDArray:
        """Predict the chance of no event up to each time: the mean of the leaves' Kaplan–Meier.

        Parameters
        ----------
        return_array : bool, default=False
            Return the values at `unique_times_`, in place of a `StepFunction` for each row.
        times : float or array-like of shape (n_times,), optional
            Return an array of the values at just these times, which takes far less memory. Past
            the last training time, a curve keeps its last value.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_times)
            Step functions, or their values.
        """
        state = self._state
        routes = state.routes(X, self.n_jobs, oob)
        return curves_of(state).evaluate(routes, True, times, return_array)

    @lazy_on_dask
    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, times: Any = None, oob: bool = False
    ) -> NDArray:
        """Predict the cumulative hazard at each time: the mean of the leaves' Nelson–Aalen.

        Parameters
        ----------
        return_array : bool, default=False
            Return the values at `unique_times_`, in place of a `StepFunction` for each row.
        times : float or array-like of shape (n_times,), optional
            Return an array of the values at just these times.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_times)
            Step functions, or their values.
        """
        state = self._state
        routes = state.routes(X, self.n_jobs, oob)
        return curves_of(state).evaluate(routes, False, times, return_array)

    @lazy_on_dask
    def predict_median_survival(self, X: Any, *, oob: bool = False) -> Floats:
        """Predict the first time at which the survival function is a half or less.

        Returns
        -------
        ndarray of shape (n_rows,)
            Infinity where the curve stays above a half.
        """
        state = self._state
        return curves_of(state).medians(state.routes(X, self.n_jobs, oob))

    @lazy_on_dask
    def predict_restricted_mean_survival(
        self, X: Any, horizon: float | None = None, *, oob: bool = False
    ) -> Floats:
        """Predict the mean time without an event, up to a horizon: the area under the curve.

        Parameters
        ----------
        horizon : float, optional
            By default, the last training time.

        Returns
        -------
        ndarray of shape (n_rows,)
            Times from 0 to the horizon.
        """
        state = self._state
        return curves_of(state).restricted_means(state.routes(X, self.n_jobs, oob), horizon)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance: how often the earlier event of a pair has the higher risk.

        A pair counts if one row has its event while the other is still at risk. Tied risks count
        half.

        Parameters
        ----------
        y : structured array, data frame or array of shape (n_rows, 2)
            The event and the time, as in `fit`.
        sample_weight : array-like of shape (n_rows,), optional
            A pair counts by the product of its weights.

        Returns
        -------
        float
            1 is perfect, and 0.5 is chance.
        """
        risks, y, sample_weight = gathered(self.predict(X), y, sample_weight)
        weights = read_weights(sample_weight, len(risks))
        score = concordance(read_outcomes(y, len(risks)).exits(None), risks, weights)
        if np.isnan(score):
            raise ValueError("y has no comparable pairs: no row has an event before another ends.")
        return score

    def _read_y(self, y: Any, n_rows: int) -> tuple[Floats, None]:
        return read_outcomes(y, n_rows).signed(), None

    def _criterion(self) -> Criteria:
        return LogRank()

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        return choose_leaf(None, criterion, schema, self._task)

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        return super()._finish(self._finish_refit(fitted, leaf_fitter), leaf_fitter)

    def _finish_refit(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        outcomes = Outcomes.from_signed(leaf_fitter.data.y)
        fitted = replace(fitted, extras=fitted.extras | outcomes._asdict())
        training_outcomes(fitted)  # refuses a warm start on another y
        return fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _with_exits(y: Any, sample_weight: Any) -> tuple[NDArray, Floats]:
    """y in its plainest form, and the `sample_data` that the criterion and the leaf read."""
    y, sample_weight = gathered(y, sample_weight)
    outcomes = read_outcomes(y)
    weights = read_weights(sample_weight, len(outcomes.time))
    if not len(outcomes.event_times(weights)):
        raise ValueError("y has no event to learn from: all samples are censored, or weigh 0.")
    return outcomes.structured(), outcomes.exits(weights)
