import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV

import graftwood as gw
from graftwood.causal import CausalForest
from graftwood.causal.criterion import EffectContrast

RNG = np.random.default_rng(0)
N = 1500
X, NEW = RNG.normal(size=(2, N, 4))
NOISE, HIDDEN = RNG.normal(size=(2, N))
PROPENSITY = 0.1 + 0.8 * expit(2 * X[:, 0])
W = (RNG.random(N) < PROPENSITY).astype(float)


def effect(table):
    return 1 + 2 * (table[:, 1] > 0)


y = 3 * X[:, 0] + W * effect(X) + NOISE


def forest(n_trees=100, **parameters):
    return CausalForest(n_trees, random_state=0, **parameters)


def error(model, table=NEW):
    return np.abs(model.predict(table) - effect(NEW)).mean()


@pytest.fixture(scope="module")
def fitted():
    return forest(400).fit(X, y, treatment=W)


def test_it_finds_effects_despite_confounding(fitted):
    assert error(fitted) < 0.25
    assert np.abs(fitted.treatment_estimates_ - PROPENSITY).mean() < 0.05
    assert fitted.feature_importances_[1] > 0.6
    assert_array_equal(fitted.predict(X, oob=True), fitted.oob_prediction_)


def test_intervals_cover(fitted):
    low, high = fitted.confidence_interval(NEW).T
    assert np.mean((low < effect(NEW)) & (effect(NEW) < high)) > 0.85
    assert np.median(high - low) < 1.2
    assert_allclose(high - low, 2 * 1.959964 * fitted.predict(NEW, return_std=True)[1], rtol=1e-6)


def test_with_no_trend_an_effect_is_the_slope_under_the_forest_weights():
    fitted = forest(trend=False).fit(X, y, treatment=W)
    w, residual = W - fitted.treatment_estimates_, y - fitted.outcome_estimates_
    slopes = [
        np.polyfit(w, residual, 1, w=np.sqrt(weights))[0]
        for weights in fitted.predict_weights(NEW[:5]).toarray()
    ]
    assert_allclose(fitted.predict(NEW[:5]), slopes)


@pytest.mark.parametrize("has_instrument", [False, True])
def test_the_trend_finds_an_effect_that_follows_every_column(has_instrument):
    taken = 1.5 - 3 * W + HIDDEN > 0 if has_instrument else W
    outcome = X[:, 0] + taken * X.sum(axis=1) + (HIDDEN if has_instrument else NOISE)
    study = {"treatment": taken, "instrument": W if has_instrument else None}
    model, plain = (forest(trend=each).fit(X, outcome, **study) for each in (True, False))
    effects, errors = model.predict(NEW, return_std=True)
    misses = np.abs(effects - NEW.sum(axis=1))
    assert misses.mean() < 0.5 * np.abs(plain.predict(NEW) - NEW.sum(axis=1)).mean()
    assert np.mean(misses < 1.96 * errors) > 0.9 and errors.mean() < 3 * misses.mean()
    assert np.abs(model.oob_prediction_ - X.sum(axis=1)).mean() < 1.5 * misses.mean()
    assert np.polyfit(effects, np.mean([tree.predict(NEW) for tree in model[:9]], 0), 1)[0] > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_split_is_the_best_allowed_by_the_definition(seed):
    rng = np.random.default_rng(seed)
    table, (z, outcome), weights = rng.random((90, 3)), rng.normal(size=(2, 90)), rng.random(90)
    w = z + rng.normal(size=90)
    stump = gw.DecisionTreeRegressor(criterion=EffectContrast(4, 0.2), max_depth=1)
    stump.fit(table, outcome, weights, sample_data=np.column_stack([w, z, 0 * w]))

    def centred(values, rows=slice(None)):
        return values[rows] - np.average(values[rows], weights=weights[rows])

    def gain(is_left):
        total = 0
        for side in is_left, ~is_left:
            n_above = np.sum(z[side] > 0)
            if min(n_above, side.sum() - n_above) < 4:
                return -np.inf
            if weights[side] @ centred(z, side) ** 2 < 0.2 * (weights @ z**2):
                return -np.inf
            total += (weights @ (labels * side)) ** 2 / weights[side].sum()
        return total

    z, w, outcome = map(centred, (z, w, outcome))
    labels = z * (outcome - w * (weights @ (z * outcome)) / (weights @ (z * w)))
    best = max(gain(column <= value) for column in table.T for value in column)
    assert gain(stump.apply(table) == 1) == pytest.approx(best)


