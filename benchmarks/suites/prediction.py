"""Predicting with default forests on one thread.

Each library runs the forest that it fitted itself, and onnxruntime runs graftwood's.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import graftwood
from benchmarks.datasets import Dataset, generate
from benchmarks.fitting import FOREST_PEERS, fit_or_load
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.libraries import SKLEARN, make

ONNX = "onnxruntime"


def cases(options: Options) -> Iterator[Case]:
    n_trees = options.n_trees(100)
    for task, n_rows, n_features, n_classes in (
        ("regression", 5000, 10, 0),
        ("two classes", 20_000, 20, 2),
        ("10 classes", 3000, 20, 10),
    ):
        data = generate(options.rows(n_rows), n_features, n_classes)
        batch = generate(options.rows(10_000), n_features, seed=1).X
        everyone = (*FOREST_PEERS, ONNX)
        calls = [("predict", batch, everyone), ("predict", batch[:1], everyone)]
        if n_classes:
            calls += [("predict_proba", batch, everyone)]
        else:
            calls += [("apply", batch, [SKLEARN]), ("decision_path", batch[:2000], [SKLEARN])]
        with TemporaryDirectory() as folder:
            load = partial(fitted_once, Path(folder), data, n_trees)
            for method, X, peers in calls:
                yield Case(
                    f"{method}, {'one row' if len(X) == 1 else f'{len(X):,} rows'}, {task}",
                    {x: partial(prepare, x, load, method, X, data) for x in (SUBJECT, *peers)},
                    {"fitted on": data.size, "trees": n_trees},
                    group="of one row"
                    if len(X) == 1
                    else "of batches"
                    if peers is everyone
                    else "of routing",
                )


def fitted_once(folder: Path, data: Dataset, n_trees: int, library: str) -> Any:
    model = make(library, "RandomForest", data.n_classes > 0, n_estimators=n_trees)
    return fit_or_load(folder / library, model, data)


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
    return lambda X: session.run(outputs, {"X": X})[0]
