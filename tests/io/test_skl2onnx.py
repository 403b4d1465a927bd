import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import graftwood as gw

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
Y = X[:, 0] + X[:, 1] * X[:, 2]
TABLE = pd.DataFrame({"x": X[:, 0].astype(np.float32), "town": RNG.choice(list("abcdef"), 300)})


def run(graph, **feeds):
    onnx.checker.check_model(graph, full_check=True)
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, feeds)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("y", [Y, np.c_[Y, -Y], 0 * Y], ids=["one", "two", "zero"])
def test_a_regressor_in_a_pipeline(y, dtype):
    model = make_pipeline(StandardScaler(), gw.RandomForestRegressor(5, random_state=0)).fit(X, y)
    rows = np.random.default_rng(1).normal(size=(50, 3)).astype(dtype)
    (found,) = run(skl2onnx.to_onnx(model, rows), X=rows)
    assert found.dtype == dtype
    assert_allclose(found, model.predict(rows).reshape(50, -1), atol=1e-6)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("labels", [[0, 1], ["a", "b", "c"]], ids=str)
def test_a_calibrated_classifier(labels, method):
    y = np.array(labels)[np.digitize(Y, [-0.5, 0.5][: len(labels) - 1])]
    forest = gw.RandomForestClassifier(8, random_state=0)
    model = CalibratedClassifierCV(forest, method=method, cv=2).fit(X, y)
    rows = X.astype(np.float32)
    label, shares = run(skl2onnx.to_onnx(model, rows, options={"zipmap": False}), X=rows)
    assert_allclose(shares, model.predict_proba(rows), atol=1e-5)
    assert np.mean(label == model.predict(rows)) > 0.99  # isotonic steps make ties


@pytest.mark.parametrize("n_levels", [3, 8, 40, 150])
@pytest.mark.parametrize("kind", [gw.RandomForestClassifier, gw.ExtraTreesClassifier])
def test_numeric_levels_and_missing_values(kind, n_levels):
    for seed in range(2):
        rng = np.random.default_rng(seed)
        rows = rng.choice([*range(n_levels), np.nan], size=(8 * n_levels, 3))
        model = kind(4, categorical_features=[0, 1], random_state=0, min_samples_leaf=1 + seed % 2)
        model.fit(rows, (np.nan_to_num(rows[:, 0]) + rng.integers(2, size=len(rows))) % 3)
        rows = rng.choice([*range(-2, n_levels + 2), np.nan], size=(400, 3))
        _, shares = run(skl2onnx.to_onnx(model, rows, options={"zipmap": False}), X=rows)
        assert_allclose(shares, model.predict_proba(rows), atol=1e-6)


INPUTS = [("x", FloatTensorType([None, 1])), ("town", StringTensorType([None, 1]))]
FEEDS = {"x": TABLE[["x"]].to_numpy(np.float32), "town": TABLE[["town"]].to_numpy(object)}
LABELS = np.where((Y > 0) ^ TABLE["town"].isin(["a", "d"]), "yes", "no")


def test_a_raw_table_with_an_input_for_each_column():
    model = gw.RandomForestClassifier(5, random_state=0).fit(TABLE, LABELS)
    label, shares = run(skl2onnx.convert_sklearn(model, initial_types=INPUTS), **FEEDS)
    assert_array_equal(label, model.predict(TABLE))
    assert_allclose([row["yes"] for row in shares], model.predict_proba(TABLE)[:, 1], atol=1e-6)
    with pytest.raises(ValueError, match="fitted on text in 'town'"):
        skl2onnx.to_onnx(model, X[:1, :2])


def forest():
    return gw.RandomForestClassifier(7, min_samples_leaf=2, random_state=0)


def encoder():
    return make_column_transformer((OrdinalEncoder(), ["town"]), remainder="passthrough")


@pytest.mark.parametrize("columns", [["x", "town"], ["town", "x"]], ids=str)
@pytest.mark.parametrize(
    "make",
    [
        lambda table: CalibratedClassifierCV(forest(), cv=2),
        lambda table: CalibratedClassifierCV(FrozenEstimator(forest().fit(table, LABELS))),
        lambda table: CalibratedClassifierCV(GridSearchCV(forest(), {"max_depth": [4]}, cv=2)),
        lambda table: CalibratedClassifierCV(make_pipeline(encoder(), forest()), cv=2),
        lambda table: make_pipeline(encoder(), CalibratedClassifierCV(forest(), ensemble=False)),
    ],
    ids=["plain", "frozen", "search", "around a pipeline", "in a pipeline"],
)
def test_calibration_on_a_raw_table(make, columns):
    table = TABLE[columns]
    model = make(table).fit(table, LABELS)
    types = [(name, dict(INPUTS)[name]) for name in columns]
    label, shares = run(skl2onnx.convert_sklearn(model, initial_types=types), **FEEDS)
    assert_array_equal(label, model.predict(table))
    assert_allclose([row["yes"] for row in shares], model.predict_proba(table)[:, 1], atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_isotonic_calibration_of_a_constant(n_classes):
    stump = gw.DecisionTreeClassifier(min_samples_split=1000)
    model = CalibratedClassifierCV(stump, method="isotonic").fit(X, np.arange(300) % 7 % n_classes)
    _, shares = run(skl2onnx.to_onnx(model, X, options={"zipmap": False}), X=X)
    assert_allclose(shares, model.predict_proba(X), atol=1e-6)


def test_calibration_of_another_librarys_classifier_is_left_to_skl2onnx():
    rows = X.astype(np.float32)
    model = CalibratedClassifierCV(GaussianNB(), method="isotonic", cv=2).fit(rows, Y > 0)
    graph = skl2onnx.to_onnx(model, rows, options={"zipmap": False})
    assert "ArrayFeatureExtractor" in {node.op_type for node in graph.graph.node}
    assert np.median(abs(run(graph, X=rows)[1] - model.predict_proba(rows))) < 1e-5


def test_a_fold_that_lacks_a_class_is_refused():
    y = np.r_[2, 2, np.arange(298) % 2]
    model = CalibratedClassifierCV(forest(), cv=KFold(2)).fit(X, y)
    with pytest.raises(ValueError, match="lacks one of the classes"):
        skl2onnx.to_onnx(model, X)


def test_models_that_cannot_be_expressed_are_refused():
    with pytest.raises(ValueError, match="constant leaves"):
        skl2onnx.to_onnx(gw.QuantileTreeRegressor().fit(X, Y), X)
    with pytest.raises(TypeError, match=r"use skl2onnx\.to_onnx"):
        gw.to_onnx(make_pipeline(forest()).fit(X, Y > 0))
    with pytest.raises(ValueError, match="several outputs"):
        skl2onnx.to_onnx(gw.DecisionTreeClassifier().fit(X, X > 0), X, options={"zipmap": False})


def test_skl2onnx_may_be_imported_later():
    program = (
        "import sys, graftwood; assert 'skl2onnx' not in sys.modules; import skl2onnx;"
        "skl2onnx.get_model_alias(graftwood.RandomForestClassifier)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
