"""The part of a graph that does the work of scikit-learn's `CalibratedClassifierCV`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graftwood.io.onnx.columns import take_column
from graftwood.io.onnx.graph import Graph

#: scikit-learn keeps probabilities this far from 0 and 1, so that their logarithms are finite.
MARGIN = np.finfo(np.float64).eps

ONE = np.array(1.0)


def add_calibration(graph: Graph, model: Any, sources: Sequence[str]) -> str:
    """Add `model.predict_proba`, from the float64 probabilities of each fold's classifier."""
    folds = []
    for fold, source in zip(model.calibrated_classifiers_, sources, strict=True):
        if len(fold.estimator.classes_) != len(model.classes_):
            raise ValueError(
                "A fold of the calibration lacks one of the classes, so it cannot be exported. "
                "Use folds that each have every class."
            )
        if fold.method == "temperature":
            logs = graph.add("Log", graph.add("Max", source, np.array(MARGIN)))
            beta = np.array(float(fold.calibrators[0].beta_))
            folds.append(graph.add("Softmax", graph.add("Mul", logs, beta), axis=1))
        else:
            folds.append(_one_against_the_rest(graph, fold, source))
    return graph.add("Div", graph.add("Sum", *folds), np.array(float(len(folds))))


def _one_against_the_rest(graph: Graph, fold: Any, source: str) -> str:
    curve = {"sigmoid": _sigmoid, "isotonic": _isotonic}[fold.method]
    if len(fold.classes) == 2:
        second = curve(graph, fold.calibrators[0], take_column(graph, source, 1))
        return graph.add("Concat", graph.add("Sub", ONE, second), second, axis=1)
    columns = [
        curve(graph, calibrator, take_column(graph, source, k))
        for k, calibrator in enumerate(fold.calibrators)
    ]
    # The floor gives equal shares to a row in which every class got 0.
    scores = graph.add("Max", graph.add("Concat", *columns, axis=1), np.array(MARGIN**2))
    return graph.add("Div", scores, graph.add("MatMul", scores, np.ones((len(columns), 1))))


def _sigmoid(graph: Graph, calibrator: Any, share: str) -> str:
    """A logistic curve in the log-odds."""
    share = _clip(graph, share, MARGIN, 1 - MARGIN)
    log_odds = graph.add("Log", graph.add("Div", share, graph.add("Sub", ONE, share)))
    slope, intercept = np.array(float(calibrator.a_)), np.array(float(calibrator.b_))
    line = graph.add("Add", graph.add("Mul", log_odds, slope), intercept)
    return graph.add("Div", ONE, graph.add("Add", ONE, graph.add("Exp", line)))


def _isotonic(graph: Graph, calibrator: Any, share: str) -> str:
    """Linear interpolation, as a sum of one ramp for each step between knots."""
    x, y = calibrator.X_thresholds_, calibrator.y_thresholds_
    x, y = np.r_[x[0] - 1, x], np.r_[y[0], y]  # a flat step, in case there is only one knot
    ramps = graph.add("Div", graph.add("Sub", share, x[:-1]), np.diff(x))
    rise = graph.add("MatMul", _clip(graph, ramps, 0.0, 1.0), np.diff(y)[:, None])
    return _clip(graph, graph.add("Add", rise, np.array(y[0])), 0.0, 1.0)


def _clip(graph: Graph, source: str, low: float, high: float) -> str:
    return graph.add("Min", graph.add("Max", source, np.array(low)), np.array(high))
