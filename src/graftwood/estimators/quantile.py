"""Trees and forests that predict the distribution of the response."""

from dataclasses import replace
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import Criteria
from graftwood.ensemble import LeafFitter, intervals
from graftwood.ensemble.quantiles import Responses
from graftwood.ensemble.sampling import checksum
from graftwood.ensemble.weights import training_neighbours
from graftwood.estimators import checks
from graftwood.estimators.docstrings import documented
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.outputs import without_single_output
from graftwood.estimators.parameters import parameters
from graftwood.estimators.random_forests import RandomForestRegressor
from graftwood.estimators.regressor import Regressor
from graftwood.estimators.trees import DecisionTreeRegressor
from graftwood.leaves import Distribution, LeafModel
from graftwood.partitions import lazy_on_dask
from graftwood.tables import Schema
from graftwood.tree import Routes

CALIBRATION_EXTRAS = [f"oob_{name}" for name in intervals.Calibration._fields]

# Made on first use, and kept outside the model so that they are never saved with it.
_responses: WeakKeyDictionary[Fitted, Responses] = WeakKeyDictionary()


@parameters
class QuantileRegressor(Regressor):
    # These act on leaf values, which quantiles do not use.
    leaf: ClassVar[None] = None  # type: ignore[misc]
    monotonic_cst: ClassVar[None] = None  # type: ignore[misc]

    @lazy_on_dask
    def predict(
        self, X: Any, quantiles: Any = 0.5, *, oob: bool = False, return_std: bool = False
    ) -> NDArray[np.float64]:
        """Invert the distribution that `predict_weights` puts on the training responses.

        Parameters
        ----------
        quantiles : float or list of float, default=0.5
            Levels from 0 to 1. Each gives the least response whose cumulative weight reaches it.
        return_std : bool, default=False
            Quantiles have no standard errors, so True is refused with advice.

        Returns
        -------
        array of shape (n_rows,), or (n_rows, n_quantiles) for a list
            With several outputs, they are the second axis.
        """
        if return_std:
            raise ValueError(
                "Quantiles have no standard errors. Use predict_interval for the spread of y, or "
                "RandomForestRegressor(honest='tree') for the error of its mean."
            )
        levels = np.asarray(quantiles)
        is_valid = levels.dtype.kind in "iuf" and ((levels >= 0) & (levels <= 1)).all()
        if not is_valid or levels.ndim > 1 or levels.size == 0:
            checks.refuse("quantiles", quantiles, "a number from 0 to 1, or a list of them")
        values = self._quantiles(self._state, X, levels.astype(np.float64).ravel(), oob)
        return without_single_output(values if levels.ndim else values[:, :, 0])

    @lazy_on_dask
    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, calibrate: bool = True, oob: bool = False
    ) -> NDArray[np.float64]:
        """An interval for each row's response, within the range of the training responses.

        Parameters
        ----------
        coverage : float, default=0.9
            The share of new rows whose response should be in their interval, ends included.
        calibrate : bool, default=True
            Scale the intervals so that they reached this coverage out of bag. If False, return
            the quantiles (1 ± coverage) / 2, whose coverage may be far from it.

        Returns
        -------
        array of shape (n_rows, 2), or (n_rows, n_outputs, 2)
            The lower and upper ends.
        """
        coverage = checks.number("coverage", coverage, 0, 1, "()")
        if not checks.flag("calibrate", calibrate):
            return self.predict(X, [(1 - coverage) / 2, (1 + coverage) / 2], oob=oob)
        state = self._state
        extras = state.extras
        if CALIBRATION_EXTRAS[0] not in extras:
            raise ValueError(
                "The calibration was for the trees as they were fitted, before any were taken out "
                "or pruned. Fit again, or pass calibrate=False."
            )
        calibration = intervals.Calibration(*(extras[name] for name in CALIBRATION_EXTRAS))
        quantiles = self._quantiles(state, X, intervals.LEVELS, oob)
        return without_single_output(calibration.intervals(quantiles, coverage, oob))

    def _quantiles(self, state: Fitted, X: Any, levels: NDArray, oob: bool) -> NDArray[np.float64]:
        return _quantiles(state, state.routes(X, self.n_jobs, oob), levels)

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        return Distribution()

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        return super()._finish(self._finish_refit(fitted, leaf_fitter), leaf_fitter)

    def _finish_refit(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        fitted = replace(fitted, extras=fitted.extras | {"y": leaf_fitter.data.y.copy()})
        responses = _ranked_responses(fitted)
        calibration = intervals.calibrate(fitted.ensemble, leaf_fitter, responses, self.n_jobs)
        extras = dict(zip(CALIBRATION_EXTRAS, calibration, strict=True))
        return replace(fitted, extras=fitted.extras | extras)


@documented
@parameters
class QuantileTreeRegressor(QuantileRegressor, DecisionTreeRegressor):
    """A regression tree that predicts quantiles, and intervals calibrated by cross-validation.

    Its leaves are large by default, so that each has a distribution to speak of.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from graftwood import QuantileTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> tree = QuantileTreeRegressor(random_state=0).fit(X, y)
    >>> tree.predict(X[:5], quantiles=[0.25, 0.5, 0.75]).shape
    (5, 3)
    """

    min_samples_leaf: int | float = 20


@documented
@parameters
class QuantileForestRegressor(QuantileRegressor, RandomForestRegressor):
    """A quantile regression forest, with intervals that are calibrated out of bag.

    Fit once, and choose the quantiles when you predict. `oob_prediction_` holds medians.

    References
    ----------
    Meinshausen (2006), Quantile regression forests, Journal of Machine Learning Research 7.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from graftwood import QuantileForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = QuantileForestRegressor(random_state=0).fit(X[:300], y[:300])
    >>> lower, upper = forest.predict_interval(X[300:], coverage=0.9).T
    >>> float(((lower <= y[300:]) & (y[300:] <= upper)).mean().round(1))
    0.9
    """

    min_samples_leaf: int | float = 3

    _tree_class = QuantileTreeRegressor

    def _use_of_unseen_rows(self) -> str:
        return "intervals that are calibrated out of bag"

    def _point_predictions(self, state: Fitted, routes: Routes) -> NDArray[np.float64]:
        return _quantiles(state, routes, np.array([0.5]))[..., 0]


def _quantiles(state: Fitted, routes: Routes, levels: NDArray[np.float64]) -> NDArray[np.float64]:
    if state not in _responses:
        _responses[state] = _ranked_responses(state)
    neighbours = training_neighbours(state.ensemble, routes.n_threads)
    return _responses[state].quantiles(neighbours, routes, levels)


def _ranked_responses(fitted: Fitted) -> Responses:
    y = fitted.extras["y"]
    if {sampler.table for sampler in fitted.ensemble.samplers} != {(len(y), checksum(y))}:
        raise ValueError(
            "All the trees of a quantile forest must be fitted on the same y. `refit_leaves` "
            "fills them all from one table."
        )
    return Responses(y)
