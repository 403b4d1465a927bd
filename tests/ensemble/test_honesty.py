import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from graftwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from graftwood.ensemble import Sampler

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
y = X[:, 0] + RNG.normal(size=200)

both_kinds = pytest.mark.parametrize("honest", ["tree", "forest"])


def samples(forest):
    return [
        fitted_tree.sampler.sample(fitted_tree.seed)
        for fitted_tree in forest._state.ensemble.fitted_trees
    ]


def awkward_table(rng, n_rows):
    """A continuous column, one with ties, one with gaps and one of categories."""
    table = rng.normal(size=(n_rows, 4))
    table[:, 1] = table[:, 1].round(1)
    table[rng.random(n_rows) < 0.2, 2] = np.nan
    table[:, 3] = rng.integers(5, size=n_rows)
    return table


@both_kinds
@pytest.mark.parametrize(
    "forest",
    [
        RandomForestRegressor(min_samples_leaf=3),
        RandomForestRegressor(bootstrap=False, max_features=2, missing="surrogate"),
        RandomForestRegressor(bootstrap=False, max_samples=0.7, ccp_alpha=0.01),
        RandomForestRegressor(criterion="partial_linear", min_samples_leaf=6),
        RandomForestRegressor(criterion="absolute_error", max_leaf_nodes=9),
        ExtraTreesRegressor(),
        RandomForestClassifier(),
        RandomForestClassifier(class_weight="balanced_subsample", criterion="entropy"),
    ],
    ids=repr,
)
def test_the_rows_that_fill_the_leaves_have_no_effect_on_the_splits(forest, honest):
    rng = np.random.default_rng(1)
    forest = clone(forest).set_params(
        n_estimators=3, honest=honest, categorical_features=[3], random_state=0
    )

    def target(table):
        values = table[:, 0] + table[:, 3] % 2 + rng.normal(size=len(table))
        return values > 0.5 if isinstance(forest, RandomForestClassifier) else values

    table = awkward_table(rng, 300)
    labels = target(table)
    first = clone(forest).fit(table, labels)
    for index, (growing, filling) in enumerate(samples(first)):
        assert not (growing * filling).any()
        other = np.where(growing[:, None] > 0, table, awkward_table(rng, 300))
        # Levels are numbered by their counts in the whole table, so a shuffle must do for them.
        other[growing == 0, 3] = rng.permutation(table[growing == 0, 3])
        second = clone(forest).fit(other, np.where(growing > 0, labels, target(other)))
        before, after = first[index].tree_, second[index].tree_
        assert before.n_leaves > 3
        for name in "children_right", "feature", "threshold", "missing_go_to_left", "levels":
            assert_array_equal(getattr(before, name), getattr(after, name))
        assert_allclose(before.impurity, after.impurity, atol=1e-12)
        assert not np.array_equal(before.leaf_values, after.leaf_values)


@both_kinds
def test_a_leaf_holds_its_filling_rows_or_else_its_nearest_ancestors(honest):
    weights = np.random.default_rng(2).uniform(0.5, 2, 200)
    forest = RandomForestRegressor(4, honest=honest, bootstrap=False, random_state=0)
    n_empty = 0
    for tree, (_, filling) in zip(forest.fit(X, y, weights), samples(forest), strict=True):
        paths = tree.decision_path(X).toarray()
        totals = filling @ paths
        for path, prediction in zip(paths, tree.predict(X), strict=True):
            node = np.flatnonzero(path * totals)[-1]
            n_empty += tree.tree_.is_split[node]
            assert prediction == pytest.approx((filling * y) @ paths[:, node] / totals[node])
    assert n_empty > 100


@pytest.mark.parametrize("fraction", [0.001, 0.3, 0.5, 0.999])
def test_the_division_is_new_for_each_tree_or_shared(fraction):
    by_tree, shared = (
        Sampler(200, honest=honest, honest_fraction=fraction) for honest in ("tree", "forest")
    )
    for sampler, n_divisions in (by_tree, 3), (shared, 1):
        drawn = [sampler.sample(seed) for seed in range(3)]
        assert len({growing.tobytes() for growing, _ in drawn}) == n_divisions
        for growing, filling in drawn:
            assert growing.sum() == np.clip(round(200 * fraction), 1, 199)
            assert_array_equal(growing + filling, 1)


