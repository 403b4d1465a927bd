import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from graftwood import (
    DecisionTreeRegressor,
    GradientForestRegressor,
    GradientTreeRegressor,
    load,
    save,
)

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-2, 2, (600, 3)), RNG.uniform(-2, 2, (500, 3))
NOISE = RNG.normal(size=600)
y = np.sin(2 * X[:, 0]) * (1 + X[:, 1] / 2) + 0.3 * NOISE

both_sizes = pytest.mark.parametrize(
    "model",
    [GradientTreeRegressor(random_state=0), GradientForestRegressor(20, random_state=0)],
    ids=["tree", "forest"],
)


def error(estimates, truth):
    return np.sqrt(np.mean((estimates - truth) ** 2))


@both_sizes
@pytest.mark.parametrize("smoothing", [0, 2])
@pytest.mark.parametrize("shift", [0, 1e6, 1e9])
def test_a_parabola_is_exact_wherever_it_is(model, smoothing, shift):
    x = (X[:, 0] * 1024).round() / 1024
    table = np.column_stack([x + shift, X[:, 1]])
    model = clone(model).set_params(smoothing=smoothing).fit(table, x**2)
    expected = np.column_stack([x**2, 2 * x, np.full(600, 2)])
    assert_allclose(model.predict(table, [0, 1, 2]), expected, atol=1e-7)


@both_sizes
@pytest.mark.parametrize("seed", range(4))
def test_default_slopes_of_a_noisy_parabola_are_near_2x(model, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, 200)
    model = clone(model).fit(x[:, None], x**2 + 0.5 * rng.normal(size=200))
    assert np.abs(model.predict(NEW[:, :1], order=1) - 2 * NEW[:, 0]).max() < 0.6


def test_a_constant_response_is_returned_exactly():
    forest = GradientForestRegressor(3).fit(X, np.full(600, 123.456))
    assert_array_equal(forest.predict(NEW, [0, 1, 2]), np.tile([123.456, 0, 0], (500, 1)))


def test_defaults_beat_plain_leaves_of_any_size():
    truth = 2 * np.cos(2 * NEW[:, 0]) * (1 + NEW[:, 1] / 2)
    default = GradientForestRegressor(40, random_state=0)
    plain = clone(default).set_params(smoothing=0, splitter="best", bootstrap=True)
    errors = [
        error(plain.set_params(min_samples_leaf=size).fit(X, y).predict(NEW, 1), truth)
        for size in (10, 20, 40)
    ]
    assert error(default.fit(X, y).predict(NEW, 1), truth) < min(errors)


@pytest.mark.parametrize("settings", [{"min_samples_split": 2}, {"honest": "tree"}], ids=str)
def test_leaves_of_very_few_rows_do_not_blow_up(settings):
    forest = GradientForestRegressor(40, random_state=0, **settings)
    slopes = forest.fit(X, X[:, 0] + X[:, 1] * X[:, 2] + NOISE).predict(NEW, 1)
    assert np.abs(slopes - 1).max() < 1


def test_defaults_cope_with_a_skewed_feature():
    x = np.exp(1.5 * np.random.default_rng(1).normal(size=(600, 1)))
    forest = GradientForestRegressor(20, random_state=0).fit(x, np.log1p(x[:, 0]) + 0.2 * NOISE)
    assert error(forest.predict(x, 1), 1 / (1 + x[:, 0])) < 0.12


def test_smoothing_keeps_a_break_that_the_data_show_clearly():
    slopes = np.where(X[:, 1] > 0, 3.0, -1.0)
    tree = GradientTreeRegressor(random_state=0).fit(X, slopes * X[:, 0])
    assert_allclose(tree.predict(X, order=1), slopes, atol=1e-6)


@both_sizes
def test_features_that_only_shift_the_level_cost_the_slope_little(model):
    level = 3 * np.sign(X[:, 1]) + np.floor(X[:, 2])
    model = clone(model).fit(X, X[:, 0] + level + 0.3 * NOISE)
    assert error(model.predict(NEW, 1), 1) < 0.1
    assert error(model.predict(X), X[:, 0] + level) < 0.4


