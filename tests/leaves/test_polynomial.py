import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from graftwood import DecisionTreeRegressor, GradientTreeRegressor, RandomForestRegressor
from graftwood.criteria import PartialLinear


def one_leaf(criterion, x, y, weights=None):
    tree = DecisionTreeRegressor(criterion=criterion, min_samples_split=len(x) + 1)
    return tree.fit(np.reshape(x, (-1, 1)), y, weights)


def coefficients(tree):
    return tree._state.leaf.coefficients(tree.tree_.value)


@pytest.mark.parametrize("degree", [1, 2])
def test_without_smoothing_every_node_holds_the_weighted_least_squares_fit(degree):
    rng = np.random.default_rng(0)
    X, Y, weights = rng.normal(size=(300, 3)), rng.normal(size=(300, 2)), rng.uniform(0.1, 3, 300)
    tree = GradientTreeRegressor(feature=1, degree=degree, smoothing=0, min_samples_leaf=12)
    tree.fit(X, Y, weights)
    predictions = tree.predict(X)
    for node, rows in enumerate(tree.decision_path(X).toarray().T.astype(bool)):
        fit = np.polynomial.polynomial.polyfit(X[rows, 1], Y[rows], degree, w=weights[rows] ** 0.5)
        assert_allclose(coefficients(tree)[node], fit.T, rtol=1e-6)
        if not tree.tree_.is_split[node]:
            expected = np.polynomial.polynomial.polyval(X[rows, 1], fit).T
            assert_allclose(predictions[rows], expected, atol=1e-8)


@pytest.mark.parametrize(("shift", "unit"), [(1e6, 1), (1e9, 1), (0, 1e-100), (0, 1e100)])
def test_a_parabola_survives_any_origin_and_unit(shift, unit):
    x = np.arange(-20, 30) / 8
    tree = one_leaf("partial_quadratic", x * unit + shift, x**2)
    assert_allclose(tree.predict((x * unit + shift)[:, None]), x**2, atol=1e-12)
    assert_allclose(coefficients(tree)[0, 0, 2] * unit**2, 1, rtol=1e-12)


def test_the_degree_drops_to_what_the_rows_support():
    line = one_leaf("partial_quadratic", [0, 1, 0, 1, 1], [0, 1, 0, 1, 1])
    assert_allclose(coefficients(line)[0, 0], [0, 1, 0], atol=1e-15)
    for criterion in "partial_linear", "partial_quadratic":
        level = one_leaf(criterion, [0.1] * 3, [0, 0.1, 0.7])
        assert_allclose(level.predict([[-1e6], [0.1], [5]]), 0.8 / 3)


def test_a_constant_response_is_returned_exactly():
    x = np.random.default_rng(0).normal(size=200)
    tree = one_leaf("partial_quadratic", x, np.full(200, 123.456))
    assert_array_equal(tree.predict([[-50], [3]]), 123.456)


def test_a_forest_averages_its_trees_in_and_out_of_bag():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(150, 2)), rng.normal(size=150)
    forest = RandomForestRegressor(
        30, criterion="partial_linear", min_samples_leaf=10, oob_score=True, random_state=0
    ).fit(sparse.csr_array(X), y)
    each = np.array([tree.predict(X) for tree in forest])
    assert_allclose(forest.predict(sparse.csr_array(X)), each.mean(axis=0), atol=1e-12)
    is_out = np.array(
        [np.bincount(rows, minlength=150) == 0 for rows in forest.estimators_samples_]
    )
    assert_allclose(forest.oob_prediction_, each.mean(axis=0, where=is_out), atol=1e-12)


def test_the_feature_must_be_a_number_in_every_row():
    X = pd.DataFrame({"kind": pd.Categorical(list("abab")), "dose": [1.0, 2, 3, 4]})
    with pytest.raises(ValueError, match="categorical"):
        DecisionTreeRegressor(criterion="partial_linear").fit(X, X["dose"])
    tree = DecisionTreeRegressor(criterion=PartialLinear("dose")).fit(X, X["dose"])
    assert_allclose(tree.predict(X.assign(dose=X["dose"] + 0.5)), X["dose"] + 0.5)
    with pytest.raises(ValueError, match="Column 1 of X contains NaN"):
        tree.predict(X.assign(dose=np.nan))
