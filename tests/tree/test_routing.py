import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from graftwood import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from graftwood.tree import Router, Skimmer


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


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "i2", "u2", "i1", "u1", "?"])
@pytest.mark.parametrize(("n_features", "depth"), [(6, 9), (70, 9), (900, 9), (900, 2)])
def test_tables_are_read_as_they_lie(dtype, n_features, depth):
    """Narrow or wide, and with few or many of its features in use, a table takes another path."""
    rng = np.random.default_rng(0)
    X = rng.integers(-200, 200, (300, n_features))
    X = (X > 0 if dtype == "?" else X).astype(dtype)
    if X.dtype.kind == "f":
        X[rng.random(X.shape) < 0.05] = np.nan
    forest = RandomForestRegressor(3, max_depth=depth, max_features=2, random_state=0)
    forest.fit(X[:250].astype(float), rng.normal(size=250))
    expected = np.array([[walk(each.tree_, row) for each in forest] for row in X.astype(float)])
    router = Router([each.tree_ for each in forest])
    backwards = np.ascontiguousarray(X[::-1, ::-1])[::-1, ::-1]
    for given in X, np.asfortranarray(X), backwards, sparse.csr_array(X):
        leaves = router.leaves(given, None, 0, 300).T
        nodes = [each.tree_.leaf_nodes[found] for each, found in zip(forest, leaves, strict=True)]
        assert_array_equal(np.transpose(nodes), expected)
        assert_array_equal(forest.apply(given), expected)


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_many_classes_give_the_same_answers_once_their_zeros_are_skipped(n_outputs):
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(size=(1500, 3)),
        np.arange(1500 * n_outputs).reshape(n_outputs, -1).T.squeeze() % 300,
    )
    forest = RandomForestClassifier(3, min_samples_leaf=3, random_state=0).fit(X, y)
    first = np.array(forest.predict_proba(X[:5]))
    shares = np.array(forest.predict_proba(X))
    assert_array_equal(shares[..., :5, :], first)
    by_output = shares.reshape(n_outputs, 1500, -1)
    classes = np.reshape(forest.classes_, (n_outputs, -1))
    expected = np.take_along_axis(classes, by_output.argmax(axis=2), axis=1)
    assert_array_equal(forest.predict(X), expected.T.squeeze())


@pytest.mark.parametrize("n_rows", [1, 900])
@pytest.mark.parametrize("n_numbers", [1, 300])
def test_levels_in_many_trees(n_rows, n_numbers):
    """Few levels with low and with high codes, and many levels, whose ranks differ by tree."""
    rng = np.random.default_rng(0)
    levels = rng.integers([5, 8, 60, 200], size=(900, 4))
    levels[:60, 1] = np.arange(60) - 60  # these have no weight, but take the low codes
    X = np.column_stack([levels, rng.normal(size=(900, n_numbers)) * (np.arange(n_numbers) == 0)])
    y = levels % 3 @ [1, 1, 2, 2] % 4
    X[rng.random(X.shape) < 0.05] = np.nan
    X[:, 5:] = 0
    forest = RandomForestClassifier(19, categorical_features=range(4), max_depth=7, random_state=0)
    forest.fit(X, y, np.arange(900) >= 60)
    X[::9, :4] = 777

    def walk_levels(tree, row):
        node = 0
        while tree.is_split[node]:
            value, rule = row[tree.feature[node]], tree.node_rules[node]
            if np.isnan(value):
                left = tree.missing_go_to_left[node]
            elif np.isnan(tree.threshold[node]):
                left = (value in tree.rule_levels(rule)) != bool(tree.rules["flags"][rule] & 2)
            else:
                left = value <= tree.threshold[node]
            node = node + 1 if left else tree.children_right[node]
        return node

    codes = forest._state.schema.read(X)[:n_rows:7]
    expected = [[walk_levels(each.tree_, row) for each in forest] for row in codes]
    assert_array_equal(forest.apply(X[:n_rows])[::7], expected)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_trees_that_are_long_runs_of_zeros(container):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 4, (300, 400)) * (rng.random((300, 400)) < 0.01) * 2.0
    forest = RandomForestRegressor(3, max_features=5, random_state=0).fit(X, rng.normal(size=300))
    assert min(each.get_depth() for each in forest) > 50
    X = np.where(rng.random(X.shape) < 0.002, np.nan, X / 2)  # some are on the thresholds
    expected = [[walk(each.tree_, row) for each in forest] for row in X]
    assert_array_equal(forest.apply(container(X)), expected)


