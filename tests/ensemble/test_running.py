import os
import sys
import tempfile
import threading
from concurrent.futures import BrokenExecutor

import numpy as np
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.model_selection import cross_val_score
from specimens import RECIPES, X, Y, assert_same_fit, compile_range, environment, fitted

import graftwood as gw
from graftwood.criteria import CriterionError, NumpyCriteria
from graftwood.ensemble import lazy_pickling

FORESTS = [name for name, (model, _, _) in RECIPES.items() if hasattr(model, "n_estimators")]


@pytest.fixture(scope="module", autouse=True)
def Range(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        tests = os.path.dirname(sys.modules["specimens"].__file__)
        patch.setenv("PYTHONPATH", os.pathsep.join([environment()["PYTHONPATH"], tests]))
        yield compile_range(tmp_path_factory, patch)


@pytest.fixture(scope="module")
def client(Range, tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["loky", "dask"])
def elsewhere(request):
    if request.param == "dask":
        request.getfixturevalue("client").wait_for_workers(2)
    return lambda: parallel_config(request.param, n_jobs=2)


def variance(for_each_tree=lambda: None):
    def statistics(X, y, sample_data):
        for_each_tree()
        return np.hstack([y, y**2])

    return NumpyCriteria(statistics, lambda sums, w: sums[:, 1] / w - (sums[:, 0] / w) ** 2)


def forest(criterion="squared_error", **parameters):
    return gw.RandomForestRegressor(20, criterion=criterion, random_state=0, **parameters)


def test_threads_give_the_serial_model_and_end():
    threads, before = set(), threading.active_count()
    model = forest(variance(lambda: threads.add(threading.get_ident())), n_jobs=3).fit(X, Y)
    assert threading.get_ident() not in threads and threading.active_count() <= before
    assert_same_fit(model, forest(variance()).fit(X, Y))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_bar_counts_new_trees_and_shows_the_time_left(n_jobs, capsys):
    before = threading.active_count()
    model = forest(n_jobs=n_jobs, warm_start=True).fit(X, Y)
    assert capsys.readouterr() == ("", "")
    model.set_params(n_estimators=27, verbose=1).fit(X, Y)
    assert "7/7 [" in (text := capsys.readouterr().err) and "<00:00" in text
    assert threading.active_count() <= before


def test_a_missing_tqdm_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="pip install tqdm"):
        forest(verbose=1).fit(X, Y)


def test_other_processes_give_the_local_model(elsewhere):
    for name in FORESTS:
        with elsewhere():
            model = fitted(name)
        assert_same_fit(model, fitted(name))
        assert (
            len({fitted_tree.sampler for fitted_tree in model._fitted.ensemble.fitted_trees}) == 1
        )


def test_large_and_sparse_tables(elsewhere):
    dense = np.random.default_rng(0).normal(size=(150_000, 2))  # joblib maps such arrays, read-only
    for table in dense, sparse.csr_array(dense[:500].clip(0)):
        y, parameters = dense[: table.shape[0], 0], {"max_depth": 2, "max_samples": 300}
        with elsewhere():
            model = forest(**parameters).fit(table, y)
        assert_same_fit(model, forest(**parameters).fit(table, y))


def test_users_criteria_run_in_the_workers(elsewhere, Range, tmp_path, capsys):
    criterion = variance(lambda: (tmp_path / str(os.getpid())).touch())
    with elsewhere():
        models = forest(criterion, verbose=1).fit(X, Y), forest(Range).fit(X, Y)
    workers = os.listdir(tmp_path)
    assert workers and str(os.getpid()) not in workers
    assert "20/20" in capsys.readouterr().err
    assert_same_fit(models[0], forest(variance()).fit(X, Y))
    assert_same_fit(models[1], forest(Range).fit(X, Y))


def test_a_workers_error_is_raised_here(elsewhere):
    with elsewhere(), pytest.raises(CriterionError, match="ZeroDivisionError"):
        forest(variance(lambda: 1 / 0)).fit(X, Y)


def test_n_jobs_of_one_stays_here(elsewhere):
    calls = []
    with elsewhere():
        forest(variance(lambda: calls.append(1)), n_jobs=1).fit(X, Y)
    assert len(calls) == 20


def test_each_dask_worker_gets_the_table_once(client, tmp_path):
    class Receipt:
        def __reduce__(self):
            return tempfile.mkdtemp, ("", "", str(tmp_path))

    with parallel_config("dask"):
        forest(variance(lambda receipt=Receipt(): None)).fit(X, Y)  # noqa: B008
    assert 1 <= len(os.listdir(tmp_path)) <= 2


def test_the_float_table_is_sent_only_if_it_is_needed(client, monkeypatch):
    shapes, pack = [], lazy_pickling.pack
    monkeypatch.setattr(
        lazy_pickling, "pack", lambda job: shapes.append(job.data.X.shape) or pack(job)
    )
    with parallel_config("dask"):
        for model in forest(), forest(honest="tree"), forest(variance()), forest("partial_linear"):
            model.fit(X, Y)
    assert shapes == [(60, 0), (60, 5), (60, 5), (60, 5)]


def test_fits_inside_dask_tasks_do_not_deadlock(client):
    with parallel_config("dask"):
        scores = cross_val_score(forest(), X, Y, cv=3, n_jobs=-1)
    assert list(scores) == list(cross_val_score(forest(), X, Y, cv=3))


def test_a_worker_that_dies_in_mid_fit(elsewhere, tmp_path):
    def die_once():
        tempfile.mkdtemp(dir=tmp_path)
        if len(os.listdir(tmp_path)) > 8:
            try:
                (tmp_path / "died").mkdir()
            except FileExistsError:
                return
            os._exit(1)

    with elsewhere():
        model = forest(variance(die_once)).fit(X, Y)
    assert (tmp_path / "died").exists()
    assert_same_fit(model, forest(variance()).fit(X, Y))


def test_the_loss_of_every_copy_of_the_table(client, monkeypatch):
    client.wait_for_workers(2)
    submit, rounds = client.map, []

    def lose_the_first(*args, pickled, **kwargs):
        futures = submit(*args, pickled=pickled, **kwargs)
        if not rounds:
            client.cancel(pickled)  # as the scheduler does once no worker has it
        rounds.append(pickled)
        return futures

    monkeypatch.setattr(client, "map", lose_the_first)
    with parallel_config("dask"):
        model = forest().fit(X, Y)
    assert len(rounds) == 2
    assert_same_fit(model, forest().fit(X, Y))


def test_a_job_that_kills_every_worker_is_given_up(monkeypatch):
    def broken(*args):
        yield from ()
        raise BrokenExecutor

    monkeypatch.setattr("graftwood.ensemble.remote._on_joblib", broken)
    with parallel_config("loky", n_jobs=2), pytest.raises(BrokenExecutor):
        forest().fit(X, Y)
