"""What survival trees and forests share."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from graftwood.custom import CustomModel, checks, gathered, lazy_on_dask, parameters, read_weights
from graftwood.survival import predictions
from graftwood.survival.concordance import concordance
from graftwood.survival.criterion import LogRank
from graftwood.survival.outcomes import Outcomes, read_outcomes

Floats = NDArray[np.float64]


@parameters
class SurvivalModel(CustomModel):
    min_samples_split: int | float = 6
    min_samples_leaf: int | float = 3
    low_memory: bool = False

    monotonic_cst: ClassVar[None] = None  # type: ignore[misc]

    @property
    def unique_times_(self) -> Floats:
        """The distinct training times, censored or not, at which curves are given by default."""
        return predictions.unique_times(self.snapshot())

    @property
    def is_event_time_(self) -> NDArray[np.bool_]:
        """Which of `unique_times_` have an event."""
        fit = self.snapshot()
        return np.isin(predictions.unique_times(fit), predictions.event_times(fit))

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
        return super().fit(X, y, sample_weight, groups=groups, sample_data=exits)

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

    def predict(self, X: Any, *, oob: bool = False) -> Floats:  # type: ignore[override]
        """Predict risk: the sum of the cumulative hazard over the training rows' event times.

        Returns
        -------
        ndarray of shape (n_rows,)
            Higher means an earlier event.
        """
        return CustomModel.predict(self, X, oob=oob)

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
        fit = self.snapshot()
        return predictions.curves(fit, X, True, times, return_array, oob=oob, n_jobs=self.n_jobs)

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
        fit = self.snapshot()
        return predictions.curves(fit, X, False, times, return_array, oob=oob, n_jobs=self.n_jobs)

    @lazy_on_dask
    def predict_median_survival(self, X: Any, *, oob: bool = False) -> Floats:
        """Predict the first time at which the survival function is a half or less.

        Returns
        -------
        ndarray of shape (n_rows,)
            Infinity where the curve stays above a half.
        """
        return predictions.medians(self.snapshot(), X, oob=oob, n_jobs=self.n_jobs)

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
        fit = self.snapshot()
        return predictions.restricted_means(fit, X, horizon, oob=oob, n_jobs=self.n_jobs)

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

    def tree_parameters(self, n_features: int) -> dict[str, Any]:
        advice = " (in a survival model, choose it with GridSearchCV)"
        checks.number("ccp_alpha", self.ccp_alpha, 0, alternatives=advice)
        return {"criterion": LogRank()}

    def encode_y(self, y: Any) -> Floats:
        return read_outcomes(y).signed()

    def decode_y(self, y: Floats) -> NDArray[np.void]:
        return Outcomes.from_signed(y).structured()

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