def test_the_trend_does_no_harm_where_columns_act_jointly():
    def corner(table):
        return 4 * (table[:, 1] > 0) * (table[:, 2] > 0)

    models = [
        forest(trend=each).fit(X, W * corner(X) + NOISE, treatment=W) for each in (True, False)
    ]
    with_trend, plain = (np.std(model.predict(NEW) - corner(NEW)) for model in models)
    assert with_trend < 1.05 * plain


def test_a_few_large_outcomes_do_not_pass_for_a_trend():
    for rng in map(np.random.default_rng, range(4)):
        table, treated = rng.lognormal(size=(800, 5)), rng.integers(2, size=800)
        outcome = table[:, 0] * rng.lognormal(size=800)
        models = (
            forest(60, trend=each).fit(table, outcome, treatment=treated) for each in (True, False)
        )
        with_trend, plain = (np.std(model.predict(np.exp(np.c_[NEW, NOISE]))) for model in models)
        assert with_trend < 1.05 * plain


def test_a_dose():
    dose = X[:, 0] + HIDDEN * (1 + (X[:, 1] > 0))
    model = forest().fit(X, 3 * X[:, 0] + dose * effect(X) + NOISE, treatment=dose)
    assert error(model) < 0.3
    assert model.average_effect().estimate == pytest.approx(2, abs=0.15)
    assert model.average_effect("overlap").estimate == pytest.approx(2.6, abs=0.2)


def test_an_instrument_removes_hidden_confounding():
    taken = 3 * W + HIDDEN > 1.5
    outcome = X[:, 0] + 2 * HIDDEN + taken * effect(X)
    model = forest().fit(X, outcome, treatment=taken, instrument=W)
    assert error(model) < 0.5
    assert model.average_effect().estimate == pytest.approx(2, abs=0.35)
    assert forest().fit(X, outcome, treatment=taken).average_effect().estimate > 2.8
    with pytest.warns(UserWarning, match="instrument is weak"):
        forest(30).fit(X, outcome, treatment=taken, instrument=NOISE)


def test_a_raw_table_with_many_levels_and_gaps():
    shop = np.random.default_rng(1).integers(40, size=N)
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": X[:, 0], "other": X[:, 2]})
    table.loc[::7, "other"] = np.nan
    truth = 10 + 3 * (shop % 2)
    model = forest().fit(table, 3 * X[:, 0] + W * truth + NOISE, treatment=pd.Series(W > 0))
    assert np.abs(model.oob_prediction_ - truth).mean() < 0.7
    assert model.feature_importances_.argmax() == 0


def test_units_containers_and_idle_rows_change_nothing():
    expected = forest(40).fit(X[:400], y[:400], treatment=W[:400]).predict(NEW)
    scaled = forest(40).fit(
        sparse.csr_array(X[:400]), y[:400] * 2.0**-40, np.full(400, 8), treatment=4 * W[:400] + 1
    )
    assert_allclose(scaled.predict(NEW) * 2.0**42, expected, atol=1e-6)
    is_used = np.arange(450) < 400
    idle = forest(40).fit(X[:450], np.where(is_used, y[:450], -999), is_used, treatment=W[:450])
    assert_allclose(idle.predict(NEW), expected, atol=1e-6)


def test_the_users_own_centring():
    given = forest().fit(X, y, treatment=W, treatment_estimates=PROPENSITY, outcome_estimates=0)
    assert_allclose(given.treatment_estimates_, PROPENSITY)
    assert_allclose(given.outcome_estimates_, 0)
    models = forest(outcome_model=LinearRegression(), treatment_model=LogisticRegression())
    assert error(models.fit(X, y, treatment=W)) < 0.3


def test_a_rows_own_outcome_does_not_centre_it():
    table, groups = X[:300].repeat(3, axis=0), np.arange(300).repeat(3)
    outcome = NOISE[:300].repeat(3)
    model = forest(30).fit(table, outcome, treatment=W[:900], groups=groups)
    assert np.var(outcome - model.outcome_estimates_) > 0.97 * outcome.var()


