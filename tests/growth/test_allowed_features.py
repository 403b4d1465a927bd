"""`interaction_cst` and `feature_weights`."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from oracle import assert_best_gains, assert_same_splits, left_sides
from scipy import sparse

from graftwood import DecisionTreeRegressor, ExtraTreesRegressor, RandomForestRegressor

rng = np.random.default_rng(0)
X = rng.integers(30, size=(150, 5)) - 10.0
Y = np.sin(X / 4).sum(axis=1) + X[:, 0] * X[:, 3] / 100 + rng.normal(0, 0.3, 150)


def features_above(model, table):
    """For each node, the set of features that it and its ancestors split on."""
    tree, visits = model.tree_, model.decision_path(table).toarray().astype(bool)
    return [
        set(tree.feature[np.flatnonzero(visits[rows.argmax(), : node + 1])]) - {-2}
        for node, rows in enumerate(visits.T)
    ]


@pytest.mark.parametrize(
    ("given", "groups"),
    [
        ([[0, 1], [1, 2, 3]], [{0, 1}, {1, 2, 3}, {4}]),
        ([[4]], [{4}, {0, 1, 2, 3}]),
        ("pairwise", list(map(set, combinations(range(5), 2)))),
        ("no_interactions", [{j} for j in range(5)]),
    ],
)
@pytest.mark.parametrize("how", ["plain", "sparse", "best first", "user's criterion"])
def test_each_split_is_the_best_that_its_path_allows(papers, given, groups, how):
    table = sparse.csr_array(X) if how == "sparse" else X
    model = DecisionTreeRegressor(
        criterion=papers.Variance if how == "user's criterion" else "squared_error",
        max_leaf_nodes=999 if how == "best first" else None,
        interaction_cst=given,
        max_depth=5,
    ).fit(table, Y)
    visits = model.decision_path(X).toarray().astype(bool)

    def sides(rows, depth):
        used = set(model.tree_.feature[np.flatnonzero(visits[rows[0]])[:depth]])
        allowed = set().union(*(group for group in groups if used <= group))
        return [side for j in allowed for side in left_sides(X[rows, j], False)]

    def gain(left, right):
        return (Y[left].mean() - Y[right].mean()) ** 2 / (1 / len(left) + 1 / len(right))

    assert_best_gains(model, gain, table, sides=sides)


@pytest.mark.parametrize("forest", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_groups_that_share_no_feature_give_an_additive_forest(forest, missing):
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(2, 2000))
    level = rng.integers(100, size=2000)
    frame = pd.DataFrame({"a": a, "near a": a + b / 9, "b": b, "level": pd.Categorical(level)})
    frame.loc[::7, "a"] = np.nan
    model = forest(8, interaction_cst=[["a", "level"]], missing=missing, max_features=2)
    model.set_params(random_state=0).fit(frame, a * b + a + level % 2)
    one, other = frame[:500], frame[500:1000].reset_index(drop=True)
    crossed = (p.assign(a=q["a"], level=q["level"]) for p, q in [(one, other), (other, one)])
    np.testing.assert_allclose(
        sum(map(model.predict, crossed)), model.predict(one) + model.predict(other), atol=1e-9
    )


def test_more_groups_than_a_word_has_bits():
    table = np.random.default_rng(2).random((400, 20))
    model = DecisionTreeRegressor(interaction_cst="pairwise").fit(table, table[:, 17:].sum(axis=1))
    assert max(map(len, features_above(model, table))) == 2
    assert model.get_n_leaves() == 400


def test_features_are_drawn_in_proportion_to_their_weights():
    weights = np.array([1, 0, 2, 3, 4])
    forest = RandomForestRegressor(10, feature_weights=weights, max_features=1, random_state=0)
    table = np.random.default_rng(3).random((1000, 5))
    features = np.concatenate([t.tree_.feature for t in forest.fit(table, table[:, 1]).estimators_])
    counts = np.bincount(features[features >= 0])
    assert counts[1] == 0
    np.testing.assert_allclose(counts / counts.sum(), weights / 10, atol=0.02)


def test_draws_are_without_replacement():
    """Feature 0 wins whenever it is among the two drawn."""
    forest = RandomForestRegressor(1500, feature_weights=[1, 1, 8], max_features=2, max_depth=1)
    forest.set_params(random_state=0).fit(X[:, :3], X[:, 0])
    share = np.mean([tree.tree_.feature[0] == 0 for tree in forest.estimators_])
    assert share == pytest.approx(0.1 + 0.1 / 9 + 0.8 / 2, abs=0.04)


def test_a_weight_of_zero_removes_a_feature():
    weighted = DecisionTreeRegressor(feature_weights=[1, 1, 1, 0, 0], min_samples_leaf=12)
    expected = DecisionTreeRegressor(min_samples_leaf=12).fit(X[:, :3], Y)
    assert_same_splits(weighted.fit(X, Y), expected)


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_a_feature_of_no_weight_never_affects_a_prediction(missing):
    table = np.column_stack([np.where(np.arange(150) % 5, X[:, 0], np.nan), X[:, 0]])
    model = DecisionTreeRegressor(feature_weights=[1, 0], missing=missing).fit(table, Y)
    np.testing.assert_array_equal(model.predict(table), model.predict(table * [1, -1]))


@pytest.mark.parametrize(
    "parameters",
    [
        *({"feature_weights": w} for w in ([1, 1], [0] * 5, [-1, 1, 1, 1, 1], [np.nan] * 5, "a")),
        *({"interaction_cst": groups} for groups in ([0, 1], [[5]], [["a"]], "all", [[0.5]])),
    ],
    ids=str,
)
def test_bad_values_are_refused_by_name(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        DecisionTreeRegressor(**parameters).fit(X, Y)
