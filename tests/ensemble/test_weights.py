import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from graftwood import (
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(120, 3)), RNG.normal(size=(40, 3))
Y = X[:, :2] + RNG.normal(size=(120, 2))
WEIGHTS = RNG.uniform(0.2, 3, 120) * (RNG.random(120) > 0.1)

SAMPLINGS = [
    {},
    {"max_samples": 0.4},
    {"bootstrap": False, "max_samples": 0.6},
    {"bootstrap": False},
]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("honest", [None, "tree", "forest"])
@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
def test_weights_reproduce_predictions(sampling, honest, weights):
    has_oob = sampling != {"bootstrap": False}
    forest = RandomForestRegressor(
        12, min_samples_leaf=2, honest=honest, random_state=0, **sampling
    ).fit(X, Y, weights)
    matrix = forest.predict_weights(NEW)
    assert isinstance(matrix, sparse.csr_array)
    assert matrix.has_canonical_format and matrix.data.min() > 0
    assert_allclose(matrix.sum(axis=1), 1)
    assert_allclose(matrix @ Y, forest.predict(NEW), atol=1e-12)
    if not has_oob:
        with pytest.raises(ValueError, match="none is out of bag"):
            forest.predict_weights(X, oob=True)
        return
    is_out = np.array([np.bincount(s, minlength=120) == 0 for s in forest.estimators_samples_])
    sums = np.einsum("tr,trk->rk", is_out, [tree.predict(X) for tree in forest])
    matrix = forest.predict_weights(X, oob=True)
    assert not matrix.diagonal().any()
    assert_allclose(matrix.sum(axis=1), is_out.any(axis=0))
    assert_allclose(matrix @ Y * is_out.sum(axis=0)[:, None], sums, atol=1e-12)


def test_weights_follow_their_definition():
    forest = RandomForestRegressor(7, min_samples_leaf=4, random_state=1).fit(X, Y[:, 0])
    expected = np.zeros((40, 120))
    trees = zip(forest.apply(NEW).T, forest.apply(X).T, forest.estimators_samples_, strict=True)
    for new, old, sample in trees:
        counts = (new[:, None] == old) * np.bincount(sample, minlength=120)
        expected += counts / counts.sum(axis=1, keepdims=True) / 7
    assert_allclose(forest.predict_weights(NEW).toarray(), expected)
    each = sum(tree.predict_weights(NEW) for tree in forest)
    assert_allclose(each.toarray() / 7, expected)


def test_one_leaf_shares_out_the_sample_weights():
    tree = DecisionTreeRegressor().fit([[0], [0], [0]], [0, 10, 4], [1, 3, 0])
    assert_array_equal(tree.predict_weights([[5]]).toarray(), [[0.25, 0.75, 0]])


@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample", {0: 5, 2: 0}])
def test_weights_reproduce_probabilities(class_weight):
    labels = np.digitize(Y[:, 0], [-1, 0])
    forest = RandomForestClassifier(
        9, min_samples_leaf=5, class_weight=class_weight, random_state=0
    ).fit(X, labels)
    shares = forest.predict_weights(NEW) @ np.eye(3)[labels]
    assert_allclose(shares, forest.predict_proba(NEW), atol=1e-12)


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_weights_hold_with_gaps_categories_and_pruning(missing):
    table = pd.DataFrame(np.where(np.eye(120, 3).cumsum(0).cumsum(0) % 7 == 0, np.nan, X))
    table = table.add_prefix("x").assign(kind=pd.Categorical(np.arange(120) % 5))
    forest = RandomForestRegressor(20, missing=missing, ccp_alpha=0.02, random_state=0)
    forest.fit(table, Y)
    assert_allclose(forest.predict_weights(table) @ Y, forest.predict(table), atol=1e-12)
    assert forest.predict_weights(table, oob=True).shape == (120, 120)


def test_many_rows_give_the_same_bits_on_any_number_of_threads(monkeypatch):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(9000, 2)), rng.normal(size=9000)
    forest = ExtraTreesRegressor(6, min_samples_leaf=3, random_state=0).fit(X, y)
    one = forest.predict_weights(X)
    monkeypatch.setattr("graftwood.ensemble.weights.BLOCK_PAIRS", 5000)
    several = pickle.loads(pickle.dumps(forest)).set_params(n_jobs=3).predict_weights(X)
    assert one.has_canonical_format and (one != several).nnz == 0
    assert_allclose(one @ y, forest.predict(X), atol=1e-12)


def test_a_model_keeps_neither_the_table_nor_what_weights_need():
    forest = RandomForestRegressor(3, min_samples_leaf=10).fit(X, Y)
    forest.predict(NEW)
    before = pickle.dumps(forest)
    forest.predict_weights(NEW)
    assert len(pickle.dumps(forest)) == len(before)
    assert not any(value.tobytes() in before for value in (*X[:, 0], *Y[:, 0]))


def test_out_of_bag_weights_need_the_training_table():
    forest = RandomForestRegressor(5, random_state=0).fit(X, Y)
    for other in NEW, X[::-1]:
        with pytest.raises(ValueError, match="training table"):
            forest.predict_weights(other, oob=True)


def test_warm_starts_need_one_table():
    forest = RandomForestRegressor(3, warm_start=True, random_state=0).fit(X, Y)
    forest.predict_weights(NEW)
    forest.set_params(n_estimators=5).fit(X, Y, WEIGHTS)
    assert_allclose(forest.predict_weights(NEW) @ Y, forest.predict(NEW), atol=1e-12)
    forest.set_params(n_estimators=7).fit(X[::-1], Y[::-1])
    with pytest.raises(ValueError, match="different ones"):
        forest.predict_weights(NEW)
    forest.refit_leaves(X, Y)
    assert_allclose(forest.predict_weights(NEW) @ Y, forest.predict(NEW), atol=1e-12)


def test_similarity_is_the_share_of_trees_with_a_common_leaf():
    forest = RandomForestClassifier(11, random_state=0).fit(X, Y[:, 0] > 0)
    expected = (forest.apply(X)[:, None] == forest.apply(NEW)).mean(axis=2)
    similarity = forest.similarity(X, sparse.csr_array(NEW))
    assert similarity.nnz == np.count_nonzero(expected)
    assert_array_equal(similarity.toarray(), expected)
    assert_array_equal(forest.similarity(NEW).diagonal(), 1)


@pytest.mark.parametrize("n_leaves", [1, 2, 3, 256, 257, 65_536, 65_537])
def test_each_rows_leaf_is_kept_in_as_few_bits_as_hold_it(n_leaves):
    x = np.random.default_rng(0).permutation(70_001)[:, None] % n_leaves
    tree = DecisionTreeRegressor().fit(x, x[:, 0])
    for model in tree, pickle.loads(pickle.dumps(tree)):
        [fitted_tree] = model._state.ensemble.fitted_trees
        assert_array_equal(fitted_tree.leaves, x[:, 0])
        n_bits = max(1, np.ceil(np.log2(n_leaves)))
        assert fitted_tree.row_leaves.codes.nbytes <= len(x) * n_bits / 8 + 16
