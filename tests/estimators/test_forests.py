import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_same_splits
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.metrics import f1_score
from specimens import assert_same_fit

from graftwood import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

X, Y = make_friedman1(300, 6, noise=1, random_state=0)
LABELS = np.where(Y > 18, "high", "low")


def counts(forest):
    return np.array([np.bincount(rows, minlength=len(Y)) for rows in forest.estimators_samples_])


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_a_forest_is_the_mean_of_trees_grown_on_its_samples(kind):
    forest = kind(5, max_features=2, bootstrap=True, random_state=0).fit(X, Y)
    assert_allclose(forest.predict(X), np.mean([tree.predict(X) for tree in forest], axis=0))
    assert_array_equal(forest.apply(X).T, [tree.apply(X) for tree in forest])
    paths, starts = forest.decision_path(X)
    assert (paths[:, starts[2] : starts[3]] != forest[2].decision_path(X)).nnz == 0
    for tree, weights in zip(forest.estimators_, counts(forest), strict=True):
        assert_same_splits(tree, clone(tree).fit(X, Y, weights))


def test_sampling_without_replacement():
    forest = RandomForestRegressor(
        200, bootstrap=False, max_samples=0.4, max_depth=1, random_state=0
    )
    drawn = counts(forest.fit(X, Y))
    assert drawn.max() == 1
    assert_array_equal(drawn.sum(axis=1), 120)
    assert_allclose(drawn.mean(axis=0), 0.4, atol=0.14)


@pytest.mark.parametrize("sampling", [{}, {"bootstrap": False, "max_samples": 0.5}])
def test_out_of_bag_results(sampling):
    forest = RandomForestClassifier(30, oob_score=True, random_state=0, **sampling).fit(X, LABELS)
    unseen = (counts(forest) == 0)[:, :, None]
    expected = np.mean([tree.predict_proba(X) for tree in forest], axis=0, where=unseen)
    assert_allclose(forest.oob_decision_function_, expected)
    guesses = forest.classes_[expected.argmax(axis=1)]
    assert forest.oob_score_ == np.mean(guesses == LABELS)
    forest.set_params(oob_score=lambda y, guess: f1_score(y, guess, pos_label="high"))
    assert forest.fit(X, LABELS).oob_score_ == f1_score(LABELS, guesses, pos_label="high")
    assert not hasattr(forest.set_params(oob_score=False).fit(X, LABELS), "oob_score_")


def test_a_warm_start_gives_the_forest_of_one_fit():
    forest = RandomForestRegressor(10, warm_start=True, random_state=0).fit(X, Y)
    forest.set_params(n_estimators=30, oob_score=True).fit(X, Y)
    whole = RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, Y)
    assert_array_equal(forest.predict(X), whole.predict(X))
    assert forest.oob_score_ == whole.oob_score_
    with pytest.warns(UserWarning, match="without increasing"):
        forest.fit(X, Y)
    with pytest.raises(ValueError, match="at least"):
        forest.set_params(n_estimators=5).fit(X, Y)


def test_a_warm_start_refuses_other_classes():
    forest = RandomForestClassifier(2, warm_start=True).fit(X, LABELS)
    with pytest.raises(ValueError, match="classes"):
        forest.set_params(n_estimators=4).fit(X, np.where(Y > 18, "high", "other"))
    assert len(forest) == 2


def test_trees_can_be_dropped_and_joined():
    first, second = (RandomForestRegressor(4, random_state=seed).fit(X, Y) for seed in (0, 1))
    expected = (first[0].predict(X) + 4 * second.predict(X)) / 5
    first.estimators_ = first.estimators_[:1]
    first.estimators_ += second.estimators_
    assert_allclose(first.predict(X), expected)
    with pytest.raises(ValueError, match="columns"):
        first.estimators_ = RandomForestRegressor(1).fit(X[:, :2], Y).estimators_


def test_each_sample_can_be_balanced():
    forest = RandomForestClassifier(5, class_weight="balanced_subsample").fit(X, LABELS)
    for tree in forest:
        assert_allclose(tree.tree_.value[0], 0.5)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"criterion": "absolute_error"},
        {"honest": "tree"},
        {"ccp_alpha": 0.05},
        {"missing": "surrogate"},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_monotonic_constraints_hold_everywhere(kind, parameters):
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    forest = kind(5, monotonic_cst=[0, 0, -1, 1, 0, 0], random_state=0, **parameters).fit(gaps, Y)
    for feature, sign in (2, -1), (3, 1):
        grid = np.repeat(gaps[:, None], 20, axis=1)
        grid[:, :, feature] = np.linspace(0, 1, 20)
        steps = sign * np.diff(forest.predict(grid.reshape(-1, 6)).reshape(-1, 20))
        assert steps.min() >= -1e-12 and steps.max() > 0


@pytest.mark.parametrize("n_levels", [300, 3000])
def test_a_column_of_noisy_levels_does_no_harm(n_levels):
    X, y = make_friedman1(4000, 6, noise=1, random_state=0)
    noisy = np.c_[X, np.random.default_rng(0).integers(n_levels, size=4000)]
    forest = RandomForestRegressor(20, random_state=0)
    clean = forest.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    forest.set_params(categorical_features=[6]).fit(noisy[:2000], y[:2000])
    assert forest.score(noisy[2000:], y[2000:]) > clean - 0.01


def test_weights_refuse_trees_from_two_tables():
    forest = RandomForestClassifier(2, warm_start=True).fit(X, LABELS)
    forest.set_params(n_estimators=4).fit(X[::-1], LABELS[::-1])
    with pytest.raises(ValueError, match="one training table"):
        forest.predict_weights(X)


@pytest.mark.parametrize(
    "use",
    [
        lambda forest: forest,
        lambda forest: forest.refit_leaves(X[:100], Y[:100]),
        lambda forest: forest[0].prune(0.1),
        lambda forest: pickle.loads(pickle.dumps(forest)),
    ],
)
def test_packing_large_trees_changes_nothing_but_their_size(use, monkeypatch):
    plain = RandomForestRegressor(2, random_state=0).fit(X, Y)
    monkeypatch.setattr("graftwood.ensemble.compact_tree.MIN_LEAVES", 1)
    packed = clone(plain).fit(X, Y)
    assert_array_equal(packed.predict(X), plain.predict(X))
    assert "impurity" not in vars(packed[0].tree_)
    packed, plain = use(packed), use(plain)
    assert_array_equal(packed.shap_values(X[:3]), plain.shap_values(X[:3]))
    assert_same_fit(packed, plain)
