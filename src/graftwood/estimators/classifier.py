"""What classification trees and forests share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight

from graftwood.criteria import Criteria
from graftwood.ensemble.sampling import balancing_weights
from graftwood.estimators import checks
from graftwood.estimators.base import Model
from graftwood.estimators.fitted import fitted_attribute
from graftwood.estimators.parameters import parameters
from graftwood.leaves import ClassShares, LeafModel
from graftwood.tables import Schema, read_labels, read_weights


@parameters
class Classifier(ClassifierMixin, Model):
    criterion: Any = "gini"
    class_weight: Any = None

    _task = "classification"
    _oob_name = "oob_decision_function_"

    @fitted_attribute
    def classes_(self) -> NDArray | list[NDArray]:
        """The sorted labels; with several outputs, a list of them."""
        return _one_or_all(self._state.classes)

    @fitted_attribute
    def n_classes_(self) -> int | list[int]:
        """The number of classes; with several outputs, a list of them."""
        return _one_or_all([len(labels) for labels in self._state.classes or ()])

    def predict(self, X: Any) -> NDArray:
        """The likeliest class of each row, of shape (n_rows,) or (n_rows, n_outputs)."""
        state = self._state
        return _labels(state.leaf.predict(self._routes(X)).argmax(axis=2), state.classes)

    def predict_proba(self, X: Any) -> NDArray | list[NDArray]:
        """Probabilities of shape (n_rows, n_classes); with several outputs, a list of them."""
        return self._by_output(self._state.leaf.predict(self._routes(X)))

    def predict_log_proba(self, X: Any) -> NDArray | list[NDArray]:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return self._by_output(np.log(self._state.leaf.predict(self._routes(X))))

    def _by_output(self, shares: NDArray) -> NDArray | list[NDArray]:
        if shares.shape[1] == 1:
            return shares[:, 0]
        return [shares[:, k, : len(labels)] for k, labels in enumerate(self._state.classes or ())]

    def _read_y(self, y: Any, n_rows: int) -> tuple[NDArray[np.float64], list[NDArray]]:
        return read_labels(y, n_rows)

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        return ClassShares()

    def _weigh(self, weights: NDArray | None, y: NDArray, classes: Any) -> NDArray | None:
        if self.class_weight is None:
            return super()._weigh(weights, y, classes)
        factors = self._class_factors(weights, y.T.astype(np.intp), classes)
        if factors is None:
            return super()._weigh(weights, y, classes)
        try:
            return read_weights(factors if weights is None else factors * weights, len(y))
        except ValueError as error:
            raise ValueError(f"After class_weight is applied: {error}") from None

    def _class_factors(
        self, weights: NDArray | None, codes: NDArray[np.intp], classes: list[NDArray]
    ) -> NDArray | None:
        """Each row's factor from `class_weight`. `codes` has a row for each output."""
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return np.prod([balancing_weights(column, weights) for column in codes], axis=0)
        tables = self.class_weight if isinstance(self.class_weight, list) else [self.class_weight]
        if len(tables) != len(classes) or not all(isinstance(table, dict) for table in tables):
            checks.refuse(
                "class_weight", self.class_weight, "'balanced', or a dict for each output"
            )
        outputs = zip(tables, classes, codes, strict=True)
        return np.prod(
            [compute_sample_weight(table, labels)[column] for table, labels, column in outputs], 0
        )

    def _oob_result(self, predictions: NDArray) -> NDArray:
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions.transpose(0, 2, 1)

    def _oob_score(self, metric: Any, y: NDArray, predictions: NDArray, classes: Any) -> float:
        truth, guess = y.astype(np.intp), predictions.argmax(axis=2)
        if metric is None:
            return (truth == guess).all(axis=1).mean()
        return metric(_labels(truth, classes), _labels(guess, classes))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _one_or_all(per_output: Any) -> Any:
    return per_output[0] if len(per_output) == 1 else per_output


def _labels(codes: NDArray[np.intp], classes: Any) -> NDArray:
    if len(classes) == 1:
        return classes[0].take(codes[:, 0])
    alike = len({labels.dtype.kind for labels in classes}) == 1
    columns = [labels.take(column) for labels, column in zip(classes, codes.T, strict=True)]
    return np.stack(columns, axis=1, dtype=None if alike else object)
