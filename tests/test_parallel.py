import multiprocessing
import os
import warnings

from joblib import parallel_config

from graftwood.parallel import count_threads


def test_a_daemon_process_may_use_threads(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)  # as in a Pool
    with warnings.catch_warnings(action="error"):
        assert count_threads(2) == min(2, os.cpu_count())


def test_none_follows_joblibs_setting():
    assert count_threads(None) == 1
    with parallel_config(n_jobs=2):
        assert count_threads(None) == min(2, os.cpu_count())
