"""Fitting on Parquet files, with two worker processes that have one thread and 700 MB each.

The files are sorted by the target. The large table is over twice the workers' memory together, and
a worker that passed its limit would be killed, which fails the case. Its time includes predicting
every row. The small table is also fitted in memory, with the same `max_samples`.
"""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.special import ndtri

import graftwood
from benchmarks.harness import SUBJECT, Case, Job, Options

N_FEATURES, FILE_ROWS, WORKER_BYTES = 20, 100_000, 700_000_000
COLUMNS = [f"x{j}" for j in range(N_FEATURES)]


def cases(options: Options) -> Iterator[Case]:
    for name, n_rows in ("sorted by the target", 500_000), ("twice the memory", 17_000_000):
        is_small = n_rows < 1_000_000
        if not options.wants(name) or (options.quick and not is_small):
            continue
        n_rows = options.rows(n_rows)
        settings = {"n_estimators": options.n_trees(50), "min_samples_leaf": 10}
        settings["max_samples"] = min(n_rows // 10, 50_000)
        with TemporaryDirectory() as folder:
            n_files = max(n_rows // FILE_ROWS, 10)
            for i in range(n_files):
                part = rows(n_rows // n_files, i / n_files, (i + 1) / n_files, seed=i + 1)
                part.to_parquet(Path(folder, f"{i}.parquet"), use_dictionary=False)
            entrants = {SUBJECT: partial(on_a_cluster, folder, settings)}
            if is_small:
                entrants[f"{SUBJECT}, in memory"] = partial(in_memory, folder, settings)
            n_bytes = sum(path.stat().st_size for path in Path(folder).iterdir())
            details = {"table": f"{n_rows:,} × {N_FEATURES}", "MB": f"{n_bytes / 1e6:,.0f}"}
            yield Case(name, entrants, details | {"sample": f"{settings['max_samples']:,}"})


def rows(n_rows: int, low: float, high: float, seed: int) -> Any:
    """Rows whose y lies between two of its quantiles. Five columns are noisy views of it."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    y = ndtri(np.sort(rng.uniform(low, high, n_rows)))
    X = rng.standard_normal((N_FEATURES, n_rows))
    X[:5] += [y, y, np.tanh(2 * y), np.abs(y), y**3 / 3]
    return pd.DataFrame(X.T, columns=COLUMNS).assign(y=y)


def held_out_score(model: Any) -> float:
    new = rows(20_000, 0, 1, seed=0)
    return model.score(new[COLUMNS], new["y"])


def in_memory(folder: str, settings: dict[str, Any]) -> Job:
    import pandas as pd

    table = pd.read_parquet(folder)
    model = graftwood.RandomForestRegressor(**settings, n_jobs=2, random_state=0)

    def run() -> Any:
        model.fit(table[COLUMNS], table["y"]).predict(table[COLUMNS])
        return model

    return Job(run, held_out_score, 2)


def on_a_cluster(folder: str, settings: dict[str, Any]) -> Job:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    logging.disable(logging.INFO)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=WORKER_BYTES,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    client, table = Client(cluster), dd.read_parquet(folder)
    workers = set(client.nthreads())
    model = graftwood.RandomForestRegressor(**settings, random_state=0)

    def run() -> Any:
        model.fit(table[COLUMNS], table["y"]).predict(table[COLUMNS]).mean().compute()
        return model

    def score(model: Any) -> float:
        have_lasted = set(client.nthreads()) == workers
        client.close()
        cluster.close()
        if not have_lasted:
            raise MemoryError("A worker was restarted.")
        return held_out_score(model)

    return Job(run, score, 2)