def test_no_row_of_an_honest_forest_does_both_jobs_even_after_a_warm_start():
    forest = RandomForestRegressor(10, honest="forest", warm_start=True, random_state=0).fit(X, y)
    forest.set_params(n_estimators=20, random_state=1).fit(X, y)
    growing, filling = np.sum(samples(forest), axis=0)
    assert not (growing * filling).any()
    assert np.count_nonzero(growing) == np.count_nonzero(filling) == 100


@both_kinds
def test_sorted_rows_are_divided_at_random(honest):
    x = np.linspace(0, 1, 400)
    forest = RandomForestRegressor(20, honest=honest, random_state=0).fit(x[:, None], x)
    assert_allclose(forest.predict([[0.1], [0.9]]), [0.1, 0.9], atol=0.02)


@both_kinds
def test_a_rows_out_of_bag_prediction_ignores_its_own_response(honest):
    forest = RandomForestRegressor(40, honest=honest, oob_score=True, random_state=0)
    before = clone(forest).fit(X, y)
    after = clone(forest).fit(X, np.where(np.arange(200) == 7, 1e6, y))
    assert before.oob_score_ > 0.2
    assert before.oob_prediction_[7] == pytest.approx(after.oob_prediction_[7])


@both_kinds
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_tiny_tables_fill_every_leaf(honest, n_rows):
    forest = RandomForestRegressor(10, honest=honest, random_state=0).fit(X[:n_rows], y[:n_rows])
    assert_allclose(forest.predict_weights(X) @ y[:n_rows], forest.predict(X))


@pytest.mark.parametrize("bad", [{"honest": True}, {"honest_fraction": 0}, {"honest_fraction": 1}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        RandomForestRegressor(**bad).fit(X, y)


def test_refitting_routes_a_row_on_a_threshold_as_prediction_does():
    tree = DecisionTreeRegressor().fit([[0], [2], [4]], [0, 1, 5])
    assert_array_equal(np.sort(tree.tree_.threshold[tree.tree_.is_split]), [1, 3])
    assert tree.refit_leaves([[1], [1], [9]], [10, 20, 70], [3, 1, 1]) is tree
    # The middle leaf is empty, and borrows from its parent.
    assert_allclose(tree.predict([[1], [2], [4]]), [12.5, 12.5, 70])
    assert_allclose(tree.predict_weights([[2]]).toarray(), [[0.75, 0.25, 0]])


def test_refitting_without_a_class_keeps_the_labels():
    tree = DecisionTreeClassifier().fit([[0], [1], [2]], ["a", "b", "c"])
    tree.refit_leaves([[0], [1], [2]], ["c", "c", "b"])
    assert_array_equal(tree.classes_, ["a", "b", "c"])
    assert_array_equal(tree.predict_proba([[0], [2]]), [[0, 0, 1], [0, 1, 0]])
    with pytest.raises(ValueError, match=r"not fitted on: \['z'\]"):
        tree.refit_leaves([[0], [1]], ["a", "z"])
    assert_array_equal(tree.predict([[0], [2]]), ["c", "b"])


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "partial_linear"])
def test_refitting_a_tree_on_its_own_table_changes_nothing(criterion):
    tree = DecisionTreeRegressor(criterion=criterion, min_samples_leaf=8).fit(X, y)
    before = tree.tree_.value
    assert_allclose(tree.refit_leaves(sparse.csc_array(X), y).tree_.value, before, atol=1e-12)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_refitting_balances_the_new_classes(class_weight):
    forest = RandomForestClassifier(2, class_weight=class_weight, min_samples_split=500)
    forest.fit(X, y > 0).refit_leaves(X, y > 1.5)
    assert_allclose(forest.predict_proba(X[:1]), 0.5)


def test_a_refitted_forest_keeps_its_splits_and_drops_out_of_bag_results():
    forest = RandomForestRegressor(30, oob_score=True, n_jobs=2, random_state=0).fit(X, y)
    leaves = forest.apply(X)
    forest.refit_leaves(X[:50], -y[:50])
    assert_array_equal(forest.apply(X), leaves)
    assert_allclose(forest.predict_weights(X) @ -y[:50], forest.predict(X), atol=1e-12)
    assert not hasattr(forest, "oob_score_")
    with pytest.raises(ValueError, match="2 outputs"):
        forest.refit_leaves(X, X[:, :2])


def test_refitting_keeps_monotonic_constraints():
    forest = RandomForestRegressor(5, monotonic_cst=[1], random_state=0).fit(X[:, :1], y)
    forest.refit_leaves(X[:, 1:2], y)
    assert np.diff(forest.predict(np.linspace(-3, 3, 200)[:, None])).min() > -1e-12
