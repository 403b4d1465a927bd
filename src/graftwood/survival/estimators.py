"""Survival trees, and the random survival forest of Ishwaran and others (2008)."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metadata_routing import UNUSED

from graftwood.custom import CustomForest, CustomTree, documented, parameters
from graftwood.survival.base import SurvivalModel
from graftwood.survival.concordance import concordance
from graftwood.survival.outcomes import Outcomes


@documented
@parameters
class SurvivalTree(SurvivalModel, CustomTree):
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


@documented
@parameters
class RandomSurvivalForest(SurvivalModel, CustomForest):  # type: ignore[misc]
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

    tree_class = SurvivalTree

    def score_predictions(self, y: Any, predictions: NDArray, sample_weight: Any) -> float:
        return concordance(Outcomes(y["event"], y["time"]).exits(None), predictions, sample_weight)
