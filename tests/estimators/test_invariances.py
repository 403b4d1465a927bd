"""Changes to a table that must not change a model, with categories, gaps and weights all on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from every_estimator import ESTIMATORS, make, outputs
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import is_classifier, is_regressor

N_ROWS = 300
REGRESSORS = [kind for kind in ESTIMATORS if is_regressor(kind())]

seeded = settings(max_examples=2, deadline=None, derandomize=True, phases=[Phase.generate])
seeds = st.integers(0, 2**32 - 1)
factors = st.sampled_from([1e-9, 0.37, 1024, 7e11])


class Table(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray
    new_X: pd.DataFrame


def table(kind, seed):
    rng, n = np.random.default_rng(seed), 2 * N_ROWS
    few, many = rng.integers(5, size=n), rng.integers(40, size=n)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)})
    y = X["a"] + rng.normal(size=5)[few] + rng.normal(size=40)[many] + rng.normal(0, 0.5, n)
    X["few"], X["many"] = [f"f{k}" for k in few], [f"m{k}" for k in many]
    X["id"] = [f"row {k}" for k in range(n)]
    for name in "b", "few", "many":
        X[name] = X[name].mask(rng.random(n) < 0.1)
    y = np.digitize(y, [-1, 1]) if is_classifier(kind()) else y.to_numpy()
    return Table(X[:N_ROWS], y[:N_ROWS], rng.lognormal(0, 0.7, N_ROWS), X[N_ROWS:])


def predictions(kind, data, **changes):
    return outputs(make(kind, 3, **changes).fit(data.X, data.y, data.weights), data.new_X)


def with_columns(data, change):
    return data._replace(X=change(data.X), new_X=change(data.new_X))


@pytest.mark.parametrize("kind", REGRESSORS)
@seeded
@given(seed=seeds, factor=factors, shift=st.sampled_from([0, -3, 1000]))
def test_the_units_of_y(kind, seed, factor, shift):
    data = table(kind, seed)
    found = predictions(kind, data._replace(y=(data.y + shift) * factor))
    assert_allclose(found / factor - shift, predictions(kind, data), atol=1e-6)


@pytest.mark.parametrize("kind", ESTIMATORS)
@seeded
@given(seed=seeds, factor=factors)
def test_the_units_of_the_weights(kind, seed, factor):
    data = table(kind, seed)
    found = predictions(kind, data._replace(weights=data.weights * factor))
    assert_allclose(found, predictions(kind, data), atol=1e-6)


@pytest.mark.parametrize("kind", ESTIMATORS)
@seeded
@given(seed=seeds)
def test_the_names_of_levels(kind, seed):
    data, rng = table(kind, seed), np.random.default_rng(seed)
    names = {f"m{k}": f"new {to}" for k, to in enumerate(rng.permutation(40))}
    names |= {f"f{k}": f"new {to}" for k, to in enumerate(rng.permutation(5))}
    renamed = with_columns(data, lambda X: X.replace(names))
    assert_allclose(predictions(kind, renamed), predictions(kind, data), atol=1e-6)


@pytest.mark.parametrize("kind", ESTIMATORS)
@seeded
@given(seed=seeds, value=st.sampled_from([0, 1e9, "same", np.nan]))
def test_a_constant_column(kind, seed, value):
    data = table(kind, seed)
    wider = with_columns(data, lambda X: X.assign(constant=value))
    changes = {"max_features": None, "min_samples_leaf": 10}
    model = make(kind, 3, **changes).fit(wider.X, wider.y, wider.weights)
    assert model.feature_importances_[-1] == 0
    if not (kind.__name__.startswith("Extra") or getattr(model, "splitter", "") == "random"):
        # Another column changes the random draws: of thresholds, and of the winners of rare ties.
        found, expected = outputs(model, wider.new_X), predictions(kind, data, **changes)
        assert np.isclose(found, expected).mean() > 0.9


@pytest.mark.parametrize("kind", ESTIMATORS)
@seeded
@given(seed=seeds)
def test_rows_with_no_weight(kind, seed):
    data, other, rng = table(kind, seed), table(kind, seed + 1), np.random.default_rng(seed)
    wild = other.X.assign(a=other.X["a"] * 1e6, many=other.X["many"] + "?")
    wild_y = other.y if is_classifier(kind()) else other.y * 1e9
    is_added = rng.permutation(2 * N_ROWS) < N_ROWS
    order = np.argsort(np.argsort(is_added, kind="stable"))
    longer = data._replace(
        X=pd.concat([data.X, wild]).iloc[order],
        y=np.r_[data.y, wild_y][order],
        weights=np.r_[data.weights, np.zeros(N_ROWS)][order],
    )
    assert_allclose(predictions(kind, longer), predictions(kind, data), atol=1e-6)
