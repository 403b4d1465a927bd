import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import graftwood as gw
from graftwood.custom import CustomForest, CustomTree, Trend, assign_folds, cross_fit, parameters

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
y = np.exp(X[:, 0] + RNG.normal(size=200))


@parameters
class LogForest(CustomForest):
    smoothing: int = 4

    def tree_parameters(self, n_features):
        return {"min_samples_leaf": self.smoothing, "max_features": n_features - 1}

    def encode_y(self, y):
        return np.log(y)

    def decode_y(self, y):
        return np.exp(y[:, 0])


def test_it_is_the_forest_that_its_methods_describe():
    mine = LogForest(20, smoothing=7, random_state=0).fit(X, y)
    plain = gw.RandomForestRegressor(20, min_samples_leaf=7, max_features=2, random_state=0)
    expected = plain.fit(X, np.log(y)).predict(X)
    for twin in mine, clone(mine).fit(X, y), pickle.loads(pickle.dumps(mine)):
        assert_array_equal(twin.predict(X), expected)
        assert (twin.smoothing, twin.min_samples_leaf) == (7, 1)
    assert type(mine[0]) is CustomTree
    assert_array_equal(mine[3].predict(X), plain[3].predict(X))


@pytest.mark.parametrize("oob", [False, True])
def test_the_leaves_rows_give_the_predictions(oob):
    forest = LogForest(40, honest="tree", random_state=0).fit(X, y, RNG.random(200))
    fit, means = forest.snapshot(), []
    for (rows, starts, stops), weights in fit.leaf_rows():
        members = [rows[start:stop] for start, stop in zip(starts, stops, strict=True)]
        means.append(np.array([np.average(fit.y[m, 0], weights=weights[m]) for m in members]))

    def write(leaves, out):
        values = np.column_stack([mean[leaf] for mean, leaf in zip(means, leaves.T, strict=True)])
        out[:] = values.mean(axis=1, where=leaves >= 0)

    assert_allclose(fit.from_leaves(X, write, oob=oob), forest.predict(X, oob=oob))


def test_a_snapshot_keeps_its_own_data_and_goes_with_its_fit():
    data = X[:, 0].copy()
    forest = LogForest(3).fit(X, y, sample_data=data)
    fit, data[:] = forest.snapshot(), 0
    assert forest.snapshot() is fit
    assert forest.refit_leaves(X[:50], y[:50]).snapshot().sample_data is None
    assert_array_equal(fit.sample_data, X[:, :1])
    fit = weakref.ref(fit)
    gc.collect()
    assert fit() is None


def test_extras_stay_with_their_fit():
    forest = LogForest(3).fit(X, y, extras=lambda fit: {"knots": [1, len(fit.trees)]})
    with pytest.raises(ValueError, match=r"extras cannot be named \['y'\]"):
        forest.fit(X, y, extras=lambda fit: {"y": y})
    assert_array_equal(pickle.loads(pickle.dumps(forest)).snapshot().extras["knots"], [1, 3])
    assert "knots" not in forest.fit(X, y).snapshot().extras


def test_a_trend_learns_curves_levels_and_gaps_without_its_own_fold():
    table = np.c_[X[:, 0], np.arange(200) % 3, np.where(X[:, 2] > 1, np.nan, 0.1 * X[:, 2])]
    target = np.abs(table[:, 0]) + 2 * (table[:, 1] == 1) + 3 * np.isnan(table[:, 2])
    arguments = np.ones(200), np.array([0, 3, 0]), np.arange(200) % 4
    by_fold = Trend.fit(table, target, *arguments).predict(table)
    assert np.abs(by_fold - (target - target.mean())).mean() < 0.05
    other = Trend.fit(table, np.where(arguments[2] == 1, y, target), *arguments)
    assert_allclose(other.predict(table)[1], by_fold[1])


def test_a_metric_sees_y_as_the_user_gave_it():
    forest = LogForest(30, oob_score=lambda y, predictions: y.max(), random_state=0)
    assert forest.fit(X, y).oob_score_ == pytest.approx(y.max())


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="does not define score_predictions"):
        LogForest(oob_score=True).fit(X, y)
    with pytest.raises(ValueError, match="same y"):
        LogForest(2, warm_start=True).fit(X, y).set_params(n_estimators=4).fit(X, y + 1)

    class Misspelt(CustomForest):
        def tree_parameters(self, n_features):
            return {"criteria": "poisson"}

    with pytest.raises(ValueError, match=r"Misspelt.tree_parameters returned \['criteria'\]"):
        Misspelt().fit(X, y)


def test_cross_fit_is_as_good_as_least_squares_on_the_rows_that_hold_the_weight():
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(2000, 12)), np.where(np.arange(2000) < 100, 2000.0, 1)
    mean = table.sum(axis=1) / 2
    target, folds = mean + rng.normal(size=2000), assign_folds(weights, None, 0)
    found = cross_fit(table, target, weights, np.zeros(12, int), folds)
    plain = table @ np.linalg.lstsq(table[:80], target[:80])[0]  # as many as four folds have
    assert np.std(found - mean) < 1.5 * np.std(plain - mean)
