"""Leaves are Kaplan–Meier and Nelson–Aalen, and a forest is their mean."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from survival.definitions import curves, outcomes, table

from graftwood.survival import RandomSurvivalForest, SurvivalTree


def both_curves(model, X, **options):
    methods = model.predict_survival_function, model.predict_cumulative_hazard_function
    return np.stack([method(X, return_array=True, **options) for method in methods], axis=1)


@pytest.fixture
def one_leaf():
    y = outcomes([1, 0, 1, 1, 0, 1, 0], [1, 2, 3, 3, 3, 5, 8])
    return SurvivalTree().fit(np.zeros((7, 1)), y)


def test_a_leaf_by_hand(one_leaf):
    assert one_leaf.unique_times_.tolist() == [1, 2, 3, 5, 8]
    assert one_leaf.is_event_time_.tolist() == [True, False, True, True, False]
    [[survival, hazard]] = both_curves(one_leaf, [[0]])
    assert_allclose(survival * 35, [30, 30, 18, 9, 9])
    assert_allclose(hazard * 70, [10, 10, 38, 73, 73])
    assert_allclose(one_leaf.predict([[0]]) * 70, 10 + 38 + 73)
    assert one_leaf.predict_median_survival([[0]]) == 5
    assert_allclose(one_leaf.predict_restricted_mean_survival([[0]], 4) * 35, 35 + 60 + 18)
    assert_allclose(one_leaf.predict_restricted_mean_survival([[0]]) * 35, 35 + 60 + 36 + 27)


def test_step_functions(one_leaf):
    [survival] = one_leaf.predict_survival_function([[0]])
    [hazard] = one_leaf.predict_cumulative_hazard_function([[0]])
    assert_allclose(survival([0, 0.9, 1, 2.9, 3, 8]) * 35, [35, 35, 30, 30, 18, 9])
    assert (hazard(0.5), hazard(1), hazard.domain) == (0, 1 / 7, (0, 8))
    assert_array_equal(survival(survival.x), survival.y)
    assert survival == pickle.loads(pickle.dumps(survival)) != hazard
    for time in -1, 8.1, np.nan:
        with pytest.raises(ValueError, match="within"):
            survival(time)


def test_a_leaf_with_no_event():
    X, y = np.arange(8)[:, None], outcomes([1] * 4 + [0] * 4, range(8))
    tree = SurvivalTree(min_samples_leaf=4).fit(X, y)
    assert both_curves(tree, [[7]]).tolist() == [[[1] * 8, [0] * 8]]
    assert tree.predict([[7]]) == 0
    assert tree.predict_median_survival([[0], [7]]).tolist() == [1, np.inf]
    assert tree.predict_survival_function([[0], [7]], times=np.inf).tolist() == [0, 1]


@pytest.mark.parametrize("oob", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"max_depth": 1}, {"honest": "tree"}, {"bootstrap": False, "max_samples": 0.6}]
)
def test_a_forest_averages_its_leaves(settings, oob):
    X, y = table(90, decimals=2)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 2.5], 90)
    forest = RandomSurvivalForest(3, random_state=0, **settings).fit(X, y, weights)
    times = forest.unique_times_
    total, n_voters = np.zeros((90, 2, len(times))), np.zeros(90)
    for tree, seen in zip(forest, forest.estimators_samples_, strict=True):
        votes = ~np.isin(range(90), seen) | (not oob)
        total[votes] += [
            curves(y, each, times) for each in tree.predict_weights(X[votes]).toarray()
        ]
        n_voters += votes
    expected = total / np.where(n_voters, n_voters, np.nan)[:, None, None]
    survival, hazard = expected.swapaxes(0, 1)

    assert_allclose(both_curves(forest, X, oob=oob), expected, atol=1e-12)
    assert_allclose(forest.predict(X, oob=oob), hazard[:, forest.is_event_time_].sum(axis=1))
    for chosen in [20], [30, 5, 30]:
        found = both_curves(forest, X, times=times[chosen] + 0.001, oob=oob)
        assert_allclose(found, expected[:, :, chosen], atol=1e-12)
    medians = np.where(survival <= 0.5 + 1e-12, times, np.inf).min(axis=1) + 0 * survival[:, 0]
    assert_array_equal(forest.predict_median_survival(X, oob=oob), medians)
    areas = times[0] + survival[:, :-1] @ np.diff(times.clip(max=0.777))
    assert_allclose(forest.predict_restricted_mean_survival(X, 0.777, oob=oob), areas)


def test_survival_falls_from_1_and_stays_above_0():
    X, y = table(1500)
    forest = RandomSurvivalForest(40, random_state=0).fit(X, y)
    survival = forest.predict_survival_function(X, times=np.r_[0, forest.unique_times_])
    assert (survival[:, 0] == 1).all() and (np.diff(survival) <= 0).all() and survival.min() >= 0
    threaded = forest.set_params(n_jobs=2).predict_survival_function(X, return_array=True)
    assert_allclose(threaded, survival[:, 1:], atol=1e-14)


def test_no_array_of_rows_by_times_is_needed():
    X, y = table(20_000)
    tracemalloc.start()
    forest = RandomSurvivalForest(2, random_state=0).fit(X, y)
    forest.score(X, y), both_curves(forest, X, times=[1, 2]), forest.predict_median_survival(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("times", [-1, [1, np.nan], [], [[1]], "1", [True]])
def test_bad_times_are_refused(one_leaf, times):
    with pytest.raises(ValueError, match="'times'"):
        one_leaf.predict_survival_function([[0]], times=times)


@pytest.mark.parametrize("horizon", [-1, np.nan, np.inf, [1, 2]])
def test_a_bad_horizon_is_refused(one_leaf, horizon):
    with pytest.raises(ValueError, match="'horizon'"):
        one_leaf.predict_restricted_mean_survival([[0]], horizon)
