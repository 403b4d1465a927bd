import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from graftwood import DecisionTreeRegressor, RandomForestRegressor
from graftwood.criteria import compile_criteria
from graftwood.leaves import Leaf

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 3))
Y = X[:, :2] + RNG.normal(size=(150, 2))
y, WEIGHTS = Y[:, 0], RNG.uniform(0.5, 2, 150)


class Average(Leaf):
    def __init__(self, shift=0.0):
        self.shift = shift

    def summarise(self, rows):
        return np.average(rows.y, axis=0, weights=rows.sample_weight) + self.shift


class Scripted(Leaf):
    def __init__(self, summary=lambda rows: 1, result=lambda values, X: values[:, 0]):
        self.summary, self.result = summary, result

    def summarise(self, rows):
        return self.summary(rows)

    def combine(self, values, X):
        return self.result(values, X)


class Effect(Leaf):
    def summarise(self, rows):
        treated, y = rows.sample_data[:, 0], rows.y[:, 0]
        terms = [treated, treated * y, (1 - treated) * y]
        return np.average(terms, axis=1, weights=rows.sample_weight)

    def combine(self, values, X):
        share, treated_sum, control_sum = values.mean(axis=1).T
        return treated_sum / share - control_sum / (1 - share)


@pytest.mark.filterwarnings("ignore:.*every tree's sample")
@pytest.mark.parametrize("honest", [None, "tree"])
@pytest.mark.parametrize("target", [y, Y], ids=["one output", "two outputs"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_a_mean_written_in_python_matches_the_built_in(container, target, honest):
    plain = RandomForestRegressor(
        5, min_samples_leaf=4, honest=honest, oob_score=True, random_state=0
    )
    custom = clone(plain).set_params(leaf=Average()).fit(container(X), target, WEIGHTS)
    plain.fit(container(X), target, WEIGHTS)
    assert_allclose(custom.predict(container(X)), plain.predict(X), atol=1e-12)
    assert np.isnan(plain.oob_prediction_).any()
    assert_allclose(custom.oob_prediction_, plain.oob_prediction_, atol=1e-12)
    assert_allclose(custom[0].tree_.value, plain[0].tree_.value, atol=1e-12)


def test_a_leaf_sees_its_own_rows_and_combine_sees_each_tree(monkeypatch):
    def sums(rows):
        return rows.sample_weight @ np.hstack([rows.X[:, :1], rows.sample_data])

    leaf = Scripted(sums, lambda values, X: np.hstack([values[:, 2], X]))
    forest = RandomForestRegressor(3, leaf=leaf, max_depth=3, n_jobs=2, random_state=0)
    forest.fit(X, y, sample_data=Y)
    leaves, counts = forest.apply(X)[:, 2], np.bincount(forest.estimators_samples_[2], None, 150)
    expected = (leaves[:, None] == leaves) * counts @ np.hstack([X[:, :1], Y])
    monkeypatch.setattr("graftwood.leaves.custom.BLOCK_PAIRS", 100)
    assert_allclose(forest.predict(X), np.hstack([expected, X]), atol=1e-12)


def test_cloning_searching_pickling_and_warm_starts():
    forest = RandomForestRegressor(3, leaf=Average(5), max_depth=2, warm_start=True, random_state=0)
    search = GridSearchCV(forest, {"leaf__shift": [-3, 0, 3]}, cv=2).fit(X, y)
    assert search.best_params_ == {"leaf__shift": 0}

    expected = forest.fit(X, y).predict(X)
    twin = pickle.loads(pickle.dumps(forest))
    assert_array_equal(twin.predict(X), expected)
    assert len(twin.set_params(n_estimators=4).fit(X, y)) == 4
    with pytest.raises(ValueError, match="kind of leaf"):
        twin.set_params(n_estimators=5, leaf__shift=1).fit(X, y)


def test_a_fitted_model_keeps_the_leaf_as_it_was():
    tree = DecisionTreeRegressor(leaf=Scripted()).fit(X, y)
    assert_array_equal(tree.set_params(leaf__result=None).predict(X), 1)


@pytest.mark.parametrize(
    ("leaf", "target", "message"),
    [
        (Average, y, "an instance of graftwood.leaves.Leaf"),
        (Scripted(lambda rows: None), y, "Scripted.summarise must return numbers"),
        (Scripted(lambda rows: []), y, "Scripted.summarise must return numbers"),
        (Scripted(lambda rows: rows.y), y, "as many numbers for every leaf"),
        (Scripted(lambda rows: [1, 2, 3]), Y, "a row for each of 2 outputs"),
        (Scripted(result=lambda values, X: 1.0), y, "a result for each of 150 rows"),
        (Scripted(result=lambda values, X: values), y, "Scripted.combine must return"),
    ],
)
def test_a_faulty_leaf_is_named(leaf, target, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(leaf=leaf, max_depth=2).fit(X, target).predict(X)


def test_an_honest_causal_forest_recovers_a_known_effect(tmp_path):
    pages = [
        (Path(__file__).parents[2] / "docs" / name).read_text("utf-8")
        for name in ("custom-criteria.md", "custom-leaves.md")
    ]
    (source,) = {re.findall(r'title="treatment.pyx"\n(.*?)```', page, re.S)[0] for page in pages}
    (tmp_path / "treatment.pyx").write_text(source, "utf-8")
    criterion = compile_criteria(tmp_path / "treatment.pyx").TreatmentEffect(min_arm=20)

    rng = np.random.default_rng(1)
    X, new = rng.uniform(-1, 1, (2, 5000, 4))
    treated = rng.random(5000) < 0.4
    y = X[:, 0] + treated * np.where(X[:, 1] > 0, 2, -1) + 0.5 * rng.normal(size=5000)
    forest = RandomForestRegressor(
        40, criterion=criterion, leaf=Effect(), honest="tree", random_state=0
    )
    errors = forest.fit(X, y, sample_data=treated).predict(new) - np.where(new[:, 1] > 0, 2, -1)
    assert abs(errors.mean()) < 0.06
    assert np.abs(errors).mean() < 0.12
