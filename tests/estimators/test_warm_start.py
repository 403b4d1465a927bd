import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import graftwood as gw
from graftwood.criteria import NumpyCriteria, PartialLinear

RNG = np.random.default_rng(0)
X, COINS = RNG.normal(size=(400, 3)), np.sort(RNG.integers(2, size=400))


@pytest.mark.parametrize(
    "forest",
    [gw.RandomForestClassifier(25, oob_score=True), gw.QuantileForestRegressor(25)],
    ids=repr,
)
@pytest.mark.parametrize(
    "change",
    [
        lambda: {"X": X[::-1], "y": COINS[::-1]},
        lambda: {"X": X[np.lexsort([X[:, 0], COINS])], "y": COINS},  # y is the same
        lambda: {"X": X[1:], "y": COINS[1:]},
        lambda: {"X": X, "y": COINS, "groups": np.arange(400) // 2},
    ],
    ids=["reversed", "shuffled within classes", "shorter", "grouped"],
)
def test_no_row_is_scored_by_trees_that_saw_it_in_another_place(forest, change):
    forest = clone(forest).set_params(warm_start=True, random_state=0).fit(X, COINS)
    with pytest.raises(ValueError, match="same X, y and groups"):
        forest.set_params(n_estimators=30).fit(**change())
    assert len(forest) == 25


def test_later_out_of_bag_calls_refuse_a_forest_of_two_orders():
    forest = gw.RandomForestClassifier(5, warm_start=True).fit(X, COINS)
    shuffled = X[np.lexsort([X[:, 0], COINS])]
    forest.set_params(n_estimators=8).fit(shuffled, COINS)
    for table in X, shuffled:
        with pytest.raises(ValueError, match="training table of every tree"):
            forest.predict_proba(table, oob=True)


def test_a_new_level_is_learnt_and_saved(tmp_path):
    shops = pd.DataFrame({"shop": list("abc" * 20)})
    sales = np.tile([1.0, 2, 9], 20)
    forest = gw.RandomForestRegressor(2, warm_start=True).fit(shops[sales < 9], sales[sales < 9])
    gw.save(forest.set_params(n_estimators=4).fit(shops, sales), tmp_path / "model")
    assert_array_equal(gw.load(tmp_path / "model")[3].predict(shops), sales)


def test_save_writes_nothing_that_load_would_refuse(tmp_path):
    tree = gw.DecisionTreeRegressor().fit(X, COINS)
    tree._fitted = replace(tree._fitted, max_features=99)
    with pytest.raises(ValueError, match=r"cannot be saved.*max_features"):
        gw.save(tree, tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "duplicate", [lambda model: model, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_each_tree_has_the_parameters_that_it_was_grown_with(duplicate):
    forest = gw.RandomForestRegressor(1, criterion=PartialLinear(0), max_depth=2, warm_start=True)
    forest.fit(X, COINS).set_params(n_estimators=2, max_depth=3).fit(X, COINS)
    forest = duplicate(forest.refit_leaves(X, COINS).set_params(max_depth=9, criterion__feature=1))
    assert [(tree.max_depth, tree.criterion.feature) for tree in forest] == [(2, 0), (3, 0)]
    assert forest.estimator_.max_depth == 3


def test_the_trees_of_a_loaded_forest_get_the_criterion_that_it_was_given(tmp_path):
    variance = NumpyCriteria(
        statistics=lambda X, y, sample_data: np.hstack([y, y**2]),
        impurity=lambda sums, weight: sums[:, 1] / weight - (sums[:, 0] / weight) ** 2,
    )
    forest = gw.RandomForestRegressor(1, criterion=variance, max_depth=1).fit(X, COINS)
    gw.save(forest, tmp_path / "model")
    for other in (
        gw.load(tmp_path / "model", criterion=variance),
        pickle.loads(pickle.dumps(forest)),
    ):
        assert clone(other[0]).fit(X, COINS).get_depth() == 1


def test_no_tree_is_grown_twice_after_some_are_dropped():
    forest = gw.RandomForestRegressor(6, max_depth=1, warm_start=True, random_state=0).fit(X, COINS)
    forest.estimators_ = forest.estimators_[3:]
    assert len({tree.random_state for tree in forest.fit(X, COINS)}) == 6
