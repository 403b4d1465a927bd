"""Random forests and extremely randomised trees."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData
from graftwood.ensemble import Sampler
from graftwood.estimators.base_forest import Forest
from graftwood.estimators.classifier import Classifier
from graftwood.estimators.parameters import parameters
from graftwood.estimators.regressor import Regressor
from graftwood.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor


@parameters
class RandomForestClassifier(Classifier, Forest):
    """A random forest of classification trees with exact splits.

    It takes the parameters of scikit-learn's `RandomForestClassifier`, with the same meanings and
    defaults, and `missing`, `categorical_features`, `category_penalty`, `honest` and
    `honest_fraction`. The manual's page on parameters describes them all.
    """

    max_features: int | float | str | None = "sqrt"
    category_penalty: float = 1.0

    _tree_class = DecisionTreeClassifier

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Out-of-bag class probabilities; NaN for a row that every tree has seen."""
        return self._oob_extra(self._oob_name)

    def _balances_samples(self) -> bool:
        return isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"

    def _class_factors(
        self, weights: NDArray | None, codes: NDArray[np.intp], classes: list[NDArray]
    ) -> NDArray | None:
        return None if self._balances_samples() else super()._class_factors(weights, codes, classes)

    def _sampler(self, weights: NDArray | None, data: TrainingData, seed: int) -> Sampler:
        sampler = super()._sampler(weights, data, seed)
        if not self._balances_samples():
            return sampler
        return replace(sampler, classes=data.y.astype(np.min_scalar_type(data.n_classes)))


@parameters
class RandomForestRegressor(Regressor, Forest):
    """A random forest of regression trees with exact splits.

    It takes the parameters of scikit-learn's `RandomForestRegressor`, with the same meanings and
    defaults, and `missing`, `categorical_features`, `category_penalty`, `honest` and
    `honest_fraction`. The manual's page on parameters describes them all.
    """

    max_features: int | float | str | None = 1.0
    category_penalty: float = 1.0

    _tree_class = DecisionTreeRegressor

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Out-of-bag predictions; NaN for a row that every tree has seen."""
        return self._oob_extra(self._oob_name)


@parameters
class ExtraTreesClassifier(RandomForestClassifier):
    """A `RandomForestClassifier` that draws one random split for each candidate feature.

    By default every tree sees every row.
    """

    bootstrap: bool = False

    _splitter = "random"


@parameters
class ExtraTreesRegressor(RandomForestRegressor):
    """A `RandomForestRegressor` that draws one random split for each candidate feature.

    By default every tree sees every row.
    """

    bootstrap: bool = False

    _splitter = "random"
