"""Survival trees, and the random survival forest of Ishwaran and others (2008)."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metadata_routing import UNUSED

from graftwood.estimators import checks
from graftwood.estimators.base_forest import Forest
from graftwood.estimators.docstrings import documented
from graftwood.estimators.parameters import parameters
from graftwood.estimators.scoring import Score
from graftwood.estimators.trees import SingleTree
from graftwood.survival.base import SurvivalModel
from graftwood.survival.concordance import concordance
from graftwood.survival.outcomes import Outcomes


@documented
@parameters
class SurvivalTree(SurvivalModel, SingleTree):
    """A tree for censored times to an event, with exact log-rank splits.

    It takes the parameters of scikit-survival's class of this name, with the same meanings. X may
    hold text, categories, dates and missing values.

    Parameters
    ----------
    min_impurity_decrease : float
        The least log-rank statistic, divided by the table's weight, for which a node is split.
    ccp_alpha : float
        Prune the subtrees whose splits have at most this mean statistic, in the same unit.
    low_memory : bool
        Accepted for scikit-survival's sake. The model is always small, and always gives curves.

    Attributes
    ----------
    unique_times_, is_event_time_ : ndarray of shape (n_times,)

    Examples
    --------
    >>> from graftwood import SurvivalTree
    >>> X = [[0], [0], [0], [1], [1], [1]]
    >>> y = [(True, 1), (True, 2), (True, 3), (True, 4), (False, 5), (False, 6)]
    >>> tree = SurvivalTree().fit(X, y)
    >>> tree.predict_survival_function([[0], [1]], times=[2, 4]).round(2)
    array([[0.33, 0.  ],
           [1.  , 0.67]])
    """

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    # scikit-survival's trees take `check_input`, and before `return_array`.

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        groups: Any = None,
    ) -> Self:
        return super().fit(X, y, sample_weight, groups=groups)

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:  # type: ignore[override]
        return super().predict(X)

    def predict_survival_function(  # type: ignore[override]
        self, X: Any, check_input: bool = True, return_array: bool = False, *, times: Any = None
    ) -> NDArray:
        return super().predict_survival_function(X, return_array, times=times)

    def predict_cumulative_hazard_function(  # type: ignore[override]
        self, X: Any, check_input: bool = True, return_array: bool = False, *, times: Any = None
    ) -> NDArray:
        return super().predict_cumulative_hazard_function(X, return_array, times=times)

    def _ccp_alpha(self) -> float:
        advice = " (in a survival tree, choose it with GridSearchCV)"
        return checks.number("ccp_alpha", self.ccp_alpha, 0, alternatives=advice)


@documented
@parameters
class RandomSurvivalForest(SurvivalModel, Forest):
    """A random forest for censored times to an event, with exact log-rank splits.

    It takes the parameters of scikit-survival's class of this name, with the same meanings. X may
    hold text, categories, dates and missing values.

    Parameters
    ----------
    min_impurity_decrease : float
        The least log-rank statistic, divided by the sample's weight, for which a node is split.
    ccp_alpha : float
        Prune the subtrees whose splits have at most this mean statistic, in the same unit.
    oob_score : bool or callable
        Score each training row by the trees that did not see it. True uses Harrell's concordance.
        A function is called as `metric(y, risk)`, where y has the fields "event" and "time".
    low_memory : bool
        Accepted for scikit-survival's sake. The model is always small, and always gives curves.

    Attributes
    ----------
    unique_times_, is_event_time_ : ndarray of shape (n_times,)

    References
    ----------
    Ishwaran, Kogalur, Blackstone and Lauer (2008), Random survival forests, Annals of Applied
    Statistics 2.

    Examples
    --------
    >>> import numpy as np
    >>> from graftwood import RandomSurvivalForest
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 3))
    >>> failure, last_seen = rng.exponential(np.exp(-2 * X[:, 0])), rng.exponential(3, 1000)
    >>> y = {"event": failure <= last_seen, "time": np.minimum(failure, last_seen)}
    >>> forest = RandomSurvivalForest(oob_score=True, random_state=0).fit(X, y)
    >>> round(forest.oob_score_, 1)
    0.8
    >>> forest.predict_survival_function(X[:5], times=[0.5, 1, 2]).shape
    (5, 3)
    """

    max_features: int | float | Literal["sqrt", "log2"] | None = "sqrt"

    _tree_class = SurvivalTree
    _oob_name = "oob_prediction_"

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Out-of-bag risks; NaN for a row that every tree has seen."""
        return self._oob_extra(self._oob_name)

    def _oob_result(self, predictions: NDArray) -> NDArray:
        return predictions[:, 0]

    def _oob_metric(self) -> Score | None:
        if isinstance(self.oob_score, bool | np.bool_):
            return _concordance if self.oob_score else None
        return _users_score("oob_score", self.oob_score, "True, False")

    def _importance_score(self, metric: Any) -> Score:
        return _concordance if metric is None else _users_score("metric", metric, "None")


def _concordance(y: NDArray, risks: NDArray, classes: Any, weights: NDArray | None) -> float:
    return concordance(Outcomes.from_signed(y).exits(None), risks[:, 0], weights)


def _users_score(name: str, metric: Any, alternatives: str) -> Score:
    if not callable(metric) or hasattr(metric, "get_metadata_routing"):
        checks.refuse(name, metric, f"{alternatives}, or a function metric(y, risk)")
    return lambda y, risks, *_: metric(Outcomes.from_signed(y).structured(), risks[:, 0])
