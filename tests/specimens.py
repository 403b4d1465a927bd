"""Small models that together use every part of the model format, and a test of sameness."""

import os
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import graftwood as gw
from graftwood.criteria import NumpyCriteria, PartialLinear, compile_criteria
from graftwood.leaves import Leaf
from graftwood.splitters import Splitter

RANGE_SOURCE = """
from graftwood.criteria cimport Criteria, Summary

cdef class Range(Criteria):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double low = self.y[node.rows[0], 0], high = low
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            low, high = min(low, self.y[node.rows[i], 0]), max(high, self.y[node.rows[i], 0])
        return high - low
"""


class Spread(Leaf):
    def __init__(self, factor=1.0):
        self.factor = factor

    def summarise(self, rows):
        return rows.y.min(), rows.y.max()

    def combine(self, values, X):
        return self.factor * (values[:, :, 1] - values[:, :, 0]).mean(axis=1)


class InTurn(Splitter):
    def __init__(self, first=0):
        self.first = first

    def candidates(self, node):
        return [(self.first + node.depth) % node.n_features]


class Contrast(NumpyCriteria):
    """A split score, so trees have gains in place of impurities."""

    def statistics(self, X, y, sample_data):
        return y

    def proxy_improvement(self, left, left_weight, right, right_weight):
        return np.abs(left[:, 0] / left_weight - right[:, 0] / right_weight)


def table(n_rows=60):
    """No random numbers, since the saved models need this very table in every later release."""
    i = np.arange(n_rows)
    return pd.DataFrame(
        {
            "x": i * 37 % 101 / 25,
            "gappy": np.where(i % 7 == 3, np.nan, i * 37 % 101 + i * 11 % 23),
            "colour": pd.Categorical.from_codes(i * 5 % 11 % 5 - 1, ["red", "grün", "blue", "<"]),
            "size": pd.Categorical.from_codes(i * 13 % 17 % 3, ["S", "M", "L"], ordered=True),
            "day": np.datetime64("2020-01-01", "us") + (i * 29 % 53).astype("m8[D]"),
        }
    )


X = table()
Y = (X["x"] ** 2 + X["gappy"].fillna(0) / 20 + 3 * (X["colour"] == "blue")).to_numpy()
LABELS = np.array(["low", "mid", "high"])[np.digitize(Y, [5, 12])]
WEIGHTS = np.arange(len(X)) * 7 % 5 / 3
OUTCOMES = np.rec.fromarrays([np.arange(len(X)) % 4 > 0, Y.round() + 1], names="event,time")

# For each name: the estimator, y, and the weights.
RECIPES = {
    "tree_classifier": (gw.DecisionTreeClassifier(missing="surrogate"), LABELS, None),
    "tree_regressor": (
        gw.DecisionTreeRegressor(criterion="absolute_error", monotonic_cst={"x": 1}, max_depth=4),
        Y,
        WEIGHTS,
    ),
    "forest_classifier": (
        gw.RandomForestClassifier(3, class_weight="balanced_subsample", max_depth=4),
        np.column_stack([np.digitize(Y, [5, 12]), Y > 8]),
        None,
    ),
    "forest_regressor": (
        gw.RandomForestRegressor(12, honest="tree", max_samples=20, oob_score=True),
        np.column_stack([Y, -(Y**2)]),
        WEIGHTS,
    ),
    "extra_classifier": (
        gw.ExtraTreesClassifier(3, honest="forest", class_weight={False: 1, True: 2.5}),
        Y > 8,
        None,
    ),
    "extra_regressor": (
        gw.ExtraTreesRegressor(
            3, criterion=PartialLinear(feature="x"), max_samples=0.7, max_depth=2
        ),
        Y,
        None,
    ),
    "extra_tree_classifier": (gw.ExtraTreeClassifier(max_depth=3), LABELS, None),
    "extra_tree_regressor": (gw.ExtraTreeRegressor(max_depth=3), Y, None),
    "quantile_tree": (gw.QuantileTreeRegressor(min_samples_leaf=8), Y, WEIGHTS),
    "quantile_forest": (gw.QuantileForestRegressor(4, min_samples_leaf=5), Y, None),
    "gradient_tree": (gw.GradientTreeRegressor(degree=1, min_samples_leaf=10), Y, WEIGHTS),
    "gradient_forest": (gw.GradientForestRegressor(3, feature="x"), Y, None),
    "users_splitter": (
        gw.RandomForestRegressor(3, criterion=Contrast(), splitter=InTurn(1), max_depth=3),
        Y,
        None,
    ),
    "causal_forest": (gw.CausalForest(40, min_samples_leaf=1), Y, None),
    "survival_tree": (gw.SurvivalTree(max_depth=3), OUTCOMES, None),
    "survival_forest": (gw.RandomSurvivalForest(4), OUTCOMES, WEIGHTS),
    "grouped_forest": (
        gw.RandomForestRegressor(30, honest="tree", bootstrap=False, max_samples=0.4, max_depth=2),
        Y,
        WEIGHTS,
    ),
    "many_levels": (gw.RandomForestRegressor(3, categorical_features=["day"]), Y, None),
    "pruned_tree": (gw.DecisionTreeRegressor(ccp_alpha="cv", max_depth=2), Y, None),
    "users_leaf": (gw.RandomForestRegressor(3, leaf=Spread(2.0), max_depth=2), Y, None),
}


