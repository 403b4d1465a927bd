"""Single decision trees."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.utils.metadata_routing import UNUSED

from graftwood.ensemble import FittedTree, Trainer
from graftwood.estimators.class_weights import class_factors
from graftwood.estimators.classifier import Classifier
from graftwood.estimators.docstrings import documented
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.parameters import MaxFeatures, SplitterOption, parameters
from graftwood.estimators.regressor import Regressor
from graftwood.estimators.tree_pruning import TreePruning
from graftwood.parallel import count_threads
from graftwood.tree import Tree
from graftwood.tree.paths import decision_paths, end_nodes


@parameters
class SingleTree(TreePruning):
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    @property
    def tree_(self) -> Tree:
        """The fitted tree's read-only arrays."""
        state = self._state
        tree = state.ensemble.trees[0]
        if state.classes is not None and len(state.classes) > 1:  # which the tree cannot know
            vars(tree)["n_classes"] = np.array([len(labels) for labels in state.classes])
        return tree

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
        groups: Any = None,
        sample_data: Any = None,
    ) -> Self:
        return super().fit(X, y, sample_weight, groups=groups, sample_data=sample_data)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Find the leaf that each row reaches.

        Returns
        -------
        ndarray of shape (n_rows,)
            Node numbers, which index the arrays of `tree_`.
        """
        return end_nodes(self._state.routes(X, self.n_jobs))[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """Find the nodes that each row visits.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            It has a 1 for each visit.
        """
        return decision_paths(self._state.routes(X, self.n_jobs))[0]

    def _grow(self, trainer: Trainer, seed: int, earlier: Fitted | None) -> list[FittedTree]:
        return [trainer.train(seed, count_threads(self.n_jobs))]


@documented
@parameters
class DecisionTreeClassifier(Classifier, SingleTree):
    """A classification tree with exact splits.

    It takes the parameters of scikit-learn's class of this name, with the same meanings. X may
    hold text, categories, dates and missing values.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from graftwood import DecisionTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, y)
    >>> tree.get_n_leaves()
    3
    >>> tree.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> NDArray:
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> NDArray | list[NDArray]:
        return super().predict_proba(X)

    def _class_factors(
        self, weights: NDArray | None, codes: NDArray[np.intp], classes: list[NDArray]
    ) -> NDArray | None:
        # As in scikit-learn, a tree balances the classes' counts, and a forest their weights.
        counts = None if weights is None else np.sign(weights)
        return class_factors(self.class_weight, ("balanced",), counts, codes, classes)


@documented
@parameters
class DecisionTreeRegressor(Regressor, SingleTree):
    """A regression tree with exact splits.

    It takes the parameters of scikit-learn's class of this name, with the same meanings. X may
    hold text, categories, dates and missing values.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from graftwood import DecisionTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> tree = DecisionTreeRegressor(max_depth=2, random_state=0).fit(X, y)
    >>> tree.predict(X[:2]).round()
    array([226.,  96.])
    """

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        return super().predict(X)


@documented
@parameters
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that draws one random split for each candidate feature.

    It is meant for ensembles, such as `ExtraTreesClassifier` or scikit-learn's bagging.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from graftwood import ExtraTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> ExtraTreeClassifier(random_state=0).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    splitter: SplitterOption = "random"
    max_features: MaxFeatures = "sqrt"


@documented
@parameters
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that draws one random split for each candidate feature.

    It is meant for ensembles, such as `ExtraTreesRegressor` or scikit-learn's bagging.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from graftwood import ExtraTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ExtraTreeRegressor(random_state=0).fit(X, y).predict(X[:2])
    array([151.,  75.])
    """

    splitter: SplitterOption = "random"
    max_features: MaxFeatures = 1.0
