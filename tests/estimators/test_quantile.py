import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import check_estimator

from graftwood import QuantileForestRegressor, QuantileTreeRegressor

LEVELS = [0.9, 0, 0.0371, 0.5003, 1, 0.25007]


def draw(n_rows, seed=0):
    """The noise grows with the second column."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 3))
    return X, 4 * X[:, 0] + (0.2 + X[:, 1]) * rng.normal(size=n_rows)


X, y = draw(200)
NEW, NEW_Y = draw(4000, seed=1)


def by_definition(weights, y, levels):
    rows = (weights[[i]].toarray()[0] for i in range(weights.shape[0]))
    return [np.quantile(y[w > 0], levels, weights=w[w > 0], method="inverted_cdf") for w in rows]


def covered(intervals, y):
    return (intervals[..., 0] <= y) & (y <= intervals[..., 1])


@pytest.mark.parametrize(
    "model",
    [
        QuantileTreeRegressor(),
        QuantileForestRegressor(15),
        QuantileForestRegressor(15, honest="tree", min_samples_leaf=1),
        QuantileForestRegressor(15, honest="forest", bootstrap=False, criterion="absolute_error"),
    ],
    ids=repr,
)
def test_quantiles_invert_the_weighted_distribution(model):
    rng = np.random.default_rng(2)
    weights, tied = rng.random(200) * (rng.random(200) > 0.1), y.round(1)
    model = clone(model).set_params(random_state=0).fit(X, tied, weights)
    expected = by_definition(model.predict_weights(NEW[:50]), tied, np.array(LEVELS) * 0.99999)
    assert_array_equal(model.predict(NEW[:50], np.array(LEVELS) * 0.99999), expected)
    assert_array_equal(model.predict(NEW), model.predict(NEW, [0.5])[:, 0])


def test_a_level_that_is_reached_exactly_takes_the_lower_value():
    values = np.arange(1.0, 31)
    forest = QuantileForestRegressor(7, bootstrap=False).fit(np.zeros((30, 1)), values)
    levels = [float(Fraction(k, 30)) for k in range(31)]
    assert_array_equal(forest.predict([[0]], levels)[0], [1, *values])


def test_weights_move_the_median_and_the_ends_ignore_only_zero_weights():
    tree = QuantileTreeRegressor().fit(np.zeros((5, 1)), [0, 1, 2, 3, 4], [1, 1, 98, 1e-30, 0])
    assert_array_equal(tree.predict([[0]], [0, 0.5, 1]), [[0, 2, 3]])


def test_out_of_bag_quantiles_and_score():
    forest = QuantileForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    levels = [0.1003, 0.8001]
    expected = by_definition(forest.predict_weights(X, oob=True), y, levels)
    assert_array_equal(forest.predict(X, levels, oob=True), expected)
    assert_array_equal(forest.oob_prediction_, forest.predict(X, oob=True))
    assert forest.oob_score_ == r2_score(y, forest.oob_prediction_)
    assert covered(forest.predict_interval(X, oob=True), y).mean() == pytest.approx(0.9, abs=0.04)


def test_a_row_that_every_tree_saw_gets_nan():
    forest = QuantileForestRegressor(2, random_state=0).fit(X, y)
    in_both = np.isin(np.arange(200), np.intersect1d(*forest.estimators_samples_))
    assert_array_equal(np.isnan(forest.predict(X, oob=True)), in_both)
    assert_array_equal(np.isnan(forest.predict_interval(X, oob=True)).all(axis=1), in_both)


@pytest.mark.parametrize(
    "model",
    [
        QuantileForestRegressor(),
        QuantileForestRegressor(25),
        QuantileForestRegressor(40, min_samples_leaf=1),
        QuantileForestRegressor(40, min_samples_leaf=80),
        QuantileForestRegressor(40, honest="forest"),
        QuantileForestRegressor(30, bootstrap=False, max_features=1),
        QuantileTreeRegressor(),
        QuantileTreeRegressor(min_samples_leaf=1),
    ],
    ids=repr,
)
def test_intervals_reach_their_coverage(model):
    shares = []
    for seed in range(3):
        model = clone(model).set_params(random_state=seed).fit(*draw(1000, 10 + seed))
        shares.append([covered(model.predict_interval(NEW, c), NEW_Y).mean() for c in (0.5, 0.9)])
    half, most = np.mean(shares, axis=0)
    assert half == pytest.approx(0.5, abs=0.03)
    assert most == pytest.approx(0.9, abs=0.02)


def test_a_forest_with_few_out_of_bag_trees_errs_on_the_wide_side():
    forest = QuantileForestRegressor(8, random_state=0).fit(*draw(2000))
    assert 0.9 < covered(forest.predict_interval(NEW), NEW_Y).mean() < 0.97


def test_intervals_are_nested_and_follow_the_noise():
    forest = QuantileForestRegressor(40, random_state=0).fit(*draw(2000))
    ends = np.array([forest.predict_interval(NEW, c) for c in (0.01, 0.5, 0.8, 0.9, 0.9999)])
    ordered = np.vstack([ends[::-1, :, 0], forest.predict(NEW), ends[:, :, 1]])
    assert (np.diff(ordered, axis=0) >= 0).all()
    widths = np.diff(ends[3]).ravel()
    assert widths[NEW[:, 1] > 0.8].mean() > 2 * widths[NEW[:, 1] < 0.2].mean()
    raw = forest.predict_interval(NEW, 0.5, calibrate=False)
    assert_array_equal(raw, forest.predict(NEW, [0.25, 0.75]))


@pytest.mark.parametrize("model", [QuantileTreeRegressor(), QuantileForestRegressor(30)], ids=repr)
def test_refitting_brings_new_quantiles_and_a_new_calibration(model):
    model = clone(model).set_params(random_state=0).fit(X, y)
    other_X, other_y = draw(3000, seed=5)
    model.refit_leaves(other_X, 100 - 3 * other_y)
    expected = by_definition(model.predict_weights(NEW[:9]), 100 - 3 * other_y, 0.3001)
    assert_array_equal(model.predict(NEW[:9], 0.3001), expected)
    share = covered(model.predict_interval(NEW), 100 - 3 * NEW_Y).mean()
    assert share == pytest.approx(0.9, abs=0.02)


def test_coverage_counts_rows_by_their_weight():
    rng = np.random.default_rng(3)
    is_noisy = np.arange(4000) % 2 == 1
    values = rng.normal(size=4000) * np.where(is_noisy, 10, 1)
    weights = np.where(is_noisy, 1, 99)
    tree = QuantileTreeRegressor(random_state=0).fit(np.zeros((4000, 1)), values, weights)
    assert_allclose(tree.predict_interval([[0]]), [[-1.7, 1.7]], atol=0.15)


@pytest.mark.parametrize("kind", [QuantileTreeRegressor, QuantileForestRegressor])
def test_degenerate_tables_give_finite_intervals(kind):
    assert_array_equal(kind().fit(X, np.full(200, 0.1)).predict_interval(NEW[:3]), 0.1)
    for n_rows in 1, 2, 5:  # too few rows to promise less than their whole range
        intervals = kind(random_state=0).fit(X[:n_rows], y[:n_rows]).predict_interval(NEW[:1])
        assert_array_equal(intervals, [[y[:n_rows].min(), y[:n_rows].max()]])


def test_each_output_has_its_own_distribution_and_unit():
    Y = np.column_stack([y, y * 2.0**-40])
    forest = QuantileForestRegressor(10, random_state=0).fit(X, Y)
    quantiles, intervals = forest.predict(NEW, LEVELS), forest.predict_interval(NEW)
    assert forest.predict(NEW).shape == (4000, 2)
    assert (quantiles.shape, intervals.shape) == ((4000, 2, 6), (4000, 2, 2))
    assert_array_equal(quantiles[:, 1], quantiles[:, 0] * 2.0**-40)
    assert_array_equal(intervals[:, 1], intervals[:, 0] * 2.0**-40)


def test_threads_pickling_and_containers_change_nothing():
    table, values = draw(3000)
    forest = QuantileForestRegressor(20, random_state=0).fit(table, values)
    threaded = clone(forest).set_params(n_jobs=3).fit(sparse.csr_array(table), values)
    values += 100
    for other in threaded, pickle.loads(pickle.dumps(threaded)):
        assert_array_equal(other.predict(NEW, LEVELS), forest.predict(NEW, LEVELS))
        assert_array_equal(other.predict_interval(NEW), forest.predict_interval(NEW))
    assert forest.predict(NEW).max() < 50


def test_categories_and_gaps_are_read_as_in_any_forest():
    frame = pd.DataFrame({"kind": ["a", "b", None] * 40, "x": np.nan})
    forest = QuantileForestRegressor(10, random_state=0).fit(frame, [1, 5, 9] * 40)
    assert_array_equal(forest.predict_interval(frame[:3]), [[1, 1], [5, 5], [9, 9]])


def test_trees_of_another_table_are_refused():
    forest = QuantileForestRegressor(5, warm_start=True, random_state=0).fit(X, y)
    whole = QuantileForestRegressor(9, random_state=0).fit(X, y)
    forest.set_params(n_estimators=9).fit(X, y)
    with pytest.raises(ValueError, match="same X, y and groups"):
        forest.set_params(n_estimators=12).fit(X, -y)
    assert_array_equal(forest.predict_interval(NEW), whole.predict_interval(NEW))

    forest.estimators_ = whole.estimators_[:1]
    assert_array_equal(forest.predict(NEW), whole[0].predict(NEW))
    with pytest.raises(ValueError, match="calibrate=False"):
        forest.predict_interval(NEW)
    forest.estimators_ = clone(whole).fit(X, -y).estimators_
    with pytest.raises(ValueError, match="same y"):
        forest.predict(NEW)


def test_bad_arguments_are_named():
    with pytest.raises(NotFittedError):
        QuantileTreeRegressor().predict_interval(X)
    tree = QuantileTreeRegressor().fit(X, y)
    for bad in -0.1, 50, np.nan, [], [[0.5]], "mean", None, True:
        with pytest.raises(ValueError, match="quantiles"):
            tree.predict(X, bad)
    for bad in 0, 1, 90, np.nan, [0.9]:
        with pytest.raises(ValueError, match="coverage"):
            tree.predict_interval(X, bad)
    with pytest.raises(ValueError, match="out of bag"):
        tree.predict(X, oob=True)


@pytest.mark.parametrize("model", [QuantileTreeRegressor(), QuantileForestRegressor(5)], ids=repr)
def test_scikit_learns_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    # As in scikit-learn's forests, a bootstrap draws weighted and repeated rows differently.
    is_random = isinstance(model, QuantileForestRegressor)
    assert not {name for name in failed if not (is_random and "weight_equivalence" in name)}


def test_calibration_does_not_lower_the_coverage_of_a_noisy_region():
    rng = np.random.default_rng(0)
    table = rng.uniform(size=(12000, 5))
    is_noisy = table[:, 0] > 0.8
    truth = 2 * table[:, 1] + rng.normal(size=12000) * np.where(is_noisy, 1, 0.1)
    forest = QuantileForestRegressor(random_state=0).fit(table[:2000], truth[:2000])
    rows = 2000 + np.flatnonzero(is_noisy[2000:])
    ends = np.array([forest.predict_interval(table[rows], calibrate=c).T for c in (False, True)])
    plain, calibrated = ((ends[:, 0] <= truth[rows]) & (truth[rows] <= ends[:, 1])).mean(axis=1)
    assert calibrated > plain + 0.01


@pytest.mark.parametrize("honest", [None, "tree"])
@pytest.mark.parametrize("digits", [0, 9])
def test_large_leaves_beside_small_ones(honest, digits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 3)) * (rng.random((2500, 1)) < 0.3) + rng.integers(2, size=(2500, 3))
    y = (X.sum(axis=1) + rng.standard_t(2, 2500)).round(digits)
    forest = QuantileForestRegressor(8, max_leaf_nodes=30, min_samples_leaf=1, honest=honest)
    forest.set_params(max_features=1, random_state=0).fit(X, y, rng.uniform(0.5, 2, 2500))
    levels = [0.9, 0, 0.001, 0.5, 0.501, 1]
    for oob in False, True:
        found, weights = forest.predict(X, levels, oob=oob), forest.predict_weights(X, oob=oob)
        for row in range(0, 2500, 10):
            if (near := weights[[row]]).nnz:
                expected = np.quantile(
                    y[near.indices], levels, weights=near.data, method="inverted_cdf"
                )
                assert_array_equal(found[row], expected)
