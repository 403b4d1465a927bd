"""Every estimator and built-in criterion, at its defaults, on held-out rows of awkward tables.

Each table hides the same simple signal. The bar is what scikit-learn's tree or forest scores on
the plain table, less a margin.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from every_estimator import ESTIMATORS, is_forest, make, outputs
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

import graftwood
from graftwood.criteria import resolve
from graftwood.criteria.names import BUILT_IN

N, N_TREES = 1000, 15  # training rows, followed by as many held out
MARGINS = {False: 0.3, True: 0.1}  # of R² from the true mean: for a tree, and for a forest


def plain(X, rng):
    return X


def other_units(X, rng):
    return X * [1e-9, 1e9, 1] + [0, 0, 1.7e9]


def far_values(X, rng):
    X.iloc[:3, 0], X.iloc[3:6, 1] = 999_999, -9999
    return X


def gaps(X, rng):
    return X.assign(c=X["c"].mask(rng.random(len(X)) < 0.5), d=np.nan)


def ids_and_noisy_levels(X, rng):
    noise = [f"L{k}" for k in rng.integers(200, size=len(X))]
    return X.assign(id=[f"row {k}" for k in range(len(X))], noise=noise)


def a_signal_in_levels(X, rng):
    names = rng.permutation(40)[pd.qcut(X["b"], 40, labels=False)]
    return X.assign(b=[f"L{k}" for k in names])


def repeated_columns(X, rng):
    return X.assign(again=X["a"], constant=1.0)


def rounded(X, rng):
    return X.round({"a": 1})


def uneven_weights(X, rng):
    return X.assign(weight=rng.lognormal(0, 1, len(X)))


TABLES = [
    plain,
    other_units,
    far_values,
    gaps,
    ids_and_noisy_levels,
    a_signal_in_levels,
    repeated_columns,
    rounded,
    uneven_weights,
]


def score(model, change):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(2 * N, 3)), columns=list("abc"))
    signal = (np.sin(4 * X["a"]) + 2 * X["b"]).to_numpy()
    if is_classifier(model):
        truth = 1 / (1 + np.exp(-8 * (signal - signal.mean())))
        y = rng.random(2 * N) < truth
    else:
        truth = signal + 3  # positive, for the Poisson criterion
        y = truth + rng.normal(0, 0.3, 2 * N)
    X = change(X, rng)
    weights = X.pop("weight")[:N] if "weight" in X else None
    found = outputs(model.fit(X[:N], y[:N], weights), X[N:])
    return r2_score(truth[N:], found[:, 1] if is_classifier(model) else found)


@cache
def bar(classify, forest):
    kinds = [
        [tree.DecisionTreeRegressor, ensemble.RandomForestRegressor],
        [tree.DecisionTreeClassifier, ensemble.RandomForestClassifier],
    ]
    return score(make(kinds[classify][forest], N_TREES), plain) - MARGINS[forest]


def check(model):
    least = bar(is_classifier(model), is_forest(model))
    scores = {change.__name__: score(model, change) for change in TABLES}
    assert {name: value for name, value in scores.items() if not value > least} == {}


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_estimators(kind):
    check(make(kind, N_TREES))


@pytest.mark.parametrize("size", ["DecisionTree", "RandomForest"])
@pytest.mark.parametrize("name", {kind: name for name, kind in BUILT_IN.items()}.values())
def test_criteria(name, size):
    task = "Classifier" if resolve(name).task == "classification" else "Regressor"
    check(make(getattr(graftwood, size + task), N_TREES, criterion=name))
