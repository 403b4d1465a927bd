import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator
from sklearn.exceptions import NotFittedError

import graftwood as gw

CLASSIFIERS = [gw.DecisionTreeClassifier, gw.RandomForestClassifier, gw.ExtraTreesClassifier]
REGRESSORS = [gw.DecisionTreeRegressor, gw.RandomForestRegressor, gw.ExtraTreesRegressor]


def make(kind, **parameters):
    model = kind(random_state=0, **parameters)
    return model.set_params(n_estimators=7) if hasattr(model, "n_estimators") else model


def run(model, X):
    graph = gw.to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return session.run(None, {"X": np.asarray(X, np.float64)})


def assert_agrees(model, X, numbers=None):
    outputs = run(model, X if numbers is None else numbers)
    np.testing.assert_array_equal(outputs[0], model.predict(X))
    if hasattr(model, "predict_proba"):
        np.testing.assert_array_equal(outputs[1], model.predict_proba(X))


def table(seed, n=300, missing=0.15):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y + 3 * np.isnan(X[:, 3])


@pytest.mark.parametrize("max_depth", [1, 3, None])
@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
def test_predictions_are_identical_with_missing_values(kind, max_depth):
    X, y = table(0)
    y = np.digitize(y, [-1, 0, 1]) if kind in CLASSIFIERS else y
    assert_agrees(make(kind, max_depth=max_depth).fit(X, y), np.r_[X, table(1)[0]])


def test_rows_on_and_beside_thresholds():
    x = 1.7e9 + np.random.default_rng(0).random(100)
    model = gw.DecisionTreeRegressor().fit(x[:, None], np.arange(100.0))
    on = model.tree_.threshold[model.tree_.is_split]
    rows = np.r_[on, np.nextafter(on, np.inf), np.nextafter(on, 0)]
    assert_agrees(model, rows[:, None])


@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
@pytest.mark.parametrize(
    "levels", [np.arange(4), np.arange(1, 9), np.arange(70), np.arange(12) * 2.5 - 4], ids=len
)
def test_numeric_levels_are_given_as_they_are(kind, levels):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.choice([*levels, np.nan], size=(8 * len(levels), 2))
        model = make(kind, categorical_features=[0, 1]).fit(X, rng.integers(3, size=len(X)))
        assert_agrees(
            model, rng.choice([*levels, np.nan, -1, 0, -0.0, 1.25, 99, 1e30], size=(500, 2))
        )


@pytest.mark.parametrize("ordered", [False, True])
def test_text_levels_are_given_as_positions(ordered):
    rng = np.random.default_rng(0)
    levels = ["low", "mid", "high", "top"]
    X = pd.DataFrame({"size": pd.Categorical(rng.choice([*levels, None], 80), levels, ordered)})
    X["x"] = rng.normal(size=80)
    model = make(gw.RandomForestRegressor).fit(X, rng.normal(size=80))

    size, x = json.loads(gw.to_onnx(model).metadata_props[0].value)
    assert x == {"name": "x", "kind": "number"}
    assert size["levels"] == list(model.categories_[0])
    positions = X["size"].astype(object).map({v: i for i, v in enumerate(size["levels"])})
    assert_agrees(model, X, np.c_[positions, X["x"]])


def test_nulls_stand_for_the_level_na_if_training_had_none():
    model = gw.DecisionTreeRegressor().fit([["NA"], ["a"], ["a"]], [1, 2, 2])
    assert run(model, [[np.nan]])[0] == model.predict([[None]]) == 1


def test_ordered_numeric_levels_keep_their_own_order():
    rng = np.random.default_rng(0)
    levels = [30, 10, 0, 20, 5]
    X = pd.DataFrame({"a": pd.Categorical(rng.choice([*levels, None], 90), levels, ordered=True)})
    model = make(gw.RandomForestRegressor).fit(X, rng.normal(size=90))
    assert_agrees(model, pd.DataFrame({"a": [*levels, 7, np.nan]}))


@pytest.mark.parametrize("labels", [["no", "sí"], [False, True], [-3, 2**40], [1.0, 4.0]])
def test_labels_keep_their_type(labels):
    X, y = table(0)
    model = make(gw.RandomForestClassifier).fit(X, np.array(labels)[(y > 0).astype(int)])
    assert_agrees(model, X)
    assert type(run(model, X)[0].tolist()[0]) is type(labels[0])


def test_several_outputs():
    X, y = table(0)
    assert_agrees(make(gw.RandomForestRegressor).fit(X, np.c_[y, y > 0, -y]), X)
    Y = np.c_[y > 0, 5 + np.digitize(y, [-1, 1])]
    model = make(gw.RandomForestClassifier, max_depth=4).fit(X, Y)
    labels, probabilities = run(model, X)
    np.testing.assert_array_equal(labels, model.predict(X))
    for k, expected in enumerate(model.predict_proba(X)):
        np.testing.assert_array_equal(probabilities[:, k, : expected.shape[1]], expected)


