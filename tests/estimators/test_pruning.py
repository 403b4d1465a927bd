import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from specimens import Spread

import graftwood as gw
from graftwood import plot_pruning

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
y = 2 * (X[:, 0] > 0) + 2 * (X[:, 1] > 0.5) + RNG.normal(size=400) / 2
WEIGHTS = RNG.integers(0, 4, 400)
MESSY = pd.DataFrame(
    {
        "x": np.where(RNG.random(400) < 0.1, np.nan, X[:, 0]),
        "few": np.array(list("abcd"))[np.digitize(X[:, 1], [-1, 0, 0.5])],
        "many": [f"level {each}" for each in np.argsort(np.argsort(y + RNG.normal(size=400))) // 5],
    }
)


@pytest.mark.parametrize(
    ("model", "target", "power"),
    [
        (gw.DecisionTreeRegressor(min_samples_leaf=20), y, 2),
        (gw.DecisionTreeRegressor(criterion="absolute_error", max_depth=3), y, 1),
        (gw.DecisionTreeRegressor(monotonic_cst=[1, 1, 1], max_depth=3), y, 2),
        (gw.GradientTreeRegressor(degree=1, min_samples_leaf=40), y, 2),
        (gw.DecisionTreeClassifier(max_depth=3), np.digitize(y, [1, 3]), 2),
    ],
    ids=["mean", "median", "monotonic", "lines", "classes"],
)
def test_the_table_equals_fitting_each_fold_at_each_alpha(model, target, power):
    model = clone(model).set_params(ccp_alpha="cv", random_state=0).fit(X, target, WEIGHTS)
    table, errors = model.pruning_table_, []
    folds = model._state.sampler.folds(10, 0)
    assert_array_equal(np.sum(folds, axis=0), WEIGHTS > 0)
    for alpha, n_leaves in zip(table["ccp_alpha"], table["n_leaves"], strict=True):
        tree = clone(model).set_params(ccp_alpha=alpha)
        assert tree.fit(X, target, WEIGHTS).get_n_leaves() == n_leaves
        misses = np.zeros(400)
        for fold in folds:
            tree.set_params(ccp_alpha=alpha if n_leaves > 1 else 1e99)
            tree.fit(X, target, WEIGHTS * ~fold)
            if hasattr(tree, "classes_"):
                misses[fold] = ((tree.predict_proba(X) - np.eye(3)[target]) ** 2).sum(axis=1)[fold]
            else:
                misses[fold] = np.abs(tree.predict(X) - target)[fold] ** power
        errors.append(np.average(misses, weights=WEIGHTS))
    assert_allclose(table["cv_error"], errors)
    bar = min(errors) + table["cv_std_error"][np.argmin(errors)]
    assert model.get_n_leaves() == table["n_leaves"][table["cv_error"] <= bar].min()
    plain = clone(model).set_params(ccp_alpha=model.ccp_alpha_).fit(X, target, WEIGHTS)
    assert_array_equal(model.predict(X), plain.predict(X))


def test_the_standard_error_is_that_of_the_folds():
    model = gw.DecisionTreeRegressor(ccp_alpha="cv", max_depth=1, random_state=0).fit(X, y)
    errors = [np.mean((y[f] - y[~f].mean()) ** 2) for f in model._state.sampler.folds(10, 0)]
    assert model.pruning_table_["cv_std_error"][0] == pytest.approx(
        np.std(errors, ddof=1) / 10**0.5
    )


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
def test_it_finds_the_true_tree_in_any_units_and_none_in_noise(scale):
    model = gw.DecisionTreeRegressor(ccp_alpha="cv", random_state=0, n_jobs=2)
    assert model.fit(X, scale * y).get_n_leaves() == 4
    assert model.fit(X, scale * y[::-1]).get_n_leaves() == 1
    assert model.fit(X, np.full(400, scale)).get_n_leaves() == 1


def test_a_rare_class_keeps_its_split():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(4000, 3))
    labels = rng.random(4000) < np.where(table[:, 0] > 1, 0.4, 0.01)
    tree = gw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0).fit(table, labels).tree_
    assert tree.n_leaves == 2 and tree.feature[0] == 0


