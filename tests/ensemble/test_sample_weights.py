"""Weights shift predictions, and spoil no out-of-bag result."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score

import graftwood as gw
from graftwood.ensemble import Sampler

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(1000, 4)), RNG.normal(size=(3000, 4))
NOISE, NEW_NOISE = RNG.normal(size=1000), RNG.normal(size=3000)
y, NEW_Y = X[:, 0] + X[:, 1] + 0.3 * NOISE, NEW[:, 0] + NEW[:, 1] + 0.3 * NEW_NOISE

UNEVEN = {
    "a tenth weigh 10": np.tile([10.0] + [1] * 9, 20),
    "one outweighs all": np.r_[1e9, np.ones(199)],
    "lognormal": np.exp(3 * NOISE[:200]),
    "beyond float32": 10.0 ** np.linspace(-200, 100, 200),
    "five rows": np.array([1000.0, 1, 1, 1, 1]),
}


@pytest.mark.parametrize("name", UNEVEN)
def test_every_row_is_out_of_bag_for_a_fair_share_of_trees(name):
    weights = UNEVEN[name]
    sampler = Sampler(len(weights), weights, len(weights), replace=True)
    in_bag = np.array([sampler.in_bag(seed) for seed in range(600)])
    assert in_bag.mean(axis=0).max() < 0.77
    assert in_bag.mean() > 0.05
    assert np.isfinite(sampler.sample(0).growing).all()


@pytest.mark.parametrize("groups", [None, np.arange(300, dtype=np.int32) // 2])
def test_a_rows_mean_weight_in_a_bootstrap_is_in_proportion(groups):
    weights = np.tile([0, 1, 4, 20.0], 75)
    sampler = Sampler(300, weights, 200, replace=True, groups=groups)
    drawn = np.mean([sampler.sample(seed).growing for seed in range(400)], axis=0)
    totals = drawn.reshape(-1, 4).sum(axis=0)
    assert_allclose(totals / totals.sum(), np.array([0, 1, 4, 20]) / 25, rtol=0.04)


def test_balanced_classes_are_scored_out_of_bag_and_shift_predictions():
    signal = y + NOISE
    labels = signal > np.sort(signal)[-31]
    plain, balanced = (
        gw.RandomForestClassifier(60, class_weight=each, oob_score=True, random_state=0)
        for each in (None, "balanced")
    )
    shares = [each.fit(X, labels).predict_proba(NEW)[:, 1].mean() for each in (plain, balanced)]
    assert shares[1] > 1.5 * shares[0]
    assert not np.isnan(balanced.oob_decision_function_).any()
    assert balanced.oob_score_ == np.mean(balanced.predict(X, oob=True) == labels)


def test_intervals_keep_their_coverage_and_width_under_weights():
    forest = gw.QuantileForestRegressor(60, random_state=0)
    plain = np.diff(forest.fit(X, y).predict_interval(NEW)).mean()
    lower, upper = forest.fit(X, y, np.tile([10] + [1] * 9, 100)).predict_interval(NEW).T
    assert 0.87 < np.mean((lower <= NEW_Y) & (upper >= NEW_Y)) < 0.94
    assert np.mean(upper - lower) < 1.25 * plain


@pytest.mark.parametrize("tiny", [0, 1e-15])
def test_rows_with_no_weight_are_not_scored(tiny):
    weights = np.where(np.arange(1000) % 20 == 0, tiny, 1)
    spoiled = np.where(weights == 1, y, -999)
    forest = gw.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, spoiled, weights)
    assert forest.oob_score_ == pytest.approx(
        r2_score(spoiled, forest.oob_prediction_, sample_weight=weights)
    )
    result = gw.oob_permutation_importance(forest, X, spoiled, n_repeats=1, random_state=0)
    assert result.baseline == forest.oob_score_ > 0.9
    assert result.importances_mean[:2].min() > 0.5


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("is_even", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        gw.RandomForestRegressor(20, oob_score=True),
        gw.RandomForestRegressor(5, max_samples=0.4, min_samples_leaf=0.03),
        gw.RandomForestRegressor(5, honest="tree", bootstrap=False, max_samples=0.5),
        gw.RandomForestRegressor(5, honest="forest"),
        gw.RandomForestClassifier(5, class_weight="balanced"),
        gw.RandomForestClassifier(5, class_weight="balanced_subsample"),
        gw.ExtraTreesRegressor(5, min_samples_split=0.1),
        gw.QuantileForestRegressor(10),
        gw.DecisionTreeClassifier(class_weight="balanced", max_depth=3),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_the_units_of_weights_and_rows_without_any_change_nothing(model, is_even, is_grouped):
    target = y[:200] > 1 if is_classifier(model) else y[:200]
    weights = np.ones(200) if is_even else np.exp(NOISE[200:400])
    groups = np.arange(200) % 50 if is_grouped else None
    kept = np.arange(200) % 7 != 0

    def answers(rows, weights):
        fitted = clone(model).set_params(random_state=0)
        fitted.fit(
            X[:200][rows], target[rows], weights, groups=groups[rows] if is_grouped else None
        )
        method = next(filter(None, (getattr(fitted, name, None) for name in methods)))
        return np.append(method(NEW[:200]), getattr(fitted, "oob_score_", 0))

    methods = "predict_interval", "predict_proba", "predict"
    expected = answers(kept, None if is_even else weights[kept])
    for scale in 1e-9, 3.7:
        assert_allclose(answers(slice(None), scale * weights * kept), expected, atol=1e-9)


def test_rows_with_no_weight_change_no_importance():
    def importances(rows, weights):
        forest = gw.RandomForestRegressor(10, random_state=0).fit(X[rows], y[rows], weights)
        return gw.oob_permutation_importance(forest, X[rows], y[rows], random_state=0).importances

    kept = X[:, 0] < 1
    assert_allclose(importances(slice(None), kept), importances(kept, None))


DAYS = np.array(["2020-01-01", "2021-01-01"], "M8[ns]")


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        (["0", "1"], ["0", "1"]),
        (["0", "1"], [0, 1]),
        ([0, 1], ["0", "1"]),
        ([0.0, 1.0], [0, 1]),
        (["01", "1"], ["01", "1"]),
        (DAYS, DAYS.astype("M8[D]").tolist()),
        (DAYS, pd.to_datetime(DAYS)),
        (DAYS, ["2020-01-01", "2021-01-01"]),
        (np.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),) * 2,
        (DAYS - DAYS[0], [dt.timedelta(0), dt.timedelta(366)]),
    ],
    ids=str,
)
def test_class_weight_finds_labels_of_any_type(labels, keys):
    tree = gw.DecisionTreeClassifier(class_weight=dict(zip(keys, [1, 9], strict=True)))
    tree.fit([[0]] * 4, np.asarray(labels)[[0, 0, 0, 1]])
    assert_array_equal(tree.predict_proba([[0]]), [[0.25, 0.75]])


def test_a_misspelt_class_is_refused_but_an_absent_one_is_not():
    tree = gw.DecisionTreeClassifier(class_weight={"no": 1, "yes": 2, "maybe": 3})
    tree.fit([[0], [0]], ["no", "yes"])
    with pytest.raises(ValueError, match=r"\['Yes'\].*\['yes', 'maybe'\]"):
        tree.fit([[0], [0]], ["no", "Yes"])


def test_importances_of_a_saved_model_ignore_class_weights_as_the_score_does():
    forest = gw.RandomForestClassifier(30, class_weight={True: 5}, oob_score=True, random_state=0)
    forest = pickle.loads(pickle.dumps(forest.fit(X, y > 1, np.exp(NOISE))))
    result = gw.oob_permutation_importance(forest, X, y > 1, metric="accuracy", n_repeats=1)
    expected = np.average(forest.predict(X, oob=True) == (y > 1), weights=np.exp(NOISE))
    assert result.baseline == pytest.approx(expected) == forest.oob_score_
