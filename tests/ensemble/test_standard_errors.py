import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone

import graftwood as gw

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(size=(300, 3)), RNG.uniform(0.1, 0.9, size=(30, 3))
y = X[:, 0] + RNG.normal(size=300)
HALVES = {"honest": "tree", "bootstrap": False, "max_samples": 0.5, "random_state": 0}


def by_definition(votes, prior):
    """From one row's prediction by each tree, NaN where it has no say."""
    bags = votes.reshape(-1, 2)
    bags = bags[~np.isnan(bags).any(axis=1)]
    between, within = bags.mean(axis=1).var(ddof=1), bags.var(axis=1, ddof=1).mean() / 2
    estimate, error = between - within, np.sqrt(2 * (between**2 + within**2) / len(bags))
    grid = (np.arange(100_000) + 0.5) * (abs(estimate) + 9 * error) / 100_000
    posterior = stats.norm.pdf(estimate, grid, error) * np.exp(-grid / prior / max(between, within))
    variance = np.average(grid, weights=posterior)
    return np.sqrt(variance + between / len(bags))


@pytest.mark.parametrize("oob", [False, True])
@pytest.mark.parametrize("share", [0.3, 0.5])
def test_errors_follow_their_definition(share, oob):
    forest = gw.RandomForestRegressor(60, **HALVES | {"max_samples": share}).fit(X, np.c_[y, y**2])
    votes = np.array([tree.predict(X) for tree in forest])
    for each, rows in zip(votes, forest.estimators_samples_, strict=True):
        each[rows if oob else []] = np.nan
    predictions, errors = forest.predict(X, oob=oob, return_std=True)
    assert_allclose(predictions, forest.predict(X, oob=oob), atol=1e-12)
    prior = forest._state._little_bags._prior
    expected = np.apply_along_axis(by_definition, 0, votes[:, :20], prior)
    assert_allclose(errors[:20], expected, rtol=1e-7)


@pytest.mark.parametrize("n_features", [1, 10])
def test_a_small_forest_has_errors_near_the_spread_of_its_predictions(n_features):
    forest, results = gw.RandomForestRegressor(100, min_samples_leaf=3, **HALVES), []
    new = np.random.default_rng(0).uniform(size=(50, n_features))
    for seed in range(1, 9):
        rng = np.random.default_rng(seed)
        table = rng.uniform(size=(1500, n_features))
        forest.set_params(random_state=seed).fit(table, table[:, 0] + rng.normal(size=1500))
        results.append(forest.predict(new, return_std=True))
    predictions, errors = np.swapaxes(results, 0, 1)
    assert 1 < errors.mean() / np.sqrt(predictions.var(axis=0, ddof=1).mean()) < 1.6


def test_a_pair_draws_from_one_half():
    samples = (
        gw.ExtraTreesRegressor(4, **HALVES | {"max_samples": 0.4}).fit(X, y).estimators_samples_
    )
    assert 120 < len(np.union1d(*samples[:2])) <= 150 < len(np.union1d(*samples[1:3]))


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize(
    "sampling",
    [HALVES, {"honest": "tree"}, {"honest": "tree", "max_samples": 0.5}, {"honest": "forest"}],
    ids=str,
)
def test_a_forest_of_one_leaf_has_the_error_of_a_mean(sampling, is_grouped):
    forest = gw.RandomForestRegressor(1500, min_samples_split=999, **sampling | {"random_state": 0})
    groups = np.arange(300) // 5 if is_grouped else np.arange(300)
    forest.fit(X, y[groups], groups=groups)
    used = np.unique(groups[forest.predict_weights(X[:1]).indices])
    expected = y[used].std() / np.sqrt(len(used))
    assert forest.predict(X[:1], return_std=True)[1] == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("is_classifier", [False, True])
def test_intervals_cover_the_truth(is_classifier):
    kind = gw.RandomForestClassifier if is_classifier else gw.RandomForestRegressor
    forest, misses, widths = kind(400, min_samples_leaf=5, **HALVES), [], []
    for rng in map(np.random.default_rng, range(12)):
        table = rng.uniform(size=(400, 3))
        forest.fit(table, rng.random(400) < 0.3 + 0.4 * table[:, 0])
        method = forest.predict_proba if is_classifier else forest.predict
        shares, errors = (each.reshape(30, -1)[:, -1] for each in method(NEW, return_std=True))
        misses.append(shares - 0.3 - 0.4 * NEW[:, 0])
        widths.append(errors)
    assert np.mean(np.abs(misses) < 1.96 * np.array(widths)) > 0.9
    assert np.mean(widths) < 1.6 * np.std(misses)


def test_errors_survive_saving_threads_units_and_warm_starts(monkeypatch):
    forest = gw.RandomForestRegressor(40, **HALVES).fit(X, y)
    expected = forest.predict(X, return_std=True)
    grown = clone(forest).set_params(n_estimators=15, warm_start=True).fit(X, y)
    grown.set_params(n_estimators=40).fit(X, y)
    monkeypatch.setattr("graftwood.ensemble.little_bags.BLOCK_PAIRS", 999)
    for other in grown, pickle.loads(pickle.dumps(forest)).set_params(n_jobs=2):
        assert_array_equal(other.predict(sparse.csr_array(X), return_std=True), expected)
    scaled = clone(forest).fit(X, 1e-6 * y + 1).predict(X, return_std=True)[1]
    assert_allclose(scaled, 1e-6 * expected[1], rtol=1e-6)
    forest.estimators_ = forest.estimators_[::-1]
    assert_allclose(forest.predict(X, return_std=True), expected)


def test_a_constant_response_has_no_error_and_outputs_keep_their_classes():
    forest = gw.RandomForestClassifier(30, **HALVES).fit(X, np.c_[np.zeros(300), y > 0])
    shares, errors = forest.predict_proba(NEW, return_std=True)
    assert [each.shape for each in (*shares, *errors)] == [(30, 1), (30, 2)] * 2
    assert not errors[0].any() and errors[1].all()


@pytest.mark.parametrize(
    ("forest", "cause"),
    [
        (gw.RandomForestRegressor(30), "honest='tree'"),
        (gw.ExtraTreesRegressor(30, honest="tree"), "max_samples=0.5"),
        (gw.ExtraTreesRegressor(30, honest="tree", max_samples=0.7), "at most half"),
        (gw.RandomForestRegressor(10, honest="tree"), "too few.*n_estimators"),
        (gw.RandomForestRegressor(30, honest="tree", criterion="absolute_error"), "Medians"),
        (gw.QuantileForestRegressor(30, honest="tree"), "predict_interval"),
    ],
    ids=repr,
)
def test_a_forest_without_errors_says_how_to_get_them(forest, cause):
    with pytest.raises(ValueError, match=cause):
        forest.fit(X, y).predict(NEW, return_std=True)


def test_errors_are_refused_once_the_pairs_mean_nothing():
    forest = gw.RandomForestRegressor(30, warm_start=True, **HALVES).fit(X, y)
    with pytest.raises(ValueError, match="one table"):
        forest.set_params(n_estimators=60).fit(X[::-1], y[::-1]).predict(NEW, return_std=True)
    with pytest.raises(ValueError, match="not refitted"):
        forest.refit_leaves(X, y).predict(NEW, return_std=True)
