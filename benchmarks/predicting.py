"""Entrants that time a call of a fitted forest."""

import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import graftwood
from benchmarks.datasets import Dataset
from benchmarks.fitting import TIME_LIMITS, fit_or_load
from benchmarks.harness import SUBJECT, Job
from benchmarks.libraries import make

ONNX = "onnxruntime"


def fitted_once(folder: Path, data: Dataset, n_trees: int, library: str) -> Any:
    model = make(library, "RandomForest", data.n_classes > 0, n_estimators=n_trees)
    signal.alarm(TIME_LIMITS.get(library, 0))
    model = fit_or_load(folder / library, model, data)
    signal.alarm(0)
    return model


def prepare(library: str, load: Callable, method: str, X: np.ndarray, data: Dataset) -> Job:
    if library == ONNX:
        call = onnx_call(load(SUBJECT), method)
    else:
        getattr(model := load(library), method)(X[:1])
        call = getattr(model, method)
    call(X[:1])  # anything that is built on first use
    if method != "predict" or len(X) == 1:
        return Job(partial(call, X))
    return Job(partial(call, X), lambda _: data.score_predictions(call(data.X_test)))


def onnx_call(model: Any, method: str) -> Callable:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(graftwood.to_onnx(model).SerializeToString(), settings)
    outputs = [session.get_outputs()[method == "predict_proba"].name]
    return lambda X: session.run(outputs, {"X": X.astype(np.float64, copy=False)})[0]