@both_sizes
def test_each_order_is_the_derivative_of_the_one_before(model):
    model = clone(model).fit(X, y)
    step = np.array([1e-7, 0, 0])
    before, middle, after = (model.predict(NEW + k * step, [0, 1, 2]) for k in (-1, 0, 1))
    has_same_leaves = (model.apply(NEW - step) == model.apply(NEW + step)).reshape(500, -1).all(1)
    differences = (after - before)[has_same_leaves, :2] / 2e-7
    assert_allclose(differences, middle[has_same_leaves, 1:], atol=1e-6)
    assert_array_equal(model.predict(NEW), middle[:, 0])
    assert_array_equal(model.predict(NEW, order=[2, 0]), middle[:, [2, 0]])


def test_it_is_a_tree_with_a_partial_criterion():
    settings = {"min_samples_leaf": 15, "random_state": 0}
    tree = GradientTreeRegressor(degree=1, **settings).fit(X, y)
    plain = DecisionTreeRegressor(criterion="partial_linear", **settings).fit(X, y)
    assert_array_equal(tree.predict(NEW), plain.predict(NEW))


@both_sizes
def test_units_and_origins_do_not_matter(model):
    expected = clone(model).fit(X, y).predict(NEW, [1, 2])
    scaled = clone(model).fit(X * 2.0**-60, y * 2.0**50, np.full(600, 0.25))
    assert_allclose(scaled.predict(NEW * 2.0**-60, [1, 2]) / [2.0**110, 2.0**170], expected)
    assert_allclose(clone(model).fit(X, y + 1e6).predict(NEW, [1, 2]), expected, atol=1e-5)


@both_sizes
def test_a_feature_with_few_values_still_has_a_slope(model):
    dose = np.arange(600) % 3
    table = np.column_stack([dose, X[:, 1]])
    model = clone(model).fit(table, 2 * dose + X[:, 1] + 0.1 * NOISE)
    assert error(model.predict(table, 1), 2) < 0.25
    constant = clone(model).fit(np.column_stack([np.ones(600), X[:, 1]]), y)
    assert_array_equal(constant.predict(table, [1, 2]), 0)


@both_sizes
def test_the_feature_may_be_named_among_categories_and_gaps(model):
    kind = np.where(X[:, 1] > 0, "up", "down")
    frame = pd.DataFrame({"kind": kind, "z": np.where(X[:, 2] > 1, np.nan, 1), "dose": X[:, 0]})
    slopes = np.where(kind == "up", 1, -1)
    Y = np.column_stack([slopes * X[:, 0], 5 * X[:, 0]]) + 0.05 * NOISE[:, None]
    model = clone(model).set_params(feature="dose", degree=1).fit(frame, Y)
    assert model.predict(frame, [0, 1]).shape == (600, 2, 2)
    assert error(model.predict(frame, 1), np.column_stack([slopes, np.full(600, 5)])) < 0.05


@pytest.mark.parametrize("honest", [None, "tree", "forest"])
def test_out_of_bag_slopes(honest):
    forest = GradientForestRegressor(
        40, bootstrap=True, oob_score=True, honest=honest, random_state=0
    ).fit(X, X[:, 0] ** 2 + X[:, 1] + 0.3 * NOISE)
    assert_array_equal(forest.predict(X, oob=True), forest.oob_prediction_)
    assert error(forest.predict(X, 1, oob=True), 2 * X[:, 0]) < 0.3


@both_sizes
@pytest.mark.parametrize("n_rows", [1, 2, 5, 30])
def test_refitting_on_few_rows_leaves_no_leaf_without_a_polynomial(model, n_rows):
    model = clone(model).fit(X, y).refit_leaves(X[:n_rows], 3 * X[:n_rows, 0])
    assert_allclose(model.predict(NEW, 1), 0 if n_rows == 1 else 3, atol=1e-6)


def test_threads_pickling_and_containers_change_nothing():
    rows = np.tile(NEW, (6, 1))
    forest = GradientForestRegressor(20, random_state=0).fit(X, y)
    threaded = clone(forest).set_params(n_jobs=3).fit(sparse.csr_array(X), y)
    for other in threaded, pickle.loads(pickle.dumps(threaded)):
        assert_array_equal(other.predict(rows, [0, 1, 2]), forest.predict(rows, [0, 1, 2]))
    slopes = np.array([tree.predict(NEW, 1) for tree in forest])
    assert (slopes.min(axis=0) <= forest.predict(NEW, 1)).all()


