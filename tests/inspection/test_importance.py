import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import mean_absolute_error, r2_score

import graftwood as gw

rng = np.random.default_rng(0)
X = np.c_[rng.normal(size=(300, 3)).clip(0), np.zeros(300)]
y = 3 * X[:, 0] + X[:, 1] + rng.normal(size=300) / 10


def importance(model, X, y, **options):
    return gw.oob_permutation_importance(model, X, y, random_state=0, **options)


@pytest.mark.parametrize("criterion", ["squared_error", "partial_linear"])
def test_equals_predicting_tree_by_tree(criterion):
    model = gw.RandomForestRegressor(4, criterion=criterion, min_samples_leaf=20, random_state=0)
    model.fit(X, y)
    is_out = np.array([~np.isin(np.arange(300), rows) for rows in model.estimators_samples_])
    scored = is_out.any(axis=0)

    def score(table):
        sums = (np.array([tree.predict(table) for tree in model]) * is_out).sum(axis=0)
        return r2_score(y[scored], sums[scored] / is_out.sum(axis=0)[scored])

    result = importance(model, X, y, n_repeats=1)
    assert result.baseline == pytest.approx(score(X))
    for j in range(4):
        shuffled = X.copy()
        shuffled[:, j] = X[np.random.RandomState(0).permutation(300), j]
        assert result.importances[j, 0] == pytest.approx(score(X) - score(shuffled), abs=1e-12)


def test_noise_with_many_values_is_not_important():
    frame = pd.DataFrame({"signal": np.where(X[:, 0] > 0, "a", "b"), "noise": X[:, 2] + X[:, 1]})
    labels = np.where((X[:, 0] > 0) ^ (np.arange(300) % 10 == 0), "yes", "no")
    model = gw.RandomForestClassifier(40, oob_score=True, random_state=0).fit(frame, labels)
    result = importance(model, frame, labels, metric="accuracy")
    assert result.baseline == model.oob_score_
    assert result.importances_mean[0] > 0.25
    assert abs(result.importances_mean[1]) < 0.05


def test_sparse_input_and_threads_change_nothing():
    model = gw.RandomForestRegressor(200, max_depth=3, random_state=0).fit(X, y)
    dense, matrix = X.copy(), sparse.csr_array(X)
    expected = importance(model, dense, y, n_repeats=2).importances
    model.set_params(n_jobs=2)
    np.testing.assert_array_equal(importance(model, matrix, y, n_repeats=2).importances, expected)
    np.testing.assert_array_equal(dense, X)
    np.testing.assert_array_equal(matrix.toarray(), X)


@pytest.mark.parametrize("kind", [gw.QuantileForestRegressor, gw.GradientForestRegressor])
def test_other_forests_are_scored_on_what_they_predict(kind):
    model = kind(30, bootstrap=True, random_state=0).fit(X, y)
    result = importance(model, X, y, n_repeats=1)
    assert result.baseline == pytest.approx(r2_score(y, model.predict(X, oob=True)))
    assert result.importances[0] > result.importances[1] > result.importances[2]


def test_another_metric():
    model = gw.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    result = importance(model, X, y, metric=lambda *pair: -mean_absolute_error(*pair))
    assert result.baseline == pytest.approx(-np.abs(model.oob_prediction_ - y).mean())
    assert result.importances_mean.argmax() == 0


def test_refusals_name_the_cause():
    model = gw.RandomForestRegressor(3, random_state=0).fit(X, y)
    for error, cause, arguments in [
        (ValueError, "training table", (model, X[:-1], y[:-1])),
        (ValueError, "same order", (model, X[::-1], y[::-1])),
        (ValueError, "training responses", (model, X, y[::-1])),
        (ValueError, "bootstrap", (gw.ExtraTreesRegressor(2).fit(X, y), X, y)),
        (TypeError, "needs a forest", (gw.DecisionTreeRegressor().fit(X, y), X, y)),
    ]:
        with pytest.raises(error, match=cause):
            importance(*arguments)
