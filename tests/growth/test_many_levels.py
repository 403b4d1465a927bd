"""Columns with many levels, against forests behind scikit-learn's TargetEncoder."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import TargetEncoder

from graftwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from graftwood.criteria import NumpyCriteria, PartialLinear
from graftwood.tree import REVERSED
from graftwood.tree.ranks import kept_levels

N = 3000  # training rows, followed by as many held out
LEVELS = {"categorical_features": [0], "random_state": 0}


def table(n_levels, n_effects=1, is_skewed=False):
    """X with the levels in column 0, each row's effects, and a source of noise."""
    rng = np.random.default_rng(n_levels)
    chances = 1 / np.arange(1, n_levels + 1) ** is_skewed
    levels = rng.choice(n_levels, 2 * N, p=chances / chances.sum())
    X = np.column_stack([levels, rng.normal(size=(2 * N, 3))])
    return X, rng.normal(size=(n_effects, n_levels))[:, levels], rng


def error(model, X, y, truth, **extra):
    model.fit(X[:N], y[:N], **{name: values[:N] for name, values in extra.items()})
    predict = model.predict_proba if is_classifier(model) else model.predict
    return np.mean((predict(X[N:]) - truth[N:]) ** 2)


def error_ratio(model, X, y, truth):
    encoded = [X[:, 1:]]
    for output in y.reshape(len(y), -1).T:
        encoder = TargetEncoder(target_type="auto" if is_classifier(model) else "continuous")
        training = encoder.fit_transform(X[:N, :1], output[:N])
        encoded.append(np.vstack([training, encoder.transform(X[N:, :1])]))
    peer = clone(model).set_params(categorical_features=None)
    return error(model, X, y, truth) / error(peer, np.hstack(encoded), y, truth)


@pytest.fixture(autouse=True)
def seeded_encoder():
    np.random.seed(0)


@pytest.mark.parametrize("size", [0, 0.3, 1])
@pytest.mark.parametrize(("n_levels", "is_skewed"), [(50, 0), (400, 0), (400, 1), (3000, 0)])
@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_numbers(kind, n_levels, is_skewed, size):
    X, (effect,), rng = table(n_levels, is_skewed=is_skewed)
    mean = X[:, 1] + np.sin(2 * X[:, 2]) + size * effect
    assert error_ratio(kind(20, **LEVELS), X, mean + rng.normal(size=2 * N), mean) < 1.2


@pytest.mark.parametrize("n_classes", [2, 5, 25])
@pytest.mark.parametrize("n_levels", [50, 400])
def test_classes(n_levels, n_classes):
    X, effects, rng = table(n_levels, n_classes)
    logits = 1.5 * effects.T + X[:, 1:] @ rng.normal(size=(3, n_classes))
    y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    assert error_ratio(RandomForestClassifier(30, **LEVELS), X, y, chances) < 1.2


def test_outputs_with_effects_of_their_own():
    X, effects, rng = table(300, 3)
    mean = X[:, 1:] + effects.T
    y = mean + rng.normal(size=mean.shape)
    assert error_ratio(RandomForestRegressor(20, **LEVELS), X, y, mean) < 1.2


def test_rows_with_next_to_no_weight_do_not_order_the_levels():
    X, (effect, other), rng = table(100, 2)
    is_light = rng.random(2 * N) < 0.5
    y = np.where(is_light, 3 * other, effect) + rng.normal(size=2 * N)
    model = DecisionTreeRegressor(min_weight_fraction_leaf=0.05, **LEVELS)
    assert error(model, X, y, effect, sample_weight=np.where(is_light, 1e-6, 1)) < 0.2


def test_levels_that_differ_only_in_slope():
    X, (slope,), rng = table(60)
    mean = slope * X[:, 1]
    y = mean + rng.normal(size=2 * N)
    assert error(RandomForestRegressor(20, **LEVELS), X, y, mean) < 0.5 * mean.var()


