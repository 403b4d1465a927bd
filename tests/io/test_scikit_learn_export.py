import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import graftwood as gw
from graftwood.criteria import SquaredError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4)).astype(np.float32)
Y = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(size=200)
LABELS = np.array(["low", "mid", "high"])[np.digitize(Y, [-1, 1])]
GAPPY = np.where(RNG.random(X.shape) < 0.1, np.nan, X)

KINDS = [
    getattr(gw, size + task)
    for size in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
]


def make(kind, **parameters):
    model = kind(random_state=0, **parameters)
    return model.set_params(n_estimators=5) if hasattr(model, "n_estimators") else model


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_the_real_estimator_gives_the_same_answers(kind, n_outputs):
    model = make(kind, min_samples_leaf=2)
    y = LABELS if is_classifier(model) else Y
    if n_outputs == 2:
        y = np.c_[np.digitize(Y, [-1, 1]), 5 + (Y > 0)]
    table = pd.DataFrame(GAPPY, columns=list("abcd"))
    model.fit(table[:150], y[:150], RNG.random(150))
    converted = gw.to_sklearn(model)
    home = sklearn.ensemble if hasattr(model, "estimators_") else sklearn.tree
    assert type(converted) is getattr(home, kind.__name__)
    assert converted.min_samples_leaf == 2
    assert b"graftwood." not in pickle.dumps(converted).replace(b"graftwood.to_sklearn", b"")
    for each in converted, pickle.loads(pickle.dumps(converted)):
        assert_array_equal(each.apply(table), model.apply(table))
        assert_allclose(each.feature_importances_, model.feature_importances_)
        if is_classifier(model):
            assert_array_equal(each.predict(table), model.predict(table))
            found, expected = each.predict_proba(table), model.predict_proba(table)
            assert_allclose(np.column_stack(found), np.column_stack(expected))
        else:
            assert_allclose(each.predict(table), model.predict(table))
    assert clone(converted).fit(X, y).predict(X).shape == y.shape


