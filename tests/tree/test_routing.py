import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from graftwood import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor


def walk(tree, row):
    node = 0
    while tree.children_left[node] >= 0:
        value = row[tree.feature[node]]
        left = tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        node = tree.children_left[node] if left else tree.children_right[node]
    return node


@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [1, 7, 700])
def test_rows_on_and_beside_thresholds_reach_the_right_leaves(container, n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5)) * [1, 1e-60, 1e60, 1, 3] + [0, 0, 0, 1.7e9, 0]
    X[:, 4] = X[:, 4].round()
    forest = RandomForestRegressor(11, random_state=0).fit(X, rng.normal(size=200))
    trees = [each.tree_ for each in forest]
    rows = np.empty((n_rows, 5))
    for j in range(5):
        cuts = np.concatenate([tree.threshold[tree.feature == j] for tree in trees])
        near = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), 0, -0.0]
        rows[:, j] = rng.choice(near, n_rows)
    for given in rows, np.where(rng.random(rows.shape) < 0.2, np.nan, rows):
        expected = [[walk(tree, row) for tree in trees] for row in given]
        assert_array_equal(forest.apply(container(given)), expected)


def test_rows_in_many_blocks():
    X = sparse.random_array((400, 30_000), density=1e-3, format="csr", random_state=0)
    y = np.arange(400.0)
    assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


def test_a_trees_arrays_are_read_only():
    tree = DecisionTreeRegressor().fit([[0], [1]], [0, 1]).tree_
    for name in "children_left", "feature", "threshold", "impurity", "value", "rules", "is_split":
        with pytest.raises(ValueError, match="read-only"):
            getattr(tree, name)[0] = 0


@pytest.mark.parametrize("n_classes", [2, 3, 300])
@pytest.mark.parametrize("settings", [{}, {"max_depth": 3}, {"min_samples_split": 10**6}])
def test_probabilities_are_the_mean_of_the_leaves(n_classes, settings):
    rng = np.random.default_rng(n_classes)
    X, y = rng.integers(9, size=(900, 4)) * 2.0, np.arange(900) % n_classes
    forest = RandomForestClassifier(13, random_state=0, **settings).fit(X, y)
    rows = np.where(rng.random(X.shape) < 0.1, np.nan, rng.integers(18, size=X.shape))
    trees = [each.tree_ for each in forest]
    expected = [sum(tree.value[walk(tree, row), 0] for tree in trees) / 13 for row in rows]
    assert_array_equal(forest.predict_proba(rows), expected)
