"""Fitting a forest on a local Dask cluster of two worker processes, each with one thread.

The ratio to one worker is the speed-up. Starting the workers is not timed; sending the table and
fetching the trees is.
"""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

from joblib import parallel_config

from benchmarks.datasets import Dataset, generate
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.libraries import make


def cases(options: Options) -> Iterator[Case]:
    data, n_trees = generate(options.rows(200_000), 20, 2), options.n_trees(400)
    on = partial(fitting_on, data, n_trees)
    entrants = {SUBJECT: partial(on, 2), f"{SUBJECT}, one worker": partial(on, 1)}
    yield Case("two workers", entrants, {"table": data.size, "trees": n_trees})


def fitting_on(data: Dataset, n_trees: int, n_workers: int) -> Job:
    from distributed import Client, LocalCluster

    logging.disable(logging.INFO)
    cluster = LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    client = Client(cluster)

    def fit(n_trees: int) -> Any:
        with parallel_config("dask"):
            model = make(SUBJECT, "RandomForest", True, n_estimators=n_trees, n_jobs=-1)
            return model.fit(data.X, data.y)

    def score(model: Any) -> float | None:
        client.close()
        cluster.close()
        return data.score(model)

    fit(2 * n_workers)  # so that the workers' imports are not timed
    return Job(partial(fit, n_trees), score, n_workers)
