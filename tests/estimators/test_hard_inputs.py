"""Small inputs that have broken other tree libraries, with their right answers."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_optimal, assert_same_splits
from sklearn.base import clone

from graftwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

STEP_X, STEP_Y = np.arange(8.0)[:, None], np.repeat([0.0, 1.0], 4)
each_tree = pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])


def one_leaf(y, weights=None, **parameters):
    return DecisionTreeRegressor(**parameters).fit(np.zeros((len(y), 1)), y, weights)


@each_tree
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize(
    "X",
    [STEP_X + 1.7e9, STEP_X * 1e-9, STEP_X * 5e-324, (STEP_X - 3.5) * 5e307, 1 + STEP_X * 2.0**-52],
)
def test_steps_at_any_scale_are_fitted_exactly(kind, splitter, X):
    assert_array_equal(kind(splitter=splitter, random_state=0).fit(X, STEP_Y).predict(X), STEP_Y)


@pytest.mark.parametrize(
    "column", [np.arange(8) + 2**60, pd.Timestamp("2024-01-01") + pd.to_timedelta(range(8), "ns")]
)
def test_values_that_would_merge_are_refused(column):
    with pytest.raises(ValueError, match="when"):
        DecisionTreeRegressor().fit(pd.DataFrame({"when": column}), STEP_Y)


@pytest.mark.parametrize(("low", "high"), [(0.3, 0.1 + 0.2), (1e308, 1.7e308), (-1.7e308, 1.7e308)])
def test_a_threshold_lies_between_its_neighbours(low, high):
    model = DecisionTreeClassifier().fit([[low], [high]], [0, 1])
    assert low <= model.tree_.threshold[0] < high
    assert_array_equal(model.predict([[low], [high]]), [0, 1])


@pytest.mark.parametrize(("offset", "scale"), [(1e8, 1), (0, 1e-9), (0, 1e-150), (0, 1e150)])
def test_the_response_may_be_shifted_and_scaled(offset, scale):
    model = DecisionTreeRegressor().fit(STEP_X, STEP_Y * scale + offset)
    assert_same_splits(model, DecisionTreeRegressor().fit(STEP_X, STEP_Y))
    assert model.tree_.impurity[0] == pytest.approx(0.25 * scale**2, abs=0, rel=1e-12)


def test_a_forest_ignores_an_offset():
    x = np.random.default_rng(0).random((1000, 1))
    y = np.sin(6 * x[:, 0]) + 1e8
    forest = RandomForestRegressor(20, random_state=0).fit(x[:700], y[:700])
    assert forest.score(x[700:], y[700:]) > 0.999


@pytest.mark.parametrize(
    "criterion", ["squared_error", "absolute_error", "poisson", "partial_quadratic"]
)
def test_a_constant_response_is_one_leaf(criterion):
    X = np.random.default_rng(0).random((200, 3))
    model = DecisionTreeRegressor(criterion=criterion).fit(X, np.full(200, 123.456))
    assert model.get_n_leaves() == 1
    assert_array_equal(model.predict(X), 123.456)


def test_outputs_are_averaged_apart():
    assert_array_equal(one_leaf([[1, 10], [3, 30]]).predict([[0]]), [[2, 20]])


def test_a_leaf_is_weighted():
    tree = one_leaf([0, 10], [1, 3]).tree_
    assert (tree.value.item(), tree.impurity.item()) == (7.5, 18.75)
    assert one_leaf([0, 1, 2], [1, 1, 98], criterion="absolute_error").predict([[0]]) == 2


@each_tree
@pytest.mark.parametrize("max_features", [None, 2])
def test_weights_are_repeats_at_any_scale(kind, max_features):
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((400, 5)).round(2), rng.integers(3, size=400), rng.poisson(2, 400)
    model = kind(max_features=max_features, random_state=0)
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    for scale in 1, 0.5, 0.1, 1e-200, 1e200:
        assert_same_splits(model.fit(X, y, weights * scale), repeated)
        assert_allclose(model.predict(X), repeated.predict(X))


@each_tree
def test_weights_of_very_different_sizes_still_fit(kind):
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 3)), rng.integers(2, size=300)
    model = kind(random_state=0).fit(X, y, 10.0 ** rng.integers(-40, 1, size=300))
    assert_array_equal(model.predict(X), y)


def test_a_forest_draws_only_rows_with_weight():
    X, weights = np.arange(20.0)[:, None], np.r_[1, 1, np.zeros(18)]
    forest = RandomForestRegressor(random_state=0).fit(X, np.where(weights, 5, 99), weights)
    assert_array_equal(forest.predict(X), 5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sample_weight": -STEP_Y}, "negative"),
        ({"sample_weight": STEP_Y * np.nan}, "NaN"),
        ({"sample_weight": STEP_Y + np.inf}, "infinity"),
        ({"sample_weight": STEP_Y * 0}, "zero"),
        ({"y": STEP_Y * np.nan}, "NaN"),
        ({"X": STEP_X[:0], "y": STEP_Y[:0]}, "0 sample"),
    ],
)
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestRegressor])
def test_bad_data_is_named_and_changes_nothing(kind, changes, cause):
    model = kind(random_state=0).fit(np.c_[STEP_X, STEP_X], STEP_Y)
    before = model.predict(np.c_[STEP_X, STEP_X])
    with pytest.raises(ValueError, match=cause):
        model.fit(**{"X": STEP_X, "y": STEP_Y} | changes)
    assert_array_equal(model.predict(np.c_[STEP_X, STEP_X]), before)


def test_classes_keep_their_columns_when_a_sample_misses_one():
    y = np.repeat(["a", "b", "c"], [1, 20, 20])
    X = np.repeat([0.0, 1, 2], [1, 20, 20])[:, None]
    forest = RandomForestClassifier(random_state=0).fit(X, y)
    assert_array_equal(forest.predict_proba([[1], [2]]), [[0, 1, 0], [0, 0, 1]])
    forest.fit(X, y, sample_weight=y != "b")
    assert list(forest.classes_) == ["a", "b", "c"]
    assert_array_equal(forest.predict_proba(X)[:, 1], 0)
    assert forest.predict([[2]]) == "c"


def test_second_level_splits_are_right():
    y = np.array([0, 0, 0, 1, 10, 10, 10, 11.0])
    model = DecisionTreeRegressor(max_depth=2).fit(STEP_X, y)
    assert_array_equal(model.predict(STEP_X), y)
    assert_optimal(model, "squared_error", STEP_X, y)


def test_the_best_allowed_split_is_taken():
    X, y = np.arange(20.0)[:, None], np.r_[np.repeat([0.0, 1], [10, 9]), 100]
    model = DecisionTreeRegressor(min_samples_leaf=5).fit(X, y)
    assert model.tree_.threshold[0] == 14.5


@each_tree
def test_a_split_may_gain_nothing(kind):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert_array_equal(kind().fit(X, y).predict(X), y)


@pytest.mark.parametrize("seed", range(10))
def test_features_are_drawn_until_one_varies(seed):
    X = np.c_[np.ones((8, 9)), STEP_X]
    assert (
        DecisionTreeClassifier(max_features=1, random_state=seed).fit(X, STEP_Y).score(X, STEP_Y)
        == 1
    )


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_sample_has_at_least_one_row(bootstrap):
    forest = RandomForestRegressor(3, max_samples=0.05, bootstrap=bootstrap).fit(STEP_X, STEP_Y)
    assert [tree.tree_.n_node_samples[0] for tree in forest] == [1, 1, 1]


def test_a_row_that_is_never_out_of_bag_is_not_scored():
    rng = np.random.default_rng(0)
    X, y = rng.random((30, 2)), rng.random(30) + 10
    with pytest.warns(UserWarning, match="every tree's sample"):
        forest = RandomForestRegressor(2, oob_score=True, random_state=0).fit(X, y)
    always_in = np.isin(range(30), np.intersect1d(*forest.estimators_samples_))
    assert_array_equal(np.isnan(forest.oob_prediction_), always_in)
    errors = (forest.oob_prediction_ - y)[~always_in]
    assert forest.oob_score_ == pytest.approx(1 - np.mean(errors**2) / y[~always_in].var())


def test_a_very_deep_tree():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 1499
    for twin in model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert_array_equal(twin.predict(X), y)


def test_read_only_and_mapped_tables(tmp_path):
    np.save(tmp_path / "X.npy", STEP_X)
    np.save(tmp_path / "y.npy", STEP_Y)
    X, y = (np.load(tmp_path / name, mmap_mode="r") for name in ("X.npy", "y.npy"))
    assert_array_equal(DecisionTreeRegressor().fit(X, y, y + 1).predict(X), STEP_Y)


def test_reordered_columns_are_named():
    frame = pd.DataFrame({"age": STEP_X[:, 0], "height": STEP_Y})
    model = DecisionTreeRegressor().fit(frame, STEP_Y)
    with pytest.raises(ValueError, match="height is where age was"):
        model.predict(frame[["height", "age"]])


@pytest.mark.parametrize(
    "kind", [RandomForestRegressor, ExtraTreesRegressor, DecisionTreeRegressor]
)
def test_a_seed_gives_the_same_bits_on_any_number_of_threads(kind):
    rng = np.random.default_rng(0)
    X, y = rng.random((60_000 if kind is DecisionTreeRegressor else 6000, 9)), rng.random(60_000)
    model = kind(random_state=1, max_features=4)
    model.set_params(**{"n_estimators": 9} if kind is not DecisionTreeRegressor else {})
    expected = model.fit(X, y[: len(X)]).predict(1 - X)
    for n_jobs in 1, 2, -1:
        assert_array_equal(
            model.set_params(n_jobs=n_jobs).fit(X, y[: len(X)]).predict(1 - X), expected
        )


def test_fit_changes_no_parameter_and_keeps_no_view():
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((200, 1)), rng.random(200), rng.random(200)
    forest = RandomForestRegressor(5, max_samples=0.9, min_samples_leaf=0.1, random_state=0)
    parameters = forest.get_params()
    forest.fit(STEP_X, STEP_Y).fit(X, y, weights)
    assert forest.get_params() == parameters
    before = forest.predict(STEP_X / 8), forest.predict_weights(STEP_X / 8).toarray()
    X += 100
    y += 100
    weights[::2] = 0
    assert_array_equal(forest.predict(STEP_X / 8), before[0])
    assert_array_equal(forest.predict_weights(STEP_X / 8).toarray(), before[1])


@pytest.mark.parametrize(("counts", "gini"), [((10, 10), 0.5), ((15, 5), 0.375), ((20, 0), 0)])
def test_textbook_gini(counts, gini):
    model = DecisionTreeClassifier().fit(np.zeros((20, 1)), np.repeat([0, 1], counts))
    assert model.tree_.impurity[0] == gini


def test_splits_that_gain_nothing_do_not_peel_off_single_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 3)), rng.poisson(0.05, 4000)
    model = DecisionTreeRegressor(criterion="absolute_error", random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.get_depth() < 60


def test_a_class_of_tiny_weight_is_split_off():
    X = np.random.default_rng(0).normal(size=(5000, 5))
    model = DecisionTreeClassifier(class_weight={False: 1, True: 1e-12}).fit(X, X[:, 0] > 1)
    assert model.get_depth() == 1


@pytest.mark.parametrize("outlier", [1e200, -1.7e308])
def test_a_huge_response_does_not_hide_the_others(outlier):
    X = np.arange(1025.0)[:, None]
    y = np.r_[X[:-1, 0], outlier]
    model = DecisionTreeRegressor().fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.get_depth() == 11


@pytest.mark.parametrize("scale", [1e-200, 1e-150, 1e200])
def test_responses_whose_squares_are_beyond_float64(scale):
    rng = np.random.default_rng(0)
    X = rng.random((80, 3))
    Y = X[:, :2] + rng.normal(0, 0.1, (80, 2))
    model = DecisionTreeRegressor(random_state=0)
    expected = model.fit(X, Y[:, 0]).feature_importances_
    assert_allclose(model.fit(X, Y[:, 0] * scale).feature_importances_, expected)
    with pytest.raises(ValueError, match="Rescale y"):
        model.fit(X, Y * scale)
    Y[0] *= scale  # a row with no weight does not count
    assert_array_equal(model.fit(X, Y, np.arange(80) > 0).predict(X[1:]), Y[1:])
