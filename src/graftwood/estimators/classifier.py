"""What classification trees and forests share."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from graftwood.criteria import Criteria
from graftwood.estimators.base import Model
from graftwood.estimators.fitted import Fitted, fitted_attribute
from graftwood.estimators.outputs import by_output, labels_of, one_or_all
from graftwood.estimators.parameters import parameters
from graftwood.leaves import ClassShares, Leaf, LeafModel, choose_leaf
from graftwood.partitions import gathered, is_collection, lazy_on_dask
from graftwood.tables import Schema, read_labels, read_weights
from graftwood.tree import Routes


@parameters
class Classifier(ClassifierMixin, Model):
    criterion: Any = "gini"
    class_weight: dict | list[dict] | Literal["balanced", "balanced_subsample"] | None = None
    leaf: Leaf | None = None

    _task = "classification"
    _oob_name = "oob_decision_function_"

    @fitted_attribute
    def classes_(self) -> NDArray | list[NDArray]:
        """The sorted labels; with several outputs, a list of them."""
        return one_or_all(self._state.classes)

    @fitted_attribute
    def n_classes_(self) -> int | list[int]:
        """The number of classes; with several outputs, a list of them."""
        return one_or_all([len(labels) for labels in self._state.classes or ()])

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray:
        """The likeliest class of each row.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The labels.
        """
        state = self._state
        return likeliest(state, state.routes(X, self.n_jobs))

    @lazy_on_dask
    def predict_proba(self, X: Any) -> NDArray | list[NDArray]:
        """The probability of each class.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. With several outputs, a list of arrays.
        """
        state = self._state
        return by_output(state.leaf.predict(state.routes(X, self.n_jobs)), state.classes)

    def predict_log_proba(self, X: Any) -> NDArray | list[NDArray]:
        """The logarithm of `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With several outputs, a list of arrays.
        """
        return logarithm(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the share of rows whose label is predicted right.

        Returns
        -------
        float
            At most 1, and higher is better.
        """
        if not is_collection(X):
            return super().score(X, y, sample_weight)
        y, predictions, sample_weight = gathered(y, self.predict(X), sample_weight)
        return accuracy_score(y, predictions, sample_weight=sample_weight)

    def _read_y(self, y: Any, n_rows: int) -> tuple[NDArray[np.float64], list[NDArray]]:
        return read_labels(y, n_rows)

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        return choose_leaf(self.leaf, criterion, schema, self._task)

    def _weigh(self, weights: NDArray | None, y: NDArray, classes: Any) -> NDArray | None:
        if self.class_weight is None:
            return weights
        factors = self._class_factors(weights, y.T.astype(np.intp), classes)
        if factors is None:
            return weights
        try:
            return read_weights(factors if weights is None else factors * weights, len(y))
        except ValueError as error:
            raise ValueError(f"After class_weight is applied: {error}") from None

    @abstractmethod
    def _class_factors(
        self, weights: NDArray | None, codes: NDArray[np.intp], classes: list[NDArray]
    ) -> NDArray | None:
        """Each row's factor from `class_weight`. `codes` has a row for each output."""

    def _oob_result(self, predictions: NDArray) -> NDArray:
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions.transpose(0, 2, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def likeliest(state: Fitted, routes: Routes) -> NDArray:
    if isinstance(state.leaf, ClassShares):  # which needs no array of all the probabilities
        return labels_of(routes.likeliest(), state.classes)
    return labels_of(state.leaf.predict(routes).argmax(axis=2), state.classes)


def logarithm(shares: NDArray | list[NDArray]) -> NDArray | list[NDArray]:
    with np.errstate(divide="ignore"):
        return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)