@pytest.mark.parametrize("y", [[0, 0, 0, 0], [7, 7, 7, 7], [0, 0, 0, 1], [5, 1, 2, 3]])
@pytest.mark.parametrize("kind", [gw.RandomForestClassifier, gw.RandomForestRegressor])
def test_lone_leaves_and_lopsided_roots(kind, y):
    X = np.arange(4.0)[:, None]
    for seed in range(5):
        assert_agrees(kind(4, random_state=seed).fit(X, y), X)


def test_depth_1499():
    X = np.arange(1500.0)[:, None]
    assert_agrees(gw.DecisionTreeClassifier().fit(X, np.arange(1500) % 2), X)


def test_pure_leaves_need_one_tree_for_all_classes():
    X, y = table(0, missing=0)
    model = make(gw.RandomForestClassifier).fit(X, np.digitize(y, [-2, -1, 0, 1, 2]))
    attributes = {each.name: each for each in gw.to_onnx(model).graph.node[0].attribute}
    assert len(attributes["tree_roots"].ints) == 7


def test_the_reference_evaluator_agrees():
    X, y = table(0, n=60)
    # No categories: this evaluator ends a set at the member 0, where the operator ends it at NaN.
    model = make(gw.RandomForestClassifier, max_depth=3).fit(X, y > 0)
    _, probabilities = ReferenceEvaluator(gw.to_onnx(model)).run(None, {"X": X})
    np.testing.assert_allclose(probabilities, model.predict_proba(X))


def test_refusals_name_the_cause():
    X, y = table(0)
    with pytest.raises(ValueError, match="surrogate splits"):
        gw.to_onnx(gw.DecisionTreeRegressor(missing="surrogate").fit(X, y))
    with pytest.raises(ValueError, match="Polynomial leaves"):
        gw.to_onnx(gw.DecisionTreeRegressor(criterion="partial_linear").fit(*table(0, missing=0)))
    with pytest.raises(NotFittedError):
        gw.to_onnx(gw.DecisionTreeRegressor())
    with pytest.raises(TypeError, match="Expected a graftwood model"):
        gw.to_onnx(X)


def test_a_tree_too_deep_for_the_runtime_is_refused():
    X = np.arange(5100.0)[:, None]
    with pytest.raises(ValueError, match="depth of 5,099"):
        gw.to_onnx(gw.DecisionTreeClassifier().fit(X, np.arange(5100) % 2))


def test_a_model_over_two_gigabytes_is_refused_before_it_is_built():
    rng = np.random.default_rng(0)
    forest = gw.RandomForestRegressor(1).fit(rng.random((2000, 1)), rng.random((2000, 100)))
    forest.estimators_ = forest.estimators_ * 1000
    with pytest.raises(ValueError, match="2 GB"):
        gw.to_onnx(forest)


def raw_table(seed, n=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "label": rng.choice(["Paris", "Rome", "Zürich", "NA", None], n),
            "x": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "size": pd.Categorical(rng.choice(["S", "M", "L", None], n), ["S", "M", "L"], True),
            "dose": pd.Categorical(rng.choice([0.1, 0.2, np.nan], n)),
            "account": pd.Categorical(2**40 + rng.integers(3, size=n)),
            "shop": [f"shop {i}" if i else None for i in rng.integers(150, size=n)],
        }
    )
    effects = [X[name].astype("category").cat.codes * 7 % 5 for name in X.columns.drop("x")]
    return X, sum(effects) + X["x"].fillna(2)


@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
def test_columns_are_given_by_name_as_the_user_holds_them(kind):
    X, y = raw_table(0)
    model = make(kind).fit(X, y > y.median() if kind in CLASSIFIERS else y)
    graph = gw.to_onnx(model, inputs="columns")
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())

    X = raw_table(1)[0].astype({"size": object, "dose": np.float32, "account": float})
    X.loc[:39, "label"] = ["paris", "ROME", "Oslo", ""] * 10
    X.loc[40:79, ["size", "dose", "account", "shop"]] = "XL", 0.5, 7, "shop 999"
    feeds = {
        each.name: X[each.name].to_numpy(object if "string" in each.type else float)
        for each in session.get_inputs()
    }
    assert list(feeds) == list(X.columns)
    expected = model.predict_proba(X) if kind in CLASSIFIERS else model.predict(X)
    np.testing.assert_allclose(session.run(None, feeds)[-1], expected, rtol=1e-14)