def test_a_far_value_does_not_hide_the_effects():
    X, (effect,), rng = table(200)
    y = effect + rng.normal(size=2 * N)
    y[0] = 1e7
    model = DecisionTreeRegressor(criterion="absolute_error", min_samples_leaf=100, **LEVELS)
    assert error(model, X, y, effect) < 0.3


@pytest.mark.parametrize("criterion", ["squared_error", PartialLinear(1)], ids=["mean", "line"])
def test_nor_do_a_few_rows_that_are_far_in_x_and_y(criterion):
    X, (effects,), rng = table(60)
    truth = effects + np.sin(2 * X[:, 1])
    y = truth + 0.3 * rng.normal(size=2 * N)
    forest = RandomForestRegressor(5, criterion=criterion, **LEVELS)
    clean = error(forest, X, y, truth)
    X[:5, 1], y[:5] = 1e4, 1e8
    assert error(forest, X, y, truth) < 1.5 * clean


def test_a_criterion_that_reads_rows_finds_levels_that_differ_in_spread():
    X, (effect,), rng = table(50)
    y = np.exp(effect) * rng.normal(size=2 * N)
    stump = DecisionTreeRegressor(criterion="pairwise_distance", max_depth=1, **LEVELS)
    assert abs(np.corrcoef(stump.fit(X[:N], y[:N]).apply(X), effect)[0, 1]) > 0.6


def arms(X, y, treated):
    return np.hstack([treated, treated * y, (1 - treated) * y])


def squared_effect(sums, weight):
    treated, control = np.maximum([sums[:, 0], weight - sums[:, 0]], 1e-9)
    effect = sums[:, 1] / treated - sums[:, 2] / control
    return -(effect**2) * (np.minimum(treated, control) > 20)


@pytest.mark.parametrize(("added", "main"), [(0, 0), (10, 0), (0, 3)])
def test_a_criterion_chooses_its_own_order(added, main):
    X, (effect, baseline), rng = table(50, 2)
    treated = rng.integers(2, size=2 * N)
    y = main * baseline + (treated - 0.5) * (2 * effect + added) + rng.normal(size=2 * N)
    criterion = NumpyCriteria(arms, squared_effect)
    forest = RandomForestRegressor(10, criterion=criterion, max_depth=1, **LEVELS)

    def agreement(X):
        forest.fit(X[:N], y[:N], sample_data=treated[:N])
        assert all(tree.tree_.feature[0] == 0 for tree in forest)
        return np.mean([abs(np.corrcoef(side, effect)[0, 1]) for side in forest.apply(X).T])

    from_levels = agreement(X)
    forest.set_params(categorical_features=None)
    assert from_levels > 0.8 * agreement(np.column_stack([effect, X[:, 1:]]))


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(10)])
def test_ids_are_never_split_on(model):
    X, _, rng = table(1)
    X[:, 0] = rng.permutation(2 * N)
    y = X[:, 1] + X[:, 2] + rng.normal(0, 0.5, 2 * N) > 0
    model.set_params(**LEVELS).fit(X[:N], y[:N])
    assert model.feature_importances_[0] == 0
    assert model.score(X[N:], y[N:]) > 0.82


def test_out_of_bag_rows_and_honest_rows_do_not_shape_a_tree():
    X, (effect,), rng = table(300)
    y = effect + rng.normal(size=2 * N)
    forest = RandomForestRegressor(1, honest="tree", **LEVELS).fit(X, y)
    _, sampler, seed, *_ = forest._state.ensemble.fitted_trees[0]
    others = np.where(sampler.sample(seed).growing > 0, y, rng.normal(size=2 * N))
    assert_array_equal(clone(forest).fit(X, others).apply(X), forest.apply(X))


def test_the_out_of_bag_score_is_the_held_out_one():
    X, (effect,), rng = table(1000)
    y = effect + rng.normal(size=2 * N)
    forest = RandomForestRegressor(60, oob_score=True, **LEVELS).fit(X[:N], y[:N])
    assert forest.oob_score_ == pytest.approx(forest.score(X[N:], y[N:]), abs=0.06)
    assert_allclose(forest.predict_weights(X[:N], oob=True) @ y[:N], forest.oob_prediction_)
    with pytest.raises(ValueError, match="training table"):
        forest.predict_weights(X[:N][::-1], oob=True)


