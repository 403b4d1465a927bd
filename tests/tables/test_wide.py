"""Tables in which most columns are constant, or hold only small whole numbers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone

from graftwood import DecisionTreeClassifier, ExtraTreesClassifier, RandomForestClassifier
from graftwood.growth import rank_encode


def words(n_rows=400, n_words=3000):
    rng = np.random.default_rng(0)
    X = np.zeros((n_rows, n_words))
    cells = np.arange(n_rows).repeat(6), rng.zipf(1.2, 6 * n_rows) % n_words
    X[cells] = rng.choice([1, 2, -1, 0.5, np.nan], 6 * n_rows)
    X[:, -20:-10], X[:, -10:] = 7, np.nan  # constant, though every cell is stored
    return X, rng.integers(3, size=n_rows)


def assert_same_splits(first, second):
    for one, other in zip(first.estimators_, second.estimators_, strict=True):
        assert_array_equal(one.tree_.feature, other.tree_.feature)
        assert_array_equal(one.tree_.threshold, other.tree_.threshold)


@pytest.mark.parametrize("forest", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize("max_features", [1, "sqrt", 0.5, None])
def test_sparse_and_dense_grow_the_same_trees(forest, max_features):
    X, y = words()
    dense = forest(3, max_features=max_features, random_state=0, n_jobs=1).fit(X, y)
    stored = forest(3, max_features=max_features, random_state=0, n_jobs=2)
    assert_same_splits(dense, stored.fit(sparse.csr_array(X), y))


def test_constant_columns_count_as_draws():
    """The best column wins if it is drawn, or if none that varies is and it comes up next."""
    y = np.arange(8) // 4
    X = np.zeros((8, 20))
    X[:, 3], X[0, 4:8] = y, 1
    forest = RandomForestClassifier(3000, max_features=6, bootstrap=False, random_state=0)
    roots = np.array([each.tree_.feature[0] for each in forest.fit(X, y).estimators_])
    assert_allclose(np.mean(roots == 3), 6 / 20 + stats.hypergeom.pmf(0, 20, 5, 6) / 5, atol=0.025)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_a_table_in_which_nothing_varies(layout):
    tree = DecisionTreeClassifier(max_features=2).fit(layout(np.zeros((6, 9))), np.arange(6) % 2)
    assert tree.get_n_leaves() == 1


@pytest.mark.parametrize("n_rows", [20, 300])
@pytest.mark.parametrize("odd", [0, -0.0, 255, 256, -1, 0.5, 1e-300, 1 + 2**-52, 2.0**52, np.nan])
def test_one_odd_value_among_small_whole_numbers(odd, n_rows):
    X = np.arange(n_rows)[:, None] % 3 * 1.0
    X[-1] = odd
    table = pickle.loads(pickle.dumps(rank_encode(X, np.zeros(1, np.int32), False)))
    assert_array_equal(table.codes(0, np.arange(n_rows)), np.unique(X, return_inverse=True)[1].flat)


@pytest.mark.parametrize("shape", [(7, 9), (8, 8), (21, 75), (64, 141)])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.flipud, np.fliplr])
@pytest.mark.parametrize("low, high", [(0, 2), (1, 4), (-3, 3), (-128, 128)])
def test_ranks_of_bytes(shape, layout, low, high):
    X = layout(np.random.default_rng(0).integers(low, high, shape, np.int8))
    table = rank_encode(X, np.zeros(shape[1], np.int32), False)
    codes = [table.codes(j, np.arange(shape[0])) for j in range(shape[1])]
    assert_array_equal(codes, stats.rankdata(X.T, "dense", axis=1) - 1)


def test_rows_without_weight_make_no_column_vary():
    X, y = words()
    forest = RandomForestClassifier(3, bootstrap=False, random_state=0)
    weighted = clone(forest).fit(X, y, sample_weight=np.arange(400) < 300)
    assert_same_splits(weighted, forest.fit(X[:300], y[:300]))
