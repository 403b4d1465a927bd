"""Predicting with default forests on one thread.

Each library runs the forest that it fitted itself, and onnxruntime runs graftwood's.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.datasets import generate
from benchmarks.fitting import FOREST_PEERS
from benchmarks.harness import SUBJECT, Case, Options
from benchmarks.libraries import SKLEARN
from benchmarks.predicting import ONNX, fitted_once, prepare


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