def test_ranked_surrogates_do_not_hide_the_training_table():
    X, (effect,), rng = table(100)
    y = effect + X[:, 1]
    X[:, 1] = np.where(rng.random(2 * N) < 0.5, np.nan, y)
    forest = RandomForestRegressor(20, missing="surrogate", max_depth=4, oob_score=True, **LEVELS)
    assert forest.fit(X, y).oob_score_ > 0.5


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("n_rows", [N, 60_000])  # a long table keeps a row's codes together
def test_splits_are_the_subsets_that_they_list(missing, n_rows):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers([700, 40, 5], size=(n_rows, 3)), rng.normal(size=n_rows)])
    X[:, 1] = np.where(rng.random(n_rows) < 0.5, X[:, 0] % 40, X[:, 1])
    y = (X[:, 0] % 4 + X[:, 1] % 2 + X[:, 2] % 2 + (X[:, 3] > 1)).astype(int)
    X[rng.random(X.shape) < 0.1] = np.nan
    model = DecisionTreeClassifier(max_depth=9, missing=missing, categorical_features=[0, 1, 2])
    model = pickle.loads(pickle.dumps(model.set_params(random_state=0).fit(X, y)))
    assert model.score(X, y) > 0.55
    rows = X[:300].copy()
    rows[::7, 0] = 1000
    tree = model.tree_

    def goes_left(first, row):
        for index in range(first, first + 1 + tree.rules["n_surrogates"][first]):
            threshold, feature, n_levels, flags, _ = tree.rules[index].tolist()
            if not np.isnan(value := row[feature]):
                passes = value in tree.rule_levels(index) if n_levels else value <= threshold
                return passes != bool(flags & REVERSED)
        return tree.rules["flags"][first] & 1

    for row, leaf in zip(model._state.schema.read(rows), model.apply(rows), strict=True):
        node = 0
        while tree.is_split[node]:
            node = node + 1 if goes_left(tree.node_rules[node], row) else tree.children_right[node]
        assert node == leaf


@pytest.mark.parametrize("share_kept", [0, 0.02, 0.5])
def test_rules_keep_their_levels_when_others_go(share_kept):
    X, effects, rng = table(100, 3)
    X[:, 1] = rng.integers(5, size=2 * N)
    model = DecisionTreeRegressor(min_samples_leaf=20, categorical_features=[0, 1], random_state=0)
    tree = model.fit(X, effects.T + X[:, 1:] % 2).tree_
    is_kept = rng.random(len(tree.rules)) < share_kept
    fewer = replace(tree, rules=tree.rules[is_kept], levels=kept_levels(tree, is_kept))
    assert len(fewer.levels) <= 200 * is_kept.sum()
    for new, old in enumerate(np.flatnonzero(is_kept)):
        assert_array_equal(fewer.rule_levels(new), tree.rule_levels(old))


def test_a_model_is_not_much_larger_than_on_numbers():
    X, effects, rng = table(1500, 2)
    y = effects.T + rng.normal(size=(2 * N, 2))
    forest = RandomForestRegressor(3, random_state=0)
    plain = len(pickle.dumps(forest.fit(X, y)))
    assert len(pickle.dumps(forest.set_params(**LEVELS).fit(X, y))) < 1.3 * plain


def test_an_id_leaves_probabilities_calibrated():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2 * N), "id": [f"id{i}" for i in range(2 * N)]})
    y = rng.random(2 * N) < 0.05
    forest = RandomForestClassifier(20, min_samples_leaf=10, random_state=0).fit(X[:N], y[:N])
    assert forest.predict_proba(X[N:])[:, 1].mean() == pytest.approx(y[:N].mean(), rel=0.1)
