"""Score predictions that are already made, with any of scikit-learn's scorers or metrics."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer, r2_score

from graftwood.estimators import checks
from graftwood.estimators.outputs import by_output, labels_of, one_or_all, without_single_output

#: Scores y, predictions as leaves give them, the classes or None, and the weights or None.
Score = Callable[[NDArray, NDArray, list[NDArray] | None, NDArray | None], float]

#: What scikit-learn's metrics call their second argument when it takes probabilities.
PROBABILITY_NAMES = {"y_score", "y_proba", "y_prob"}


def accuracy_or_r2(y: NDArray, predictions: NDArray, classes: Any, weights: Any) -> float:
    """What an estimator's `score` gives."""
    if classes is None:
        return r2_score(y, predictions, sample_weight=weights)
    return np.average((y == predictions.argmax(axis=2)).all(axis=1), weights=weights)


def r2(y: NDArray, predictions: NDArray, classes: Any, weights: Any) -> float:
    """For classes, the R² of their probabilities, which is the Brier skill score."""
    if classes is None:
        return r2_score(y, predictions, sample_weight=weights)
    is_class = y[:, :, None] == np.arange(predictions.shape[2])
    pair = (each.reshape(len(y), -1) for each in (is_class, predictions))
    return r2_score(*pair, sample_weight=weights, multioutput="variance_weighted")


def resolve_score(name: str, metric: Any, is_classifier: bool, alternatives: str) -> Score:
    """The score that the parameter `name` asks for: a scorer, its name, or a metric function."""
    if isinstance(metric, str) and metric in get_scorer_names():
        scorer = get_scorer(metric)
    elif not callable(metric):
        names = ", ".join(map(repr, get_scorer_names()))
        checks.refuse(
            name, metric, f"{alternatives}, a metric function, a scorer, or one of {names}"
        )
    elif hasattr(metric, "get_metadata_routing"):  # from make_scorer or get_scorer
        scorer = metric
    elif is_classifier and PROBABILITY_NAMES & set(_argument_names(metric)):
        scorer = make_scorer(metric, response_method="predict_proba")
    else:
        scorer = lambda model, X, y, **weights: metric(y, model.predict(X), **weights)  # noqa: E731

    def score(y: NDArray, predictions: NDArray, classes: Any, weights: NDArray | None) -> float:
        if classes is None:
            arguments = _Regressor(), predictions, without_single_output(y)
        else:
            arguments = _Classifier(classes), predictions, labels_of(y.astype(np.intp), classes)
        try:
            return scorer(*arguments, **({} if weights is None else {"sample_weight": weights}))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
        return scorer(*arguments)  # it takes no weights

    return score


def score_rows(
    score: Score, y: NDArray, predictions: NDArray, classes: Any, weights: NDArray | None
) -> float:
    """Score the rows that have both a prediction and weight; NaN if there are none."""
    is_scored = ~np.isnan(predictions.reshape(len(y), -1)).all(axis=1)
    if weights is not None:
        is_scored &= weights > 0
    if not is_scored.any():
        return np.nan
    if weights is not None:
        weights = weights[is_scored] / weights[is_scored].max()
        weights = None if weights.min() == 1 else weights
    return float(score(y[is_scored], predictions[is_scored], classes, weights))


def _argument_names(function: Callable) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # a compiled function
        return []


# A scorer asks a model for its predictions on X. These are given the predictions as X.


class _Regressor(RegressorMixin, BaseEstimator):
    def predict(self, X: NDArray) -> NDArray:
        return without_single_output(X)


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes: list[NDArray]) -> None:
        self.classes, self.classes_ = classes, one_or_all(classes)

    def predict(self, X: NDArray) -> NDArray:
        return labels_of(X.argmax(axis=2), self.classes)

    def predict_proba(self, X: NDArray) -> NDArray | list[NDArray]:
        return by_output(X, self.classes)