def test_folds_keep_groups_whole():
    groups = np.arange(400) // 10
    model = gw.DecisionTreeRegressor(ccp_alpha="cv", random_state=0)
    assert model.fit(X[groups], y[::-1][groups]).get_n_leaves() > 20
    assert model.fit(X[groups], y[::-1][groups], groups=groups).get_n_leaves() < 3


def test_the_table_is_saved_printed_and_plotted():
    model = gw.QuantileTreeRegressor(ccp_alpha="cv", random_state=0).fit(MESSY, y)
    table = pickle.loads(pickle.dumps(model)).pruning_table_
    pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(model.pruning_table_))
    assert repr(table).splitlines()[0].split() == list(table)
    ax = plot_pruning(model, ax=Figure().subplots())
    assert_array_equal(ax.lines[0].get_data(), [table["n_leaves"], table["cv_error"]])
    assert ax.lines[-1].get_xdata() == model.get_n_leaves()


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (gw.DecisionTreeRegressor(), np.c_[y, -y]),
        (gw.DecisionTreeRegressor(criterion="absolute_error"), y),
        (gw.QuantileTreeRegressor(min_samples_leaf=5), y),
        (gw.DecisionTreeClassifier(class_weight="balanced"), y > 1),
    ],
    ids=["mean", "median", "quantile", "classes"],
)
def test_pruning_afterwards_equals_pruning_in_the_fit(model, target, missing):
    full = clone(model).set_params(missing=missing, random_state=0).fit(MESSY, target, WEIGHTS)
    n_leaves = full.get_n_leaves()
    for alpha in 0, 0.003, 0.05, 99:
        pruned = pickle.loads(pickle.dumps(full.prune(alpha / 2).prune(alpha).prune(0)))
        assert pruned.ccp_alpha == alpha
        expected = clone(pruned).fit(MESSY, target, WEIGHTS)
        assert_array_equal(pruned.apply(MESSY), expected.apply(MESSY))
        assert_allclose(pruned.tree_.value, expected.tree_.value, atol=1e-12)
        assert (pruned.predict_weights(MESSY) != expected.predict_weights(MESSY)).nnz == 0
    assert full.get_n_leaves() == n_leaves > 1 == pruned.get_n_leaves()


def test_a_pruned_honest_tree_predicts_from_its_filling_rows():
    tree = gw.RandomForestRegressor(1, honest="tree", random_state=0).fit(X, y)[0].prune(0.01)
    assert_allclose(tree.predict(X), tree.predict_weights(X) @ y)


def test_refusals_name_the_cause():
    with pytest.raises(ValueError, match="or 'cv'"):
        gw.DecisionTreeRegressor(ccp_alpha="auto").fit(X, y)
    with pytest.raises(ValueError, match="two groups"):
        gw.DecisionTreeRegressor(ccp_alpha="cv").fit(X, y, groups=np.zeros(400))
    with pytest.raises(ValueError, match="GridSearchCV"):
        gw.DecisionTreeRegressor(ccp_alpha="cv", leaf=Spread()).fit(X, y)
    tree = gw.DecisionTreeRegressor(leaf=Spread(), max_depth=2).fit(X, y)
    with pytest.raises(ValueError, match=r"Spread.*fit again"):
        tree.prune(0.1)
    with pytest.raises(ValueError, match="ccp_alpha='cv'"):
        plot_pruning(tree)
    assert not hasattr(tree, "ccp_alpha_")


def test_a_tree_whose_fit_takes_no_sample_data_has_a_path():
    outcomes = np.rec.fromarrays([WEIGHTS > 0, np.exp(y)], names="event,time")
    tree = gw.SurvivalTree(max_depth=2, random_state=0)
    alphas = tree.cost_complexity_pruning_path(X, outcomes).ccp_alphas
    assert tree.fit(X, outcomes).get_n_leaves() >= len(alphas) > 1