def test_the_score_is_minus_the_r_loss(fitted):
    known = {"treatment": W, "treatment_estimates": PROPENSITY, "outcome_estimates": X[:, 0]}
    expected = np.mean((y - X[:, 0] - fitted.predict(X) * (W - PROPENSITY)) ** 2)
    assert fitted.score(X, y, **known) == pytest.approx(-expected)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_prefers_the_forest_that_finds_the_effect(routing):
    search = GridSearchCV(forest(40), {"min_samples_leaf": [300, 10]}, cv=2, refit=False)
    with sklearn.config_context(enable_metadata_routing=routing):
        assert search.fit(X, y, treatment=W).best_params_ == {"min_samples_leaf": 10}


def test_saving_pickling_and_threads(tmp_path):
    model, groups = forest(40), np.arange(N) // 3
    gw.save(model.fit(X, y, treatment=W, groups=groups), tmp_path / "causal.gw")
    twins = [gw.load(tmp_path / "causal.gw"), pickle.loads(pickle.dumps(model))]
    twins.append(clone(model).set_params(n_jobs=2).fit(X, y, treatment=W, groups=groups))
    for twin in twins:
        assert_array_equal(twin.confidence_interval(NEW), model.confidence_interval(NEW))
        assert twin.average_effect() == model.average_effect()


def test_a_tree_shows_effects(fitted):
    text = gw.export_text(fitted[0], max_depth=1)
    shown = list(map(float, re.findall(r"effect (\S+)", text)))
    assert_allclose([min(shown), max(shown)], [1, 3], atol=0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs each row's treatment"),
        ({"treatment": np.ones(N)}, "treatment is constant"),
        ({"treatment": np.where(X[:, 0] > 2, np.nan, W)}, "treatment .* none missing"),
        ({"treatment": np.where(W, "drug", "placebo")}, "treatment must be a number"),
        ({"treatment": W * 1e200}, "treatment is of the size 1e.200"),
        ({"treatment": W[:-1]}, "treatment .* 1500 rows"),
        ({"treatment": np.arange(N) < 4}, "arm with too few rows"),
        ({"treatment": X[:, 0] > 0}, "propensities are near 0 or 1"),
        ({"treatment": X[:, 0]}, "no overlap"),
        ({"treatment": W, "instrument": np.zeros(N)}, "instrument is constant"),
        ({"treatment": W, "treatment_estimates": 2 * PROPENSITY}, "between 0 and 1"),
        ({"treatment": W, "groups": np.where(W, -1, np.arange(N))}, "Only one group"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(fitted, arguments, message):
    before = fitted.snapshot()
    with pytest.raises(ValueError, match=message):
        fitted.fit(X, y, **arguments)
    assert fitted.snapshot() is before


@pytest.mark.parametrize("max_samples", [None, 1.0, 100])
def test_rows_must_be_left_out_of_bag(max_samples):
    with pytest.raises(ValueError, match=r"max_samples.* out of bag"):
        forest(max_samples=max_samples).fit(X[:100], y[:100], treatment=W[:100])


def test_a_propensity_that_the_treatment_belies_is_reported():
    with pytest.warns(UserWarning, match="their mean is 0.7, and that of the treatment is 0.5"):
        forest(10).fit(X, y, treatment=np.arange(N) % 2, treatment_estimates=0.7)


def test_a_tree_cannot_be_fitted_alone(fitted):
    with pytest.raises(TypeError, match="Fit a CausalForest"):
        fitted[0].fit(X, y)


def test_poor_overlap_is_reported():
    treated = (X[:, 0] > 1) | (HIDDEN > 0)
    with pytest.warns(UserWarning, match="propensity near 0 or 1"):
        model = forest(60).fit(X, treated + NOISE, treatment=treated)
    with pytest.warns(UserWarning, match="target='overlap'"):
        model.average_effect()
    assert model.average_effect("overlap").estimate == pytest.approx(1, abs=0.2)


def test_a_wide_table_of_noise_does_not_seem_to_predict_the_treatment():
    table, treated = np.random.default_rng(2).normal(size=(300, 1000)), HIDDEN[:300] > 0
    assert forest(30).fit(table, y[:300], treatment=treated).treatment_estimates_.std() < 0.1