@pytest.mark.parametrize(
    "bad",
    [
        {"degree": 0},
        {"degree": 3},
        {"degree": 1.0},
        {"feature": 3},
        {"smoothing": -1},
        {"splitter": 1},
    ],
    ids=str,
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        GradientForestRegressor(2, **bad).fit(X, y)


def test_bad_orders_are_named():
    tree = GradientTreeRegressor(degree=1).fit(X, y)
    for bad in 2, -1, 0.5, [], [[0]], None, True:
        with pytest.raises(ValueError, match="order"):
            tree.predict(X, bad)


@both_sizes
def test_scikit_learns_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    # As in scikit-learn's forests, weighted rows and repeated rows give different trees.
    is_forest = isinstance(model, GradientForestRegressor)
    assert not {name for name in failed if not (is_forest and "weight_equivalence" in name)}


def confounded(seed, trend, n_rows=2000):
    """x₀ has a slope of −1, and a correlation of 0.8 with u, which ten other columns make up."""
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(n_rows, 14))
    u = table[:, 1:11].sum(axis=1) / np.sqrt(10)
    table[:, 0] = 0.8 * u + 0.6 * table[:, 0]
    return table, trend(u) - table[:, 0], rng.normal(size=n_rows)


@both_sizes
@pytest.mark.parametrize(
    "trend", [lambda u: 2 * u, lambda u: 3 * np.tanh(2 * u)], ids=["linear", "saturating"]
)
def test_a_trend_in_the_other_columns_does_not_pass_for_a_slope(model, trend):
    (table, mean, noise), (new, new_mean, _) = confounded(0, trend), confounded(1, trend)
    model = clone(model).fit(table, mean + noise)
    assert error(model.predict(new, 1), -1) < 0.15
    assert model.score(new, new_mean) > 0.9
    assert model.set_params(centring=False).fit(table, mean + noise).predict(new, 1).mean() > -0.3


@pytest.mark.parametrize("n_heavy", [60, 100])
def test_nor_does_it_when_a_few_rows_hold_the_weight(n_heavy):
    (table, mean, noise), (new, _, _) = (confounded(seed, lambda u: 2 * u) for seed in (0, 1))
    weights = np.where(np.arange(2000) < n_heavy, 0.99 / n_heavy, 0.01 / (2000 - n_heavy))
    forest = GradientForestRegressor(10, random_state=0).fit(table, mean + noise, weights)
    assert forest.predict(new, 1).mean() == pytest.approx(-1, abs=0.4)


def test_a_parabola_is_exact_among_correlated_columns():
    table = confounded(0, np.zeros_like, 300)[0]
    forest = GradientForestRegressor(3).fit(table, table[:, 0] ** 2)
    assert_allclose(forest.predict(table, 1), 2 * table[:, 0], atol=1e-9)


def test_the_trend_stays_with_the_model(tmp_path):
    table, mean, noise = confounded(0, lambda u: 2 * u, 400)
    Y = np.column_stack([mean + noise, 5 - mean])
    forest = GradientForestRegressor(20, bootstrap=True, oob_score=True, random_state=0)
    expected = forest.fit(sparse.csr_array(table), Y).predict(table, [0, 1])
    assert_allclose(forest.oob_prediction_, forest.predict(table, oob=True))
    assert error(forest[0].predict(table)[:, 1], Y[:, 1]) < 0.05
    save(forest, tmp_path / "forest.gw")
    for twin in load(tmp_path / "forest.gw"), pickle.loads(pickle.dumps(forest)):
        assert_array_equal(twin.predict(table, [0, 1]), expected)
    grown = twin.set_params(warm_start=True, n_estimators=22).fit(table, Y)
    whole = clone(grown).fit(table, Y)
    assert_allclose(grown.predict(table), whole.predict(table), atol=1e-9)
    assert_allclose(
        forest.refit_leaves(table, Y + 3).predict(table), expected[..., 0] + 3, atol=0.3
    )


def test_rows_with_no_weight_move_no_random_threshold():
    forest, has_weight = GradientForestRegressor(5, random_state=0), np.arange(600) % 3 > 0
    expected = clone(forest).fit(X[has_weight], y[has_weight]).predict(NEW)
    assert_allclose(forest.fit(X, y, has_weight).predict(NEW), expected, atol=1e-9)


def test_the_trend_does_not_fit_the_noise_of_a_small_wide_table():
    rng = np.random.default_rng(0)
    table, noise = rng.normal(size=(600, 60)), rng.normal(size=600)
    table[:, 0] += 2 * table[:, 1]
    forest = GradientForestRegressor(30, bootstrap=True, oob_score=True, random_state=0)
    assert forest.fit(table[:100], noise[:100]).oob_score_ < 0.1
    assert forest.score(table[100:], noise[100:]) > -0.2
