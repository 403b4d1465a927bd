"""Changing the import is the whole migration."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

import graftwood

TREES = [
    family + task
    for family in ("DecisionTree", "ExtraTree")
    for task in ("Classifier", "Regressor")
]
FORESTS = [
    family + task
    for family in ("RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
]
REGRESSORS = [name for name in graftwood.__all__ if name.endswith("Regressor")]
CLASSIFIERS = [name for name in graftwood.__all__ if name.endswith("Classifier")]

# Exact in float32, which scikit-learn converts to.
X, Y = make_friedman1(600, 6, noise=1, random_state=0)
X = X.astype(np.float32).astype(np.float64)
LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [12, 17])]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(Y))


def theirs(name):
    return getattr(tree if name in TREES else ensemble, name)


def small(name):
    trees = {} if name in TREES or "TreeRegressor" in name else {"n_estimators": 10}
    return getattr(graftwood, name)(random_state=0, **trees)


def expected_failures(model):
    # As for scikit-learn's forests: a bootstrap of repeated rows has more draws.
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "random samples") if getattr(model, "bootstrap", False) else {}


@parametrize_with_checks(
    [small(name) for name in TREES[:2] + FORESTS], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", TREES + FORESTS)
def test_every_parameter_and_default_is_there(name):
    ours = inspect.signature(getattr(graftwood, name)).parameters
    for parameter in inspect.signature(theirs(name)).parameters.values():
        if parameter.name != "categorical_features":  # theirs is off by default
            assert ours[parameter.name].default == parameter.default
        assert ours[parameter.name].kind == parameter.kind


@pytest.mark.parametrize(
    ("name", "y", "parameters"),
    [
        ("DecisionTreeRegressor", Y, {"min_samples_leaf": 8}),
        ("DecisionTreeRegressor", Y, {"min_samples_leaf": 0.02, "min_samples_split": 0.1}),
        ("DecisionTreeRegressor", Y, {"min_weight_fraction_leaf": 0.03}),
        ("DecisionTreeRegressor", Y, {"min_impurity_decrease": 0.2}),
        ("DecisionTreeRegressor", Y, {"ccp_alpha": 0.2}),
        ("DecisionTreeRegressor", Y, {"criterion": "poisson", "max_depth": 3}),
        ("DecisionTreeRegressor", Y, {"criterion": "absolute_error", "max_depth": 3}),
        ("DecisionTreeRegressor", Y, {"monotonic_cst": [1, 0, -1, 1, 0, 0], "min_samples_leaf": 9}),
        ("DecisionTreeRegressor", np.c_[Y, 9 * X[:, 5]], {"min_samples_leaf": 8}),
        ("DecisionTreeClassifier", LABELS, {"max_depth": 3}),
        ("DecisionTreeClassifier", LABELS, {"max_depth": 3, "criterion": "log_loss"}),
        ("DecisionTreeClassifier", LABELS, {"max_depth": 3, "class_weight": {"low": 3}}),
        ("DecisionTreeClassifier", Y > 14, {"max_depth": 3, "monotonic_cst": [1, 0, 0, -1, 0, 0]}),
        ("DecisionTreeClassifier", np.c_[Y // 9, Y > 12], {"max_depth": 3}),
    ],
)
def test_trees_equal_scikit_learns(name, y, parameters):
    ours = getattr(graftwood, name)(random_state=0, **parameters).fit(X, y, WEIGHTS)
    expected = theirs(name)(random_state=0, **parameters).fit(X, y, WEIGHTS)
    arrays = "children_left children_right feature threshold impurity n_node_samples"
    for array in [*arrays.split(), "weighted_n_node_samples"]:
        assert_allclose(getattr(ours.tree_, array), getattr(expected.tree_, array), atol=1e-9)
    shown = ~ours.tree_.is_split if "monotonic_cst" in parameters else slice(None)
    assert_allclose(ours.tree_.value[shown], expected.tree_.value[shown])
    assert_allclose(ours.feature_importances_, expected.feature_importances_, atol=1e-12)
    assert_array_equal(ours.apply(X), expected.apply(X))
    assert (ours.decision_path(X) != expected.decision_path(X)).nnz == 0
    assert (ours.get_depth(), ours.get_n_leaves()) == (
        expected.get_depth(),
        expected.get_n_leaves(),
    )
    if name == "DecisionTreeClassifier":
        assert_array_equal(ours.predict(X), expected.predict(X))
        with np.errstate(divide="ignore"):
            pairs = zip(ours.predict_log_proba(X), expected.predict_log_proba(X), strict=True)
        for first, second in pairs:
            assert_allclose(first, second, atol=1e-12)


@pytest.mark.parametrize("n_leaves", [2, 9, 30])
def test_best_first_growth(n_leaves):
    ours = graftwood.DecisionTreeRegressor(max_leaf_nodes=n_leaves).fit(X, Y, WEIGHTS)
    expected = tree.DecisionTreeRegressor(max_leaf_nodes=n_leaves).fit(X, Y, WEIGHTS)
    assert ours.get_n_leaves() == n_leaves
    assert_allclose(ours.predict(X), expected.predict(X))


def test_the_pruning_path():
    model = graftwood.DecisionTreeRegressor(min_samples_leaf=8)
    path = model.cost_complexity_pruning_path(X, Y, WEIGHTS)
    expected = tree.DecisionTreeRegressor(min_samples_leaf=8).cost_complexity_pruning_path(
        X, Y, WEIGHTS
    )
    assert_allclose(path.ccp_alphas, expected.ccp_alphas)
    assert_allclose(path.impurities, expected.impurities)
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        errors = model.set_params(ccp_alpha=alpha).fit(X, Y, WEIGHTS).predict(X) - Y
        assert np.average(errors**2, weights=WEIGHTS) == pytest.approx(impurity)


def test_balanced_class_weights():
    ours = graftwood.DecisionTreeClassifier(max_depth=2, class_weight="balanced")
    expected = tree.DecisionTreeClassifier(max_depth=2, class_weight="balanced")
    assert_allclose(
        ours.fit(X, LABELS, WEIGHTS).predict_proba(X),
        expected.fit(X, LABELS, WEIGHTS).predict_proba(X),
    )


@pytest.mark.parametrize("name", FORESTS)
def test_forests_score_as_scikit_learns(name):
    X, y = make_friedman1(3000, 8, noise=1, random_state=1)
    y = y > 14 if name in CLASSIFIERS else y
    ours, expected = (
        kind(40, random_state=0).fit(X[:700], y[:700])
        for kind in (getattr(graftwood, name), theirs(name))
    )
    assert ours.score(X[700:], y[700:]) == pytest.approx(expected.score(X[700:], y[700:]), abs=0.02)
    assert_allclose(ours.feature_importances_, expected.feature_importances_, atol=0.04)


@pytest.mark.parametrize("name", CLASSIFIERS + REGRESSORS)
def test_pipelines_searches_and_inspection(name):
    y = Y > 14 if name in CLASSIFIERS else Y
    pipeline = make_pipeline(StandardScaler(), small(name))
    depth = f"{name.lower()}__max_depth"
    search = GridSearchCV(pipeline, {depth: [1, 6]}, cv=2).fit(X, y)
    assert search.best_params_ == {depth: 6}
    importances = permutation_importance(search, X, y, n_repeats=2, random_state=0).importances_mean
    assert importances[3] > 3 * importances[5]
    curve = partial_dependence(search.best_estimator_, X, [3], grid_resolution=3)["average"][0]
    assert curve[0] < curve[-1]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_calibration_and_boosting(name):
    X, y = load_breast_cancer(return_X_y=True)

    def scores(model):
        calibrated = CalibratedClassifierCV(clone(model), cv=3)
        boosted = ensemble.AdaBoostClassifier(
            model.set_params(max_depth=1), n_estimators=20, random_state=0
        )
        return [each.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for each in (calibrated, boosted)]

    peer = theirs(name)(random_state=0, **({} if name in TREES else {"n_estimators": 10}))
    assert min(np.subtract(scores(small(name)), scores(peer))) > -0.04


def test_boosted_stumps_equal_scikit_learns():
    ours, expected = (
        ensemble.AdaBoostClassifier(kind(max_depth=1), n_estimators=30).fit(X, LABELS)
        for kind in (graftwood.DecisionTreeClassifier, tree.DecisionTreeClassifier)
    )
    assert_allclose(ours.estimator_errors_, expected.estimator_errors_)


def test_trees_accept_check_input():
    model = graftwood.DecisionTreeClassifier().fit(X, LABELS, None, check_input=False)
    assert_array_equal(model.predict(X, check_input=False), LABELS)
    assert_array_equal(model.predict_proba(X, check_input=False), model.predict_proba(X))
    assert_array_equal(model.apply(X, check_input=False), model.apply(X))


@pytest.mark.parametrize(
    "parameters",
    [
        {"criterion": "squared_error"},
        {"criterion": "gin"},
        {"max_depth": 0},
        {"max_depth": 2.5},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.0},
        {"min_weight_fraction_leaf": 0.6},
        {"min_impurity_decrease": np.nan},
        {"max_features": "auto"},
        {"max_features": 0},
        {"max_leaf_nodes": 1},
        {"ccp_alpha": -1},
        {"monotonic_cst": [1]},
        {"monotonic_cst": [1, 0, 0, 0, 0, 0]},
        {"monotonic_cst": {"age": 1}},
        {"missing": "drop"},
        {"random_state": -1},
        {"n_jobs": 0},
        {"n_estimators": 0},
        {"n_estimators": 10**12},
        {"bootstrap": "yes"},
        {"max_samples": 10**12},
        {"max_samples": 601, "bootstrap": False},
        {"class_weight": "even"},
        {"class_weight": {"low": -1}},
        {"honest": True},
        {"honest_fraction": 1},
        {"oob_score": "r3"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        graftwood.RandomForestClassifier(**parameters).fit(X, LABELS)


def test_a_subclass_may_set_fitted_attributes():
    class Mine(graftwood.RandomForestClassifier):
        def fit(self, X, y):
            X, y = validate_data(self, X, y)
            self.classes_ = np.unique(y)
            return super().fit(X, y)

    assert Mine(10, bootstrap=False).fit(X, LABELS).score(X, LABELS) == 1


def test_one_class_may_be_constrained():
    model = graftwood.DecisionTreeClassifier(monotonic_cst=[1] * 6).fit(X, np.ones(len(X)))
    assert_array_equal(model.predict_proba(X), 1)


@pytest.mark.skipif(sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs rlimits")
@pytest.mark.parametrize("spare_mb", [20, 100, 250])
def test_a_failed_allocation_is_a_memory_error(spare_mb):
    script = f"""
import resource, numpy as np, graftwood
X = np.random.default_rng(0).random((3_000_000, 1))
model = graftwood.DecisionTreeRegressor().fit(X[:2], [1, 1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {spare_mb} * 2**20, resource.RLIM_INFINITY))
try:
    model.fit(X, X[:, 0])
except MemoryError:
    print(model.predict(X[:1]))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "[1.]\n", result.stderr
