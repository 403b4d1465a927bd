"""Single decision trees."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.utils import Bunch

from graftwood.criteria import TrainingData
from graftwood.ensemble import Ensemble, Sampler, Trainer
from graftwood.estimators import checks
from graftwood.estimators.base import Model
from graftwood.estimators.classifier import Classifier
from graftwood.estimators.parameters import parameters
from graftwood.estimators.regressor import Regressor
from graftwood.growth import pruning_path
from graftwood.parallel import count_threads
from graftwood.tables import Schema
from graftwood.tree import Tree


@parameters
class SingleTree(Model):
    splitter: str = "best"

    @property
    def tree_(self) -> Tree:
        """The fitted tree's read-only arrays."""
        return self._state.ensemble.trees[0]

    @property
    def max_features_(self) -> int:
        """How many features are drawn at each node."""
        return self._state.max_features

    # scikit-learn's trees take `check_input`. Ours accept it, and check their input all the same.

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        sample_data: Any = None,
    ) -> Self:
        return super().fit(X, y, sample_weight, sample_data=sample_data)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The node number of the leaf that each row reaches."""
        return self._nodes(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """A matrix of shape (n_rows, n_nodes), with a 1 for each node that a row visits."""
        return self._paths(X)[0]

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_data: Any = None
    ) -> Bunch:
        """Grow an unpruned copy, and find the values of `ccp_alpha` at which it would shrink.

        Returns
        -------
        Bunch
            `ccp_alphas` in rising order, and `impurities`: the leaves' total at each of them.
        """
        full = clone(self).set_params(ccp_alpha=0.0)
        alphas, impurities = pruning_path(
            full.fit(X, y, sample_weight, sample_data=sample_data).tree_
        )
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _has_random_splits(self) -> bool:
        return checks.option("splitter", self.splitter, ("best", "random")) == "random"

    def _sampler(self, weights: NDArray | None, data: TrainingData, seed: int) -> Sampler:
        return Sampler(len(data.y), weights)

    def _grow(self, trainer: Trainer, seed: int, schema: Schema, classes: Any) -> Ensemble:
        return Ensemble([trainer.train(seed, count_threads(self.n_jobs))])


@parameters
class DecisionTreeClassifier(Classifier, SingleTree):
    """A classification tree with exact splits.

    It takes the parameters of scikit-learn's `DecisionTreeClassifier`, with the same meanings and
    defaults, and `missing`, `categorical_features`, `category_penalty` and `n_jobs`. `criterion`
    may also be a `graftwood.criteria.Criteria`. The manual's page on parameters describes them all.
    """

    def predict(self, X: Any, check_input: bool = True) -> NDArray:
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> NDArray | list[NDArray]:
        return super().predict_proba(X)

    def _class_factors(
        self, weights: NDArray | None, codes: NDArray[np.intp], classes: list[NDArray]
    ) -> NDArray | None:
        # As in scikit-learn, a tree balances the classes' counts, and a forest their weights.
        return super()._class_factors(None, codes, classes)


@parameters
class DecisionTreeRegressor(Regressor, SingleTree):
    """A regression tree with exact splits.

    It takes the parameters of scikit-learn's `DecisionTreeRegressor`, with the same meanings and
    defaults, and `missing`, `categorical_features`, `category_penalty` and `n_jobs`. `criterion`
    may also be a `graftwood.criteria.Criteria`. The manual's page on parameters describes them all.
    """

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        return super().predict(X)
