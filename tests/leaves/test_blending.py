"""Default lines and parabolas on awkward tables, scored on rows that they have not seen."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn import tree as sklearn_tree
from sklearn.base import clone

from graftwood import (
    DecisionTreeRegressor,
    GradientForestRegressor,
    GradientTreeRegressor,
    RandomForestRegressor,
)

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-2, 2, (2, 1000, 3))
NOISE, NEW_NOISE = 0.3 * RNG.normal(size=(2, 1000))


def wave(table):
    return np.sin(2 * table[:, 0]) + table[:, 1] / 2


y, NEW_Y = wave(X) + NOISE, wave(NEW) + NEW_NOISE  # the best possible R² is 0.9
MODELS = {
    "gradient forest": GradientForestRegressor(20, random_state=0),
    "gradient tree": GradientTreeRegressor(random_state=0),
    "linear forest": RandomForestRegressor(10, criterion="partial_linear", random_state=0),
    "quadratic forest": RandomForestRegressor(10, criterion="partial_quadratic", random_state=0),
    "linear tree": DecisionTreeRegressor(criterion="partial_linear", random_state=0),
    "quadratic tree": DecisionTreeRegressor(criterion="partial_quadratic", random_state=0),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def with_x(table, x):
    table = table.copy()
    table[: len(x), 0] = x
    return table


@pytest.mark.parametrize("criterion", ["partial_linear", "partial_quadratic"])
def test_full_depth_does_as_well_as_large_leaves(criterion):
    table, new = np.random.default_rng(1).uniform(size=(2, 1000, 5))
    target, truth = (np.sin(4 * each[:, 0]) + each[:, 1] for each in (table, new))
    forest = RandomForestRegressor(20, criterion=criterion, random_state=0)
    scores = [
        forest.set_params(min_samples_leaf=size).fit(table, target + NOISE).score(new, truth)
        for size in (1, 20)
    ]
    assert scores[0] > max(0.96, scores[1] - 0.015)


@pytest.mark.parametrize(
    "far", [[], [9999] * 3, [9999] * 20, [999999], [-1e12] * 5, [-999] * 200, 1e4 * NOISE[:10]]
)
def test_far_values_do_not_spoil_the_other_rows(model, far):
    assert model.fit(with_x(X, far), y).score(NEW, NEW_Y) > 0.82


@pytest.mark.parametrize(
    "far", [[1e4] * 3, [1e4] * 20, [-999999], [30] * 5, 1e4 * NOISE[:10]], ids=len
)
def test_nor_do_far_values_with_a_huge_y(model, far):
    target = np.r_[np.square(far), y[len(far) :]]
    assert model.fit(with_x(X, far), target).score(NEW, NEW_Y) > 0.82


@pytest.mark.parametrize("far", [[1e4] * 3, [-1e4] * 3 + [1e3] * 100], ids=len)
def test_the_far_rows_are_predicted_too(model, far):
    model.fit(with_x(X, far), np.r_[np.square(far), y[len(far) :]])
    found = model.predict(with_x(NEW, far)[: len(far)])
    assert_allclose(found, np.square(far), rtol=0.25)  # a bootstrap may miss all three


def error(model, table, truth):
    return np.sqrt(np.mean((model.predict(table) - truth) ** 2))


@pytest.mark.parametrize("n_far", [1, 5])
@pytest.mark.parametrize("confounding", [0, 0.5])
def test_a_huge_y_that_is_far_in_another_column_harms_no_other_row(model, n_far, confounding):
    table, new = (each + confounding * each[:, [2]] * [1, 0, 0] for each in (X, NEW))
    target = wave(table) + NOISE
    table[:n_far, 1], target[:n_far] = 1e4, 1e8
    means = sklearn_tree.DecisionTreeRegressor(random_state=0).fit(table, target)
    assert error(model.fit(table, target), new, wave(new)) < error(means, new, wave(new))


def test_an_honest_gradient_forest_cuts_off_rows_that_are_far_in_another_column():
    table, target = X.copy(), y.copy()
    table[:30, 2], target[:30] = 1e4, 1e8
    forest = GradientForestRegressor(10, honest="tree", random_state=0).fit(table, target)
    assert forest.score(NEW, NEW_Y) > 0.82
    assert_allclose(forest.predict(NEW + np.array([0, 0, 1e4])), 1e8, rtol=1e-6)


@pytest.mark.parametrize("name", ["gradient forest", "gradient tree"])
@pytest.mark.parametrize("confounding", [0, 0.5])
def test_a_long_tail_with_no_gap_does_not_spoil_lines(name, confounding):
    table, new = (each + confounding * each[:, [2]] * [1, 0, 0] for each in (X, NEW))
    table = with_x(table, np.geomspace(3, 1e4, 20))
    lines = clone(MODELS[name]).set_params(degree=1).fit(table, table[:, 0] ** 2 + NOISE)
    assert error(lines, new, new[:, 0] ** 2) < 1


def test_a_long_tail_that_another_column_explains_stays_in_the_trend():
    rng = np.random.default_rng(0)
    table = rng.lognormal(sigma=1.2, size=(2000, 3))
    table[:, 0] = 0.3 * table[:, 1] + rng.normal(size=2000)
    target = 3 * table[:, 1] - table[:, 0] + rng.normal(size=2000)
    forest = GradientForestRegressor(10, random_state=0).fit(table[:1500], target[:1500])
    assert np.sqrt(np.mean((forest.predict(table[1500:], 1) + 1) ** 2)) < 0.3


def test_a_long_tail_on_the_same_line_is_followed(model):
    x, new_x = np.random.default_rng(5).lognormal(sigma=1.5, size=(2, 1000))
    new_x = new_x.clip(max=x.max())
    assert error(model.fit(with_x(X, x), 3 * x + NOISE), with_x(NEW, new_x), 3 * new_x) < 0.1


def test_a_far_cluster_with_a_curve_of_its_own_is_learnt():
    table, new = with_x(X, X[:200, 0] + 100), with_x(NEW, NEW[:, 0] + 100)
    target, truth = (np.sin(each[:, 0]) + each[:, 1] for each in (table, new))
    forest = GradientForestRegressor(20, random_state=0).fit(table, target + NOISE)
    means = ensemble.RandomForestRegressor(20, random_state=0).fit(table, target + NOISE)
    assert error(forest, new, truth) < error(means, new, truth)


def test_many_rows_at_one_far_value_keep_the_slope_of_a_line():
    table = with_x(X, [100] * 200)
    forest = GradientForestRegressor(5, random_state=0).fit(table, 3 * table[:, 0])
    assert_allclose(forest.predict(table, 1), 3)


def test_far_rows_do_not_spoil_an_honest_forest():
    table, target = with_x(X, [1e4] * 20), np.r_[[1e8] * 20, y[20:]]
    forest = RandomForestRegressor(10, criterion="partial_linear", honest="forest", random_state=0)
    assert forest.fit(table[:200], target[:200]).score(NEW, NEW_Y) > 0.5


def test_a_far_cluster_on_the_same_line_keeps_its_slope(model):
    table, new = (each + (each[:, [2]] > 1.2) * [100, 0, 0] for each in (X, NEW))
    found = model.fit(table, table[:, 0] + NOISE).predict(new)
    assert np.abs(found - new[:, 0]).mean() < 0.06


def test_far_rows_do_not_spoil_the_trend():
    table, new = (each + 0.5 * each[:, [1]] * [1, 0, 0] for each in (X, NEW))
    target = np.r_[[1e8] * 5, (wave(table) + NOISE)[5:]]
    forest = GradientForestRegressor(10, random_state=0).fit(with_x(table, [1e4] * 5), target)
    assert forest.score(new, wave(new)) > 0.95


def test_a_parabola_with_far_rows_and_no_noise_is_exact():
    table = with_x(X, [1e4, 2e4, -1e3])
    forest = GradientForestRegressor(3).fit(table, table[:, 0] ** 2)
    x = np.array([-5e4, -1, 0.5, 300, 1e4])
    expected = np.column_stack([x**2, 2 * x])
    assert_allclose(forest.predict(with_x(NEW[:5], x), [0, 1]), expected, rtol=1e-6)


def test_predictions_far_outside_the_data_stay_near_the_range_of_y(model):
    far = with_x(NEW, np.resize([-1e300, -1e6, -30, 30, 1e6, 1e300], 1000))
    assert np.abs(model.fit(X, y).predict(far)).max() < 2 * np.abs(y).max()


def test_beyond_its_limits_a_polynomial_is_flat():
    tree = GradientTreeRegressor().fit(X, X[:, 0] + NOISE)
    assert_allclose(tree.predict([[2.5, 0, 0]], [0, 1]), [[2.5, 1]], atol=0.1)
    assert_array_equal(tree.predict([[1e3, 0, 0]], [1, 2]), 0)


def test_a_line_with_no_noise_is_exact_at_any_distance(model):
    far = with_x(NEW, [-1e4, 1e4])
    assert_allclose(model.fit(X, 3 * X[:, 0] + 1).predict(far), 3 * far[:, 0] + 1, rtol=1e-8)


@pytest.mark.parametrize("criterion", ["partial_linear", "partial_quadratic"])
def test_a_short_step_with_no_noise_is_exact(criterion):
    x = np.arange(8.0)[:, None]
    tree = DecisionTreeRegressor(criterion=criterion).fit(x, x[:, 0] > 3)
    assert_allclose(tree.predict(x), x[:, 0] > 3, atol=1e-12)


def test_a_heavy_tailed_feature(model):
    x, new_x = np.random.default_rng(2).standard_cauchy((2, 1000))
    model.fit(with_x(X, x), np.tanh(x) + NOISE)
    assert model.score(with_x(NEW, new_x), np.tanh(new_x)) > 0.9


def test_uneven_weights(model):
    weights = np.random.default_rng(3).lognormal(sigma=1.5, size=1000)
    assert model.fit(X, y, weights).score(NEW, NEW_Y) > 0.78


@pytest.mark.parametrize("n_heavy", [1, 10])
def test_nearly_all_the_weight_on_a_few_rows(model, n_heavy):
    weights = np.r_[[0.99 / n_heavy] * n_heavy, [0.01 / (1000 - n_heavy)] * (1000 - n_heavy)]
    constant = RandomForestRegressor(10, random_state=0).fit(X, y, weights).score(NEW, NEW_Y)
    assert model.fit(X, y, weights).score(NEW, NEW_Y) > constant - 0.05


def test_weights_that_many_rows_carry_count_in_full():
    events = np.arange(1000) < 50
    tree = GradientTreeRegressor(max_depth=1).fit(X, events, np.where(events, 19, 1))
    assert tree.predict(NEW).mean() == pytest.approx(0.5, abs=0.05)


def test_repeated_rows_do_not_pass_for_an_exact_fit(model):
    assert model.fit(np.tile(X[:300], (4, 1)), np.tile(y[:300], 4)).score(NEW, NEW_Y) > 0.45


@pytest.mark.parametrize("name", ["gradient forest", "gradient tree"])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, x: rng.binomial(1, 0.02 + 0.2 * x),
        lambda rng, x: rng.binomial(1, 1 / (1 + np.exp(3.5 - 1.7 * x))),
        lambda rng, x: rng.poisson(np.exp(x - 2.6)),
    ],
    ids=["linear", "logistic", "counts"],
)
def test_rare_events_keep_their_rate_and_slope(name, draw):
    rng = np.random.default_rng(4)
    table, new = rng.uniform(size=(2, 4000, 3))
    events = draw(rng, table[:, 0])
    rate, slope = clone(MODELS[name]).fit(table, events).predict(new, [0, 1]).mean(axis=0)
    assert rate == pytest.approx(events.mean(), rel=0.05)
    assert slope == pytest.approx(np.polyfit(table[:, 0], events, 1)[0], rel=0.15)
