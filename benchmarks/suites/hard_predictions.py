"""Predicting on the kinds of table that trees find hard, at a usual size and ten times it.

Each library predicts the held-out rows, a quarter as many, with the model that it fitted itself.
"first row" is the first call on a model that has just been unpickled; its score is its seconds,
the unpickling included. The quantile forest's peer is quantile-forest, and its fit is timed too.
"""

import pickle
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import hard_tables as tables
from benchmarks import quantile_models
from benchmarks.datasets import Dataset, generate
from benchmarks.hard_tables import Workload
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.libraries import SKLEARN, make
from benchmarks.suites.hard_fits import WORKLOADS as FITS
from benchmarks.suites.hard_fits import boosted


def frame(backend: str, n_rows: int) -> Dataset:
    """A batch of a fiftieth of the rows."""
    data = generate(n_rows, 200, 2)
    data = Dataset(data.X, data.y, data.X_test[: n_rows // 50], data.y_test[: n_rows // 50], 2)
    return data.map(lambda X: pd.DataFrame(X).add_prefix("x").convert_dtypes(dtype_backend=backend))


WORKLOADS = {
    "2 outputs of 300 classes": FITS["2 outputs of 300 classes"],
    "1,000 classes": FITS["1,000 classes"],
    "1,000 classes, first row": FITS["1,000 classes"],
    "50,000 words": FITS["50,000 words"],
    "2^20 words": FITS["2^20 words"],
    "genotypes": FITS["genotypes"]._replace(n_trees=50),
    "repeated binary rows": FITS["repeated binary rows"],
    "AdaBoost stumps": FITS["AdaBoost stumps"],
    "nullable frame": Workload(partial(frame, "numpy_nullable"), 500, 20),
    "Arrow-backed frame": Workload(partial(frame, "pyarrow"), 500, 20),
    "quantiles on 3 binary columns": Workload(tables.three_switches, 2000, 20, "Quantile"),
}


def cases(options: Options) -> Iterator[Case]:
    for name, smaller, data, workload in tables.at_two_sizes(WORKLOADS, options):
        n_trees, peer = options.n_trees(workload.n_trees), SKLEARN
        prepare = partial(first_row if "first row" in name else batch, workload.family)
        if workload.family == "Quantile":
            prepare, peer = quantiles, quantile_models.PEER
        entrants = {x: partial(prepare, x, data, n_trees) for x in (SUBJECT, peer)}
        yield Case(name, entrants, {"fitted on": data.size, "trees": n_trees}, smaller)


def fitted(family: str, library: str, data: Dataset, n_trees: int) -> Any:
    if family == "AdaBoost":
        model = boosted(n_trees, make(library, "DecisionTree", True, max_depth=1))
    else:
        model = make(library, family, data.n_classes > 0, n_estimators=n_trees)
    return model.fit(data.X, data.y)


def batch(family: str, library: str, data: Dataset, n_trees: int) -> Job:
    model = fitted(family, library, data, n_trees)
    model.predict(data.X_test[:1])
    return Job(partial(model.predict, data.X_test), data.score_predictions)


def first_row(family: str, library: str, data: Dataset, n_trees: int) -> Job:
    content = pickle.dumps(fitted(family, library, data, n_trees))

    def with_loading(_: Any) -> float:
        start = time.perf_counter()
        pickle.loads(content).predict(data.X_test[:1])
        return time.perf_counter() - start

    return Job(
        lambda model: model.predict(data.X_test[:1]),
        with_loading,
        set_up=partial(pickle.loads, content),
    )


def quantiles(library: str, data: Dataset, n_trees: int) -> Job:
    def run() -> np.ndarray:
        model = quantile_models.make(library, n_estimators=n_trees).fit(data.X, data.y)
        return model.predict(data.X_test, [0.05, 0.5, 0.95])

    return Job(run, lambda found: data.score_predictions(found[:, 1]), time_limit=20)