def fitted(name, model=None):
    default, y, weights = RECIPES[name]
    extra = {
        "causal_forest": {"treatment": np.arange(len(X)) % 2},
        "grouped_forest": {"groups": np.arange(len(X)) * 7 % 26},
    }.get(name, {})
    model = clone(default).set_params(random_state=0) if model is None else clone(model)
    return model.fit(X, y, weights, **extra)


def load(path):
    users = {
        "users_leaf": {"leaf": Spread(2.0)},
        "users_splitter": {"criterion": Contrast(), "splitter": InTurn(1)},
    }
    return gw.load(path, **users.get(Path(path).stem, {}))


def assert_same_bits(first, second):
    if isinstance(first, np.ndarray):
        assert (first.dtype, first.shape) == (second.dtype, second.shape)
        if first.dtype.hasobject:
            assert [(type(x), x) for x in first.flat] == [(type(x), x) for x in second.flat]
        else:
            assert first.tobytes() == second.tobytes()
    else:
        assert first == second


def assert_same_fit(first, second):
    first, second = first._fitted, second._fitted
    for name in "schema", "leaf", "max_features":
        assert getattr(first, name) == getattr(second, name)
    for pair in zip(first.classes or (), second.classes or (), strict=True):
        assert_same_bits(*pair)
    assert list(first.extras) == list(second.extras)
    for name in first.extras:
        assert_same_bits(first.extras[name], second.extras[name])
    for ours, theirs in zip(first.ensemble.fitted_trees, second.ensemble.fitted_trees, strict=True):
        assert ours.seed == theirs.seed
        assert_same_bits(ours.leaves, theirs.leaves)
        for one, other in (ours.tree, theirs.tree), (ours.sampler, theirs.sampler):
            for field in fields(one):
                assert_same_bits(getattr(one, field.name), getattr(other, field.name))


def environment():
    """For another Python that imports this graftwood, and none of the tests' modules."""
    return os.environ | {"PYTHONPATH": str(Path(gw.__file__).parents[1])}


def run_python(code, folder):
    command = [sys.executable, "-c", code]
    run = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def compile_range(tmp_path_factory, monkeypatch):
    """A compiled criterion with `impurity` alone. Processes started from now on find it cached."""
    folder = tmp_path_factory.getbasetemp()
    monkeypatch.setenv("GRAFTWOOD_CACHE", str(folder / "specimens"))
    monkeypatch.setenv("CFLAGS", "-O0")
    (folder / "ranges.pyx").write_text(RANGE_SOURCE)
    return compile_criteria(folder / "ranges.pyx").Range
