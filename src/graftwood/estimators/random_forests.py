"""Random forests and extremely randomised trees."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData
from graftwood.ensemble import Sampler
from graftwood.estimators import checks
from graftwood.estimators.base_forest import Forest
from graftwood.estimators.class_weights import class_factors
from graftwood.estimators.classifier import Classifier, likeliest, logarithm
from graftwood.estimators.docstrings import documented
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.outputs import by_output
from graftwood.estimators.parameters import MaxFeatures, SplitterOption, parameters
from graftwood.estimators.regressor import Regressor
from graftwood.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from graftwood.partitions import lazy_on_dask


@documented
@parameters
class RandomForestClassifier(Classifier, Forest):
    """A random forest of classification trees with exact splits.

    Each tree is grown on a sample of the rows, and the forest averages their probabilities. It
    takes the parameters of scikit-learn's class of this name, with the same meanings. X may hold
    text, categories, dates and missing values.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from graftwood import RandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> forest = RandomForestClassifier(oob_score="roc_auc", random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.98
    True
    >>> forest.predict_proba(X[:3]).shape
    (3, 2)
    """

    max_features: MaxFeatures = "sqrt"

    _tree_class = DecisionTreeClassifier
    _takes_partitions = True

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Out-of-bag class probabilities; NaN for a row that every tree has seen."""
        return self._oob_extra(self._oob_name)

    @lazy_on_dask
    def predict(self, X: Any, *, oob: bool = False) -> NDArray:
        """The class with the highest mean probability over the trees.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The labels.
        """
        state = self._state
        routes = state.routes(X, self.n_jobs, oob)
        if oob and (n_unseen := np.count_nonzero(routes.n_voters() == 0)):
            raise ValueError(
                f"{n_unseen} rows are in every tree's sample, so they have no out-of-bag class. "
                "Grow more trees, or use predict_proba, which gives them NaN."
            )
        return likeliest(state, routes)

    @lazy_on_dask
    def predict_proba(self, X: Any, *, oob: bool = False, return_std: bool = False) -> Any:
        """The probability of each class, averaged over the trees.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. With several outputs, a list of arrays.
        std : ndarray of shape (n_rows, n_classes)
            Their standard errors, only if `return_std` is True.
        """
        state = self._state
        routes = state.routes(X, self.n_jobs, oob)
        if not checks.flag("return_std", return_std):
            return by_output(state.leaf.predict(routes), state.classes)
        shape = routes.X.shape[0], state.n_outputs, -1
        pair = state.predict_with_std(routes)
        return tuple(by_output(each.reshape(shape), state.classes) for each in pair)

    def predict_log_proba(self, X: Any, *, oob: bool = False) -> NDArray | list[NDArray]:
        return logarithm(self.predict_proba(X, **({"oob": oob} if oob else {})))

    def _balances_samples(self) -> bool:
        return isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"

    def _class_factors(
        self, weights: NDArray | None, codes: NDArray[np.intp], classes: list[NDArray]
    ) -> NDArray | None:
        if self._balances_samples():
            return None
        presets = "balanced", "balanced_subsample"
        return class_factors(self.class_weight, presets, weights, codes, classes)

    def _sampler(
        self, rows: Sampler, data: TrainingData, seed: int, earlier: Fitted | None
    ) -> Sampler:
        sampler = super()._sampler(rows, data, seed, earlier)
        if not self._balances_samples():
            return sampler
        return replace(sampler, classes=data.y.astype(np.min_scalar_type(data.n_classes)))


@documented
@parameters
class RandomForestRegressor(Regressor, Forest):
    """A random forest of regression trees with exact splits.

    Each tree is grown on a sample of the rows, and the forest averages their predictions. It takes
    the parameters of scikit-learn's class of this name, with the same meanings. X may hold text,
    categories, dates and missing values.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from graftwood import RandomForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> round(forest.oob_score_, 1)
    0.4

    An honest forest gives standard errors too.

    >>> forest = RandomForestRegressor(1000, honest="tree", bootstrap=False, max_samples=0.5)
    >>> predictions, errors = forest.fit(X, y).predict(X[:3], return_std=True)
    """

    max_features: MaxFeatures = 1.0

    _tree_class = DecisionTreeRegressor
    _takes_partitions = True

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Out-of-bag predictions; NaN for a row that every tree has seen."""
        return self._oob_extra(self._oob_name)

    @lazy_on_dask
    def predict(self, X: Any, *, oob: bool = False, return_std: bool = False) -> Any:
        """Predict each row, from the leaves that it reaches in all the trees.

        Returns
        -------
        predictions : ndarray of shape (n_rows,) or (n_rows, n_outputs)
            By default, the mean of the trees' predictions.
        std : ndarray of the same shape
            Their standard errors, only if `return_std` is True.
        """
        return self._state.predict_numbers(X, self.n_jobs, oob, return_std)


@documented
@parameters
class ExtraTreesClassifier(RandomForestClassifier):
    """A forest of classification trees that draw one random split for each candidate feature.

    By default every tree sees every row. It is otherwise a `RandomForestClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from graftwood import ExtraTreesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> ExtraTreesClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    splitter: SplitterOption = "random"
    bootstrap: bool = False

    _tree_class = ExtraTreeClassifier
    _takes_partitions = True


@documented
@parameters
class ExtraTreesRegressor(RandomForestRegressor):
    """A forest of regression trees that draw one random split for each candidate feature.

    By default every tree sees every row. It is otherwise a `RandomForestRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from graftwood import ExtraTreesRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ExtraTreesRegressor(random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.4
    True
    """

    splitter: SplitterOption = "random"
    bootstrap: bool = False

    _tree_class = ExtraTreeRegressor
    _takes_partitions = True
