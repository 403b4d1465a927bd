"""Quantile forests with the same settings, on one thread. graftwood's fit includes calibration.

A fit's score is its mean pinball loss at five levels, over the standard deviation of y: lower is
better. The score of pickling is the model's size in MB. Prediction is of those five levels for
the held-out rows, and the first call, which indexes the leaves, is not timed.
"""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.datasets import Dataset
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.quantile_models import PEER, fitted_once, make, tables

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def cases(options: Options) -> Iterator[Case]:
    n_trees = options.n_trees(100)
    for name, data in tables(options):
        for leaf_size in 1, 5:
            settings = {"n_estimators": n_trees, "min_samples_leaf": leaf_size}
            with TemporaryDirectory() as folder:
                load = partial(fitted_once, Path(folder), data=data, **settings)
                for task, prepare in {
                    "fit": partial(fit, data, settings),
                    "predict": partial(predict, data, load),
                    "pickle": partial(dump, load),
                }.items():
                    yield Case(
                        f"{task}, {name}, leaves of {leaf_size}",
                        {library: partial(prepare, library) for library in (SUBJECT, PEER)},
                        {"table": data.size, "trees": n_trees},
                        group=f"of {task}",
                    )


def fit(data: Dataset, settings: dict, library: str) -> Job:
    def pinball_loss(model: Any) -> float:
        errors = data.y_test[:, None] - model.predict(data.X_test, LEVELS)
        return np.mean(errors * (np.array(LEVELS) - (errors < 0))) / data.y.std()

    make(library, n_estimators=2).fit(data.X[:50], data.y[:50])
    return Job(lambda: make(library, **settings).fit(data.X, data.y), pinball_loss)


def predict(data: Dataset, load: Callable, library: str) -> Job:
    model = load(library)
    model.predict(data.X_test[:1], LEVELS)
    return Job(partial(model.predict, data.X_test, LEVELS))


def dump(load: Callable, library: str) -> Job:
    return Job(partial(pickle.dumps, load(library)), lambda content: len(content) / 1e6)