def with_sieve(trees, X):
    """A router that has been given X until it built its sieve."""
    router = Router(trees)
    for _ in range(100):
        router.leaves(X, None, 0, len(X))
        if router.has_sieve:
            break
    return router


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "u1"])
@pytest.mark.parametrize("n_classes", [0, 2, 30])
def test_sifted_rows_reach_the_right_leaves(dtype, n_classes):
    rng = np.random.default_rng(0)
    X = rng.integers([2, 1, 9, 100], size=(500, 4)) * 2.0
    X[:, 2:][rng.random((500, 2)) < 0.1] = np.nan
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    forest = kind(3, random_state=0).fit(X, np.arange(500) % (n_classes or 500))
    trees = [each.tree_ for each in forest]
    trees.insert(
        1, kind(1, min_samples_split=999).fit(X, np.arange(500) % (n_classes or 9))[0].tree_
    )
    rows = rng.integers([3, 3, 18, 200], size=(1000, 4)).astype(dtype)  # many are on thresholds
    if rows.dtype.kind == "f":  # only the second block has missing values
        odd = rng.choice([np.nan, np.inf, -np.inf], (100, 4))
        rows[900:] = np.where(rng.random((100, 4)) < 0.3, odd, rows[900:])
        rows[::3] = np.nextafter(rows[::3], np.inf)
    router = with_sieve(trees, rows)
    assert router.has_sieve
    ends = [[walk(tree, row) for row in rows[3:].astype(float)] for tree in trees]
    leaves = router.leaves(np.asfortranarray(rows), None, 3, 1000).T
    assert_array_equal([tree.leaf_nodes[x] for tree, x in zip(trees, leaves, strict=True)], ends)
    total = sum(tree.value[x] for tree, x in zip(trees, ends, strict=True))
    assert_array_equal(router.means(rows, None, 3, 1000, 4), total / 4)
    alike = np.arange(997) % 3  # so that most subtrees are skipped
    assert_array_equal(router.means(rows[3:][alike], None, 0, 997, 1), total[alike])


@pytest.mark.parametrize("depth", [254, 255])
def test_the_deepest_tree_that_can_be_sifted(depth):
    X, y = np.arange(depth + 1.0)[:, None], np.arange(depth + 1) % 2
    tree = DecisionTreeRegressor().fit(X, y).tree_
    assert tree.max_depth == depth
    rows = np.tile(X, (2, 1))
    router = with_sieve([tree], rows)
    assert router.has_sieve == (depth == 254)
    assert_array_equal(router.means(rows, None, 0, len(rows), 1).ravel(), np.tile(y, 2))


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 5}, {"categorical_features": [0]}])
def test_rows_that_leave_early_get_the_likeliest_class(n_outputs, settings):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(20, size=5000), rng.normal(size=(5000, 2))]
    y = np.digitize(X[:, 1:] + rng.normal(size=(5000, 2)) / 2, [-1, 1])[:300, :n_outputs].squeeze()
    forest = RandomForestClassifier(22, random_state=0, **settings).fit(X[:300], y)
    for rows in X[:200], X, X, sparse.csr_array(X) if not settings else X[:40]:
        labels = forest.predict(rows)
        assert_array_equal(labels, np.argmax(forest.predict_proba(rows), axis=-1).T)


@pytest.mark.parametrize(
    "settings", [{}, {"categorical_features": [0, 1]}, {"missing": "surrogate"}]
)
def test_skimming_agrees_with_packed_trees(settings):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers([6, 40], size=(300, 2)), rng.normal(size=(300, 2))]
    y = (X[:, :2] % 3).sum(axis=1) + (X[:, 2] > 0)
    X[rng.random(X.shape) < 0.1] = np.nan
    forest = RandomForestClassifier(4, random_state=0, **settings).fit(X, y)
    trees, X = [each.tree_ for each in forest], forest._state.schema.read(X)
    skimmer, router = Skimmer(trees), Router(trees)
    for skipped in None, rng.integers(256, size=(4, 38), dtype=np.uint8):
        task = X, skipped, 5, 300
        assert_array_equal(skimmer.leaves(*task), router.leaves(*task))
        assert_array_equal(skimmer.means(*task, 3), router.means(*task, 3))
        assert_array_equal(skimmer.likeliest(*task), router.likeliest(*task))
