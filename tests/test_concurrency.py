import inspect
import pickle
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pytest
from specimens import RECIPES, X, Y, assert_same_bits, fitted

import graftwood as gw
from graftwood.estimators.fitted import FittedAttributes

MANY = pd.concat([X] * 20, ignore_index=True)


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("name", RECIPES)
def test_many_threads_use_one_model_from_its_first_call(name):
    model, start = pickle.loads(pickle.dumps(fitted(name))), threading.Barrier(6)

    def use(model, thread):
        rows = MANY[thread :: thread + 1]
        return model.predict(rows), model.apply(rows), model.predict_weights(rows).toarray()

    def use_at_once(thread):
        start.wait()
        return use(model, thread)

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(use_at_once, range(6)))
    reference = fitted(name)
    for thread, result in enumerate(results):
        for pair in zip(result, use(reference, thread), strict=True):
            assert_same_bits(*pair)


def test_a_prediction_during_a_fit_is_the_old_models_or_the_new():
    x, model = X[["x"]].to_numpy(), gw.RandomForestRegressor(5, random_state=0)
    either = {model.fit(x, y).predict(x).tobytes() for y in (Y, -Y)}
    with ThreadPoolExecutor(1) as pool:
        fits = pool.submit(lambda: [model.fit(x, y) for y in (Y, -Y) * 50])
        assert {model.predict(x).tobytes() for _ in range(1000)} <= either
        fits.result()


# What to pass for each argument that has no default, and the options that take other paths.
ARGUMENTS = {"X": X, "X0": X, "ccp_alpha": 0.1}
OPTIONS = {"X1": X, "oob": True, "return_std": True, "calibrate": False}


def public_calls(model, y):
    for name in dir(model):
        if name.startswith(("_", "set_")) and name not in ("__len__", "__iter__"):
            continue
        if not inspect.isfunction(getattr(type(model), name, None)):
            yield name, partial(getattr, model, name)
            continue
        parameters = inspect.signature(getattr(model, name)).parameters
        given = {key: value for key, value in (ARGUMENTS | {"y": y}).items() if key in parameters}
        if name == "decode_y":
            given = {"y": np.ones((3, 1))}
        for option in {}, *({key: value} for key, value in OPTIONS.items() if key in parameters):
            yield name, partial(getattr(model, name), **given, **option)
    for function in gw.export_text, gw.export_rules, gw.to_sklearn, gw.export_graphviz, gw.to_onnx:
        yield function.__name__, partial(function, model)
    yield "importance", partial(gw.oob_permutation_importance, model, X, y, n_repeats=1)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.filterwarnings("ignore")
def test_no_public_call_reads_the_fitted_state_twice(name, monkeypatch):
    """So a fit in another thread cannot come between two readings."""
    model, readers = fitted(name), []
    if "warm_start" in model.get_params():
        model.set_params(warm_start=True, n_estimators=model.n_estimators + 2)

    def read(self):
        readers.append(self)
        return vars(self)["_fitted"]

    def write(self, state):
        vars(self)["_fitted"] = state

    monkeypatch.setattr(FittedAttributes, "_fitted", property(read, write), raising=False)
    counts = Counter()
    for call, run in public_calls(model, RECIPES[name][1]):
        readers.clear()
        with suppress(AttributeError, TypeError, ValueError):  # not every model does everything
            run()
        counts[call] = max(counts[call], sum(reader is model for reader in readers))
    assert counts["predict"] == counts["predict_weights"] == 1
    assert [call for call, count in counts.items() if count > 1] == []


def test_weights_during_fits_on_tables_of_two_sizes():
    x = np.random.default_rng(0).normal(size=(2000, 2))
    model = gw.RandomForestRegressor(3, random_state=0).fit(x, x[:, 0])
    with ThreadPoolExecutor(1) as pool:
        fits = pool.submit(lambda: [model.fit(x[:n], x[:n, 0]) for n in (40, 2000) * 20])
        while not fits.done():
            weights = model.predict_weights(x[:20])
            assert weights.shape[1] in (40, 2000) and np.allclose(weights.sum(axis=1), 1)
        fits.result()
