"""Dask collections on a real cluster of processes, on loopback, with memory limits."""

import os
import re
import tempfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from specimens import assert_same_fit, environment

import graftwood as gw
from graftwood.criteria import NumpyCriteria

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            # A sanitiser's own memory would pass any such limit.
            memory_limit="8GB" if "LD_PRELOAD" in os.environ else "700MB",
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
            env={"PYTHONPATH": environment()["PYTHONPATH"]},
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("parquet")
    frame = pd.DataFrame({"x": rng.normal(size=4000), "shop": rng.choice(list("abcd"), 4000)})
    frame = frame.assign(y=frame["x"] + 3 * (frame["shop"] == "b")).sort_values("y")
    for i in range(8):
        frame[500 * i : 500 * (i + 1)].to_parquet(folder / f"{i}.parquet", index=False)
    parts = dd.read_parquet(folder)
    return parts[["x", "shop"]], parts["y"]


def forest(for_each_tree=lambda: None):
    def statistics(X, y, sample_data):
        for_each_tree()
        return np.hstack([y, y**2])

    variance = NumpyCriteria(statistics, lambda sums, w: sums[:, 1] / w - (sums[:, 0] / w) ** 2)
    return gw.RandomForestRegressor(12, criterion=variance, max_samples=100, random_state=0)


def alone(table):
    with dask.config.set(scheduler="synchronous"):
        return forest().fit(*table)


def test_workers_grow_the_model_of_one_thread(client, table, tmp_path, capsys):
    model = forest(lambda: (tmp_path / str(os.getpid())).touch()).set_params(verbose=1).fit(*table)
    assert os.listdir(tmp_path) and str(os.getpid()) not in os.listdir(tmp_path)
    assert "12/12" in capsys.readouterr().err
    assert_same_fit(model, alone(table))
    assert model.score(*table) > 0.99


def test_each_worker_opens_the_model_once(client, table, tmp_path):
    class Receipt:
        def __reduce__(self):
            return tempfile.mkdtemp, ("", "", str(tmp_path))

    X, model = table[0], alone(table)
    model.receipt = Receipt()
    assert_array_equal(model.predict(X).compute(), model.predict(X.compute()))
    assert 1 <= len(os.listdir(tmp_path)) <= 2


def test_a_sample_that_would_not_fit_is_refused_with_a_size_that_does(client):
    X = da.zeros((4_000_000 if "LD_PRELOAD" not in os.environ else 20_000_000, 1), chunks=1_000_000)
    with pytest.raises(ValueError, match=r"too much for a worker.*max_samples=\d+") as error:
        gw.RandomForestRegressor(1).fit(X, X[:, 0])
    size = int(re.search(r"max_samples=(\d+)", str(error.value))[1])
    assert gw.RandomForestRegressor(1, max_samples=size).fit(X, X[:, 0]).predict([[0]]) == 0


def test_a_worker_that_is_lost_in_mid_fit(client, table, tmp_path):
    def die_once():
        tempfile.mkdtemp(dir=tmp_path)
        if len(os.listdir(tmp_path)) > 4:
            try:
                (tmp_path / "died").mkdir()
            except FileExistsError:
                return
            os._exit(1)

    model = forest(die_once).fit(*table)
    assert (tmp_path / "died").exists()
    assert_same_fit(model, alone(table))
