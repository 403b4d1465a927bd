import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from specimens import RECIPES, X, Y, assert_same_bits, fitted

import graftwood as gw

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
