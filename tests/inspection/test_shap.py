import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import graftwood as gw
from graftwood.tree import MISSING_LEFT, REVERSED


def goes_left(tree, node, row):
    first = tree.node_rules[node]
    for index in range(first, first + 1 + tree.rules["n_surrogates"][first]):
        rule = tree.rules[index]
        if not np.isnan(x := row[rule["feature"]]):
            passes = x in tree.rule_levels(index) if rule["n_levels"] else x <= rule["threshold"]
            return passes != bool(rule["flags"] & REVERSED)
    return bool(tree.rules["flags"][first] & MISSING_LEFT)


def expectation(tree, row, known):
    value, weight = tree.value.copy(), tree.weighted_n_node_samples
    for node in np.flatnonzero(tree.is_split)[::-1]:
        left, right = node + 1, tree.children_right[node]
        if tree.feature[node] in known:
            value[node] = value[left if goes_left(tree, node, row) else right]
        else:
            value[node] = (weight[left] * value[left] + weight[right] * value[right]) / weight[node]
    return value[0]


def brute_force(model, X):
    """Shapley's definition, of shape (n_rows, n_features, n_outputs, width)."""
    trees = [each.tree_ for each in getattr(model, "estimators_", [model])]
    p = X.shape[1]
    subsets = [frozenset(c) for size in range(p + 1) for c in combinations(range(p), size)]
    result = np.zeros((len(X), p, *trees[0].value.shape[1:]))
    for row, out in zip(X, result, strict=True):
        worth = {s: np.mean([expectation(tree, row, s) for tree in trees], 0) for s in subsets}
        for subset in subsets:
            for j in set(range(p)) - subset:
                out[j] += (worth[subset | {j}] - worth[subset]) / p / math.comb(p - 1, len(subset))
    return result