@pytest.mark.parametrize(
    "parameters",
    [
        {"criterion": SquaredError()},
        {"criterion": "absolute_error"},
        {"monotonic_cst": [1, 0, 0, 0]},
        {"honest": "tree"},
        {"bootstrap": False, "max_samples": 0.5},
        {"min_samples_split": 1000},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_options_that_only_shape_the_trees(parameters):
    model = make(gw.RandomForestRegressor, **parameters).fit(GAPPY, Y)
    converted = gw.to_sklearn(model)
    assert_allclose(converted.predict(GAPPY), model.predict(GAPPY))
    for found, rows in zip(converted.estimators_samples_, model.estimators_samples_, strict=True):
        assert_array_equal(found, rows)
    assert converted[0].fit(X, Y).predict(X).shape == Y.shape


def test_constraints_by_name_survive_a_new_fit():
    table = pd.DataFrame(X, columns=list("abcd"))
    converted = gw.to_sklearn(gw.DecisionTreeRegressor(monotonic_cst={"b": -1}).fit(table, Y))
    assert_array_equal(converted.fit(table, Y).monotonic_cst, [0, -1, 0, 0])


@pytest.mark.parametrize("kind", [gw.DecisionTreeRegressor, gw.RandomForestRegressor])
@pytest.mark.parametrize("name", ["TTest", "Relabelled"])
def test_recorded_gains_give_the_same_importances(papers, name, kind):
    treated = np.arange(200) % 2
    model = make(kind, criterion=getattr(papers, name), min_samples_leaf=10)
    model.fit(X, Y + 3 * treated * X[:, 3], 1 + np.arange(200) % 3, sample_data=treated)
    converted = gw.to_sklearn(model)
    assert_allclose(converted.feature_importances_, model.feature_importances_)
    assert_allclose(converted.predict(X), model.predict(X))

    ours, theirs = (getattr(each, "estimators_", [each])[0].tree_ for each in (model, converted))
    cost = theirs.weighted_n_node_samples * theirs.impurity
    falls = cost - cost[theirs.children_left] - cost[theirs.children_right]
    assert ours.n_leaves > 4
    assert_array_equal(theirs.split_kind >= 0, ours.is_split)
    assert_allclose(falls[ours.is_split], ours.split_gains, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "column", "cause"),
    [
        (gw.DecisionTreeRegressor(), LABELS, "'c' holds categories"),
        (gw.DecisionTreeRegressor(), np.arange(200).astype("M8[D]"), "'c' holds times"),
        (gw.DecisionTreeRegressor(), 1.7e9 + Y, "float32.* 'c'"),
        (gw.DecisionTreeRegressor(), 1e100 * Y, "float32.* 'c'"),
        (gw.DecisionTreeRegressor(), 1e-100 * Y, "float32.* 'c'"),
        (gw.DecisionTreeRegressor(missing="surrogate"), Y, "surrogate"),
        (gw.DecisionTreeRegressor(criterion="partial_linear"), Y, "Polynomial leaves"),
        (gw.QuantileTreeRegressor(), Y, "constant leaves"),
    ],
)
def test_what_cannot_be_expressed_is_named(model, column, cause):
    with pytest.raises(NotFittedError):
        gw.to_sklearn(model)
    model.fit(pd.DataFrame({"x": X[:, 0], "c": column}), Y)
    with pytest.raises(ValueError, match=cause):
        gw.to_sklearn(model)


REGRESSOR = make(gw.RandomForestRegressor, max_depth=4).fit(X, Y)
CLASSIFIER = make(gw.RandomForestClassifier, max_depth=4).fit(X, LABELS)


def test_shap():
    import shap

    for model in REGRESSOR, CLASSIFIER:
        values = shap.TreeExplainer(gw.to_sklearn(model)).shap_values(GAPPY)
        assert_allclose(values, model.shap_values(GAPPY), atol=1e-12)


def test_treelite():
    import treelite

    for model, method in (REGRESSOR, "predict"), (CLASSIFIER, "predict_proba"):
        found = treelite.gtil.predict(treelite.sklearn.import_model(gw.to_sklearn(model)), GAPPY)
        assert_allclose(found.squeeze(), getattr(model, method)(GAPPY), atol=1e-6)


def test_skl2onnx():
    import onnxruntime
    import skl2onnx

    graph = skl2onnx.to_onnx(gw.to_sklearn(CLASSIFIER), X, options={"zipmap": False})
    _, shares = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})
    assert_allclose(shares, CLASSIFIER.predict_proba(X), atol=1e-6)


def test_dtreeviz():
    import dtreeviz

    model = gw.DecisionTreeClassifier(max_depth=2).fit(X, Y > 0)
    view = dtreeviz.model(gw.to_sklearn(model), X, 1 * (Y > 0), feature_names=list("abcd"))
    sizes = [leaf.nsamples() for leaf in view.shadow_tree.leaves]
    assert sizes == model.tree_.leaf_sizes.tolist()
    assert "abcd"[model.tree_.feature[0]] in view.explain_prediction_path(X[0])


@pytest.mark.parametrize("convert", [gw.to_sklearn, lambda model: model], ids=["converted", "own"])
def test_forestci(convert):
    import forestci

    model = gw.RandomForestRegressor(50, random_state=0).fit(X, Y)
    found = forestci.random_forest_error(convert(model), X.shape, X[:9], calibrate=False)
    # The infinitesimal jackknife, less its Monte Carlo bias (Wager, Hastie and Efron, 2014).
    counts = np.array([np.bincount(rows, minlength=200) for rows in model.estimators_samples_])
    centred = np.array([tree.predict(X[:9]) for tree in model]) - model.predict(X[:9])
    variance = (((counts - 1).T @ centred / 50) ** 2).sum(axis=0)
    bias = 200 * counts.var(axis=0).mean() * (centred**2).mean(axis=0) / 50
    assert_allclose(found, variance - bias)
    assert_array_equal(forestci.calc_inbag(200, forest=convert(model)), counts.T)
    assert (forestci.random_forest_error(convert(model), X.shape, X[:30]) > 1e-3).all()
