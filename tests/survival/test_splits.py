"""Every node's split is the best by the log-rank statistic, computed from its definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from survival.definitions import log_rank, outcomes, table

from graftwood.survival import RandomSurvivalForest, SurvivalTree


def candidates(X, min_leaf):
    for column in X.T:
        is_missing = np.isnan(column)
        for value in np.unique(column[~is_missing]):
            for missing_go_left in {False, is_missing.any()}:
                is_left = np.where(is_missing, missing_go_left, column <= value)
                if min_leaf <= is_left.sum() <= len(column) - min_leaf:
                    yield is_left


def check_nodes(model, X, y, weights):
    tree, unit = model.tree_, weights[weights > 0].min()
    visits = model.decision_path(X).toarray().T.astype(bool) & (weights > 0)
    for node, rows in enumerate(visits):
        splits = candidates(X[rows], model.min_samples_leaf)
        best = max((log_rank(y[rows], weights[rows], left, unit) for left in splits), default=-1)
        if tree.children_left[node] < 0:
            assert best < 0 or rows.sum() < model.min_samples_split
        else:
            chosen = log_rank(y[rows], weights[rows], visits[node + 1, rows], unit)
            assert_allclose([chosen, tree.gain[node]], best, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("decimals", [8, 1, 0])
@pytest.mark.parametrize("weighting", ["none", "counts", "uneven"])
def test_every_node_has_the_best_split(decimals, weighting):
    X, y = table(50, seed=decimals, decimals=decimals, n_features=3)
    rng = np.random.default_rng(decimals)
    X[rng.random(50) < 0.2, 1] = np.nan
    weights = {
        "none": np.ones(50),
        "counts": rng.integers(4, size=50),
        "uneven": rng.lognormal(0, 2, 50),
    }[weighting]
    check_nodes(SurvivalTree(min_samples_leaf=1 + decimals % 3).fit(X, y, weights), X, y, weights)


def test_the_trees_of_a_forest_count_repeated_rows():
    X, y = table(60, decimals=1)
    forest = RandomSurvivalForest(2, max_features=None, random_state=0).fit(X, y)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        check_nodes(tree, X, y, np.bincount(rows, minlength=60))


@pytest.mark.parametrize("n_rows", [8, 25, 100, 400, 1500, 20_000])
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_the_gain_is_scipys_statistic(n_rows, splitter):
    X, y = table(n_rows, decimals=4)
    model = SurvivalTree(max_depth=1, min_samples_leaf=1, splitter=splitter, random_state=0)
    leaves = model.fit(X, y).apply(X)
    sides = [y[leaves == leaf] for leaf in (1, 2)]
    samples = (stats.CensoredData.right_censored(side["time"], ~side["event"]) for side in sides)
    assert_allclose(model.tree_.gain[0], stats.logrank(*samples).statistic ** 2, rtol=1e-9)


def test_whole_weights_are_repeated_rows():
    X, y = table(200, decimals=1)
    counts = np.random.default_rng(0).integers(4, size=200)
    weighted = SurvivalTree(min_weight_fraction_leaf=0.1, random_state=0).fit(X, y, counts)
    repeated = SurvivalTree(min_weight_fraction_leaf=0.1, random_state=0)
    repeated.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_array_equal(weighted.unique_times_, repeated.unique_times_)
    assert_allclose(weighted.predict(X), repeated.predict(X))


@pytest.mark.parametrize("unit", [1e-200, 1e-3, 1e200])
@pytest.mark.parametrize("model", [SurvivalTree(), RandomSurvivalForest(5)])
def test_units_of_time_and_weight_do_not_matter(model, unit):
    X, y = table(300, decimals=1)
    weights = np.random.default_rng(0).uniform(0.2, 3, 300)
    model.set_params(min_samples_leaf=10, random_state=0)
    expected = model.fit(X, y, weights).predict(X)
    other = outcomes(y["event"], y["time"] * unit)
    assert_allclose(model.fit(X, other, weights * unit).predict(X), expected)


@pytest.mark.parametrize(
    ("event", "time"),
    [([1] * 8, [3] * 8), ([1] * 8, [0] * 8), ([0] * 7 + [1], range(8))],
    ids=["all at once", "all at time 0", "only the last"],
)
def test_a_node_with_nothing_to_compare_is_a_leaf(event, time):
    tree = SurvivalTree(min_samples_leaf=1).fit(np.arange(8)[:, None], outcomes(event, time))
    assert tree.get_n_leaves() == 1


def test_an_event_at_time_0_differs_from_censoring_then():
    y = outcomes([1] * 4 + [0] * 4, [0.0, -0.0] * 4)
    assert SurvivalTree().fit(np.arange(8)[:, None], y).predict([[0], [7]]).tolist() == [1, 0]


def test_levels_are_split_by_subsets():
    rng = np.random.default_rng(0)
    levels = rng.choice(list("abcdef"), 900)
    is_frail = np.isin(levels, list("ade"))
    y = outcomes(rng.random(900) < 0.7, rng.exponential(np.where(is_frail, 1, 5)))
    X = pd.DataFrame({"level": levels})
    tree = SurvivalTree(max_depth=1).fit(X, y)
    assert_array_equal(tree.predict(X) > tree.predict(X).mean(), is_frail)
    assert_allclose(tree.tree_.gain[0], log_rank(y, np.ones(900), is_frail))


def test_threads_and_sparse_tables_give_the_same_tree():
    X, y = table(15_000)
    X[X < 0] = 0
    expected = SurvivalTree(random_state=0).fit(X, y).predict(X)
    assert_array_equal(SurvivalTree(random_state=0, n_jobs=2).fit(X, y).predict(X), expected)
    assert_array_equal(
        SurvivalTree(random_state=0).fit(sparse.csr_array(X), y).predict(X), expected
    )