def table(n=80, p=4, missing=0.2, seed=0):
    """The last column holds the levels 0 to 4."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X[:, 1] += X[:, 0]
    X[:, -1] = rng.integers(5, size=n)
    y = X[:, 0] * X[:, 1] + X[:, -1] % 2 + rng.normal(size=n)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"missing": "surrogate"},
        {"criterion": "absolute_error"},
        {"honest": "tree"},
        {"max_depth": 1},
        {"monotonic_cst": [1, 0, 0, 0]},
    ],
    ids=str,
)
def test_regression_equals_brute_force(parameters):
    X, y = table()
    model = gw.RandomForestRegressor(2, categorical_features=[3], random_state=0, **parameters)
    model.fit(X, y)
    rows = np.r_[table(8, seed=1)[0], [[0, 0, 0, 77]]]
    values = model.shap_values(rows)
    np.testing.assert_allclose(values, brute_force(model, rows)[:, :, 0, 0], atol=1e-13)
    np.testing.assert_allclose(model.expected_value_ + values.sum(1), model.predict(rows))


@pytest.mark.parametrize("n_classes", [1, 2, 5])
@pytest.mark.parametrize("max_depth", [3, None])
def test_classes_equal_brute_force(n_classes, max_depth):
    X, y = table()
    model = gw.DecisionTreeClassifier(max_depth=max_depth, categorical_features=[3])
    model.fit(X, y.argsort().argsort() * n_classes // len(y), np.exp(y))
    values = model.shap_values(X[:8])
    np.testing.assert_allclose(values, brute_force(model, X[:8])[:, :, 0], atol=1e-13)
    total = model.expected_value_ + values.sum(1)
    np.testing.assert_allclose(total, model.predict_proba(X[:8]), atol=1e-13)


@pytest.mark.parametrize("cuts", [[0], [0, 1]])
def test_several_outputs(cuts):
    X, y = table()
    regressor = gw.DecisionTreeRegressor().fit(X, np.c_[y, y**2, -y])
    expected = brute_force(regressor, X[:4])[..., 0]
    np.testing.assert_allclose(regressor.shap_values(X[:4]), expected, atol=1e-12)
    np.testing.assert_allclose(regressor.expected_value_, [y.mean(), (y**2).mean(), -y.mean()])

    classifier = gw.DecisionTreeClassifier().fit(X, np.c_[y > 2, np.digitize(y, cuts)])
    expected = brute_force(classifier, X[:4])
    for k, values in enumerate(classifier.shap_values(X[:4])):
        n_classes = classifier.n_classes_[k]
        np.testing.assert_allclose(values, expected[:, :, k, :n_classes], atol=1e-13)
        assert classifier.expected_value_[k].shape == (n_classes,)


@pytest.mark.parametrize("kind", [gw.RandomForestRegressor, gw.ExtraTreesClassifier])
def test_agrees_with_the_shap_package(kind):
    import shap

    X, y = table(400, 30, missing=0.05)
    y = y if kind is gw.RandomForestRegressor else np.digitize(y, [0, 1])
    model = kind(3, random_state=0).fit(X, y)
    trees = [
        {
            "children_left": tree.children_left,
            "children_right": tree.children_right,
            "children_default": np.where(
                tree.missing_go_to_left, tree.children_left, tree.children_right
            ),
            "features": tree.feature,
            "thresholds": tree.threshold,
            "values": tree.value[:, 0] / 3,
            "node_sample_weight": tree.weighted_n_node_samples,
        }
        for tree in (each.tree_ for each in model)
    ]
    explainer = shap.TreeExplainer({"trees": trees, "input_dtype": np.float64})
    np.testing.assert_allclose(model.shap_values(X[:70]), explainer.shap_values(X[:70]), atol=1e-10)
    np.testing.assert_allclose(model.expected_value_, explainer.expected_value)


def test_a_path_with_200_distinct_features_keeps_its_precision():
    """The tree is a chain that gives 1 to the row of zeros alone, so one leaf counts."""
    p = 200
    X = np.r_[np.eye(p), np.zeros((1, p))]
    model = gw.DecisionTreeRegressor().fit(X, np.arange(p + 1) == p)
    assert model.get_depth() == p
    values = model.shap_values(X[-1:])[0, model.tree_.feature[:p]]
    shares = [Fraction(p - depth, p - depth + 1) for depth in range(p)]
    for depth in (0, 77, p - 1):
        sums = [Fraction(1)]  # over the subsets of k known features, the product of other shares
        for z in shares[:depth] + shares[depth + 1 :]:
            sums = [z * a + b for a, b in zip([*sums, 0], [0, *sums], strict=True)]
        exact = (1 - shares[depth]) * sum(s / p / math.comb(p - 1, k) for k, s in enumerate(sums))
        assert values[depth] == pytest.approx(float(exact), rel=1e-10)


def test_depth_1499():
    X, y = np.c_[np.arange(1500.0), np.zeros(1500)], np.arange(1500) % 2
    model = gw.DecisionTreeClassifier().fit(X, y)
    np.testing.assert_allclose(model.shap_values(X)[:, :, 1], np.c_[y - 0.5, 0 * y], atol=1e-12)


def test_an_offset_in_y_changes_nothing():
    X, y = table()
    y = y.round()
    plain, shifted = (gw.DecisionTreeRegressor(random_state=0).fit(X, y + c) for c in (0, 2.0**40))
    assert np.array_equal(plain.tree_.feature, shifted.tree_.feature)
    np.testing.assert_allclose(shifted.shap_values(X), plain.shap_values(X), atol=1e-12)


def test_threads_containers_and_batches_give_the_same_bits():
    X, y = table(1100, missing=0)
    X[X < 0] = 0
    model = gw.RandomForestRegressor(3, random_state=0).fit(X, y)
    expected = model.shap_values(X)
    np.testing.assert_array_equal(model.shap_values(X[5:6]), expected[5:6])
    np.testing.assert_array_equal(model.shap_values(sparse.csc_array(X)), expected)
    np.testing.assert_array_equal(model.set_params(n_jobs=3).shap_values(X), expected)
    frame = pd.DataFrame(X, columns=list("abcd"))
    np.testing.assert_array_equal(model.fit(frame, y).shap_values(frame), expected)


def test_refusals_name_the_cause():
    X, y = table(missing=0)
    with pytest.raises(NotFittedError):
        gw.DecisionTreeRegressor().shap_values(X)
    with pytest.raises(ValueError, match="3 features"):
        gw.DecisionTreeRegressor().fit(X, y).shap_values(X[:, :3])
    model = gw.DecisionTreeRegressor(criterion="partial_linear").fit(X, y)
    with pytest.raises(ValueError, match="Polynomial leaves"):
        model.shap_values(X)
    with pytest.raises(AttributeError, match="Polynomial leaves"):
        _ = model.expected_value_
    with pytest.raises(ValueError, match="QuantileTreeRegressor has Distribution leaves"):
        gw.QuantileTreeRegressor().fit(X, y).shap_values(X)


def brute_force_interactions(tree, row):
    """The Shapley interaction index, halved. The diagonal is left at 0."""
    p = len(row)
    subsets = [frozenset(c) for size in range(p + 1) for c in combinations(range(p), size)]
    worth = {subset: expectation(tree, row, subset) for subset in subsets}
    result = np.zeros((p, p, *tree.value.shape[1:]))
    for s in subsets:
        for i, j in combinations(sorted(set(range(p)) - s), 2):
            gain = worth[s | {i, j}] - worth[s | {i}] - worth[s | {j}] + worth[s]
            result[i, j] += gain / (2 * (p - 1) * math.comb(p - 2, len(s)))
    return result + result.swapaxes(0, 1)


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_interactions_equal_brute_force(n_classes, missing):
    X, y = table(p=5)
    kind = gw.DecisionTreeClassifier if n_classes else gw.DecisionTreeRegressor
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    model = kind(categorical_features=[4], missing=missing).fit(X, y)
    pairs = model.shap_interaction_values(X)
    np.testing.assert_allclose(pairs.sum(axis=2), model.shap_values(X), atol=1e-13)
    pairs[:, range(5), range(5)] = 0
    for row in 0, 1, 79:
        expected = brute_force_interactions(model.tree_, X[row])
        np.testing.assert_allclose(pairs[row], expected.reshape(pairs[row].shape), atol=1e-13)


def test_interactions_equal_shaps_on_paths_of_many_features():
    import shap

    X = np.random.default_rng(0).normal(size=(400, 24)).astype(np.float32)
    model = gw.ExtraTreesRegressor(2, max_features=1, random_state=0).fit(X, X.prod(axis=1))
    expected = shap.TreeExplainer(gw.to_sklearn(model)).shap_interaction_values(X[:3])
    np.testing.assert_allclose(model.shap_interaction_values(X[:3]), expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore")
def test_an_explanation_of_a_raw_table_can_be_plotted():
    import matplotlib
    import shap

    matplotlib.use("agg")
    X, y = table()
    raw = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(
        town=pd.Series(X[:, 3]).map({0: "Paris", 1: "Rome", 2: "Oslo", 3: "Bern"}),
        day=np.datetime64("2024-01-01") + np.arange(80).astype("m8[D]"),
    )
    model = gw.RandomForestClassifier(5, random_state=0).fit(raw, np.where(y > 0, "yes", "no"))
    raw.loc[0, "town"] = "unseen"
    explanation = model.explain(raw)
    assert explanation.feature_names == ["a", "b", "town", "day"]
    assert explanation.data[0, 2:].tolist() == ["unseen", "2024-01-01"]
    np.testing.assert_array_equal(explanation.data[:, 2] == "nan", raw["town"].isna())
    total = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(total, model.predict_proba(raw), atol=1e-13)
    np.testing.assert_array_equal(explanation[:, :, "yes"].values, model.shap_values(raw)[..., 1])
    yes = explanation[:, :, 1]
    shap.plots.beeswarm(yes, show=False)
    shap.plots.waterfall(yes[0], show=False)
    for name in "a", "town":
        shap.plots.scatter(yes[:, name], show=False)
    matplotlib.pyplot.close("all")


def test_explanations_have_the_shapes_of_predictions():
    X, y = table()
    one = gw.DecisionTreeRegressor().fit(X, y).explain(sparse.csr_array(X))
    assert one.base_values.shape == (80,)
    np.testing.assert_array_equal(one.data, X)
    assert gw.DecisionTreeRegressor().fit(X, np.c_[y, y]).explain(X).base_values.shape == (80, 2)
    several = gw.DecisionTreeClassifier().fit(X, np.c_[y > 0, np.digitize(y, [0, 1])]).explain(X)
    assert [each.shape for each in several] == [(80, 4, 2), (80, 4, 3)]
