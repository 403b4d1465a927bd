import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import graftwood as gw
from graftwood.criteria import SquaredError
from graftwood.leaves import Custom, Leaf, MeanLeaf

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = X[:, :2] + RNG.normal(size=(200, 2))
y, WEIGHTS, EXPOSURE = Y[:, 0], *RNG.uniform(0.5, 2, (2, 200))
LABELS = np.array(list("abc"))[np.digitize(y, [-1, 1])]


class Average(MeanLeaf):
    is_constant = True

    def statistics(self, rows):
        return rows.y


class Rate(MeanLeaf):
    def statistics(self, rows):
        return np.column_stack([rows.y, EXPOSURE[rows.indices]])

    def solve(self, means, X):
        return means[:, 0] / means[:, 1]

    def estimating_equation(self, means, estimates, X):
        return means[:, 0] - estimates * means[:, 1]

    def caption(self, node):
        indices, weights = node.rows()
        return f"first {indices.min()} of {node.words.number(weights.sum())}"


class Shares(MeanLeaf):
    is_constant = True

    def statistics(self, rows):
        return rows.y[:, :, None] == np.arange(rows.n_classes)


class Laplace(Leaf):
    def summarise(self, rows):
        counts = np.bincount(rows.y[:, 0].astype(int), rows.sample_weight, rows.n_classes) + 1
        return counts / counts.sum()


class Scripted(MeanLeaf):
    def __init__(self, result):
        self.result = result

    def statistics(self, rows):
        return self.result


@pytest.mark.filterwarnings("ignore:.*every tree's sample")
@pytest.mark.parametrize("honest", [None, "tree"])
@pytest.mark.parametrize("target", [y, Y], ids=["one output", "two outputs"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_the_mean_of_y_is_the_built_in_leaf(container, target, honest):
    plain = gw.RandomForestRegressor(6, honest=honest, oob_score=True, random_state=0)
    custom = clone(plain).set_params(leaf=Average()).fit(container(X), target, WEIGHTS)
    plain.fit(container(X), target, WEIGHTS)
    assert_array_equal(custom.predict(container(X)), plain.predict(X))
    assert_array_equal(custom.oob_prediction_, plain.oob_prediction_)


def test_a_ratio_of_means_is_that_of_the_forest_weights():
    forest = gw.RandomForestRegressor(5, leaf=Rate(), honest="tree").fit(X, y, WEIGHTS)
    weights = forest.predict_weights(X)
    assert_allclose(forest.predict(X), (weights @ y) / (weights @ EXPOSURE), atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(forest)).predict(X), forest.predict(X))


def test_python_is_called_once_for_a_fit_and_once_for_a_prediction():
    calls = []

    class Counted(MeanLeaf):
        def statistics(self, rows):
            calls.append("statistics")
            return rows.y

        def solve(self, means, X):
            calls.append(means.shape)
            return means

    gw.RandomForestRegressor(5, leaf=Counted()).fit(X, y).predict(X)
    assert calls == ["statistics", (200, 1)]


def test_leaves_know_their_rows_one_at_a_time_or_all_at_once():
    class First(Leaf):
        def summarise(self, rows):
            return rows.indices.min()

    class AllFirsts(Leaf):
        def summarise_all(self, rows, leaves):
            return np.minimum.reduceat(leaves.rows, leaves.starts)

    for leaf in First(), AllFirsts():
        tree = gw.DecisionTreeRegressor(leaf=leaf, max_depth=3).fit(X, y)
        nodes = tree.apply(X)
        assert_array_equal(tree.predict(X), (nodes[:, None] == nodes).argmax(axis=1))


@pytest.mark.parametrize(
    "labels", [LABELS, np.column_stack([LABELS, LABELS == "a"])], ids=["one output", "two outputs"]
)
def test_class_shares_are_the_built_in_leaf(labels):
    plain = gw.RandomForestClassifier(30, max_depth=3, oob_score=True, random_state=0)
    custom = clone(plain).set_params(leaf=Shares()).fit(X, labels)
    plain.fit(X, labels)
    assert_allclose(np.hstack(custom.predict_proba(X)), np.hstack(plain.predict_proba(X)), 0, 1e-12)
    assert_allclose(custom.oob_decision_function_, plain.oob_decision_function_, atol=1e-12)
    assert gw.export_text(custom[0]) == gw.export_text(plain[0])


def test_a_classifier_with_its_own_leaf(tmp_path):
    tree = gw.DecisionTreeClassifier(leaf=Laplace()).fit([[0], [0], [1]], ["no", "no", "yes"])
    assert "0.75, 0.25" in gw.export_text(tree)
    gw.save(tree, tmp_path / "tree.gw")
    for model in tree, gw.load(tmp_path / "tree.gw", leaf=Laplace()):
        assert_allclose(model.predict_proba([[0], [1]]), [[3 / 4, 1 / 4], [1 / 3, 2 / 3]])
        assert_array_equal(model.predict([[0], [1]]), ["no", "yes"])
    with pytest.raises(ValueError, match="a probability for each of 3 classes"):
        gw.DecisionTreeClassifier(leaf=Scripted(y)).fit(X, LABELS)


def test_a_constant_leaf_has_constraints_and_shap_values():
    plain = gw.DecisionTreeRegressor(max_depth=4, monotonic_cst=[1, 0, 0], random_state=0)
    custom = clone(plain).set_params(leaf=Average()).fit(X, y)
    assert_allclose(custom.shap_values(X), plain.fit(X, y).shap_values(X))

    class Wide(Rate):
        is_constant = True

    with pytest.raises(ValueError, match="Wide sets is_constant"):
        plain.set_params(leaf=Wide()).fit(X, y)


class ForRates(SquaredError):
    def default_leaf(self):
        return Rate()


def test_a_criterion_names_its_leaf(tmp_path):
    tree = gw.DecisionTreeRegressor(criterion=ForRates(), min_samples_split=999).fit(X, y)
    gw.save(tree, tmp_path / "tree.gw")
    for model in tree, gw.load(tmp_path / "tree.gw", criterion=ForRates()):
        assert_allclose(model.predict(X), y.sum() / EXPOSURE.sum())
    with pytest.raises(ValueError, match="your own leaf"):
        gw.load(tmp_path / "tree.gw")
    assert_allclose(tree.set_params(leaf=Average()).fit(X, y).predict(X), y.mean())


def test_a_leaf_captions_itself_from_its_rows():
    tree = gw.DecisionTreeRegressor(leaf=Rate(), max_depth=1)
    text = gw.export_text(tree.fit(-np.arange(5.0)[:, None], [0, 0, 9, 9, 9], [1, 2, 3, 4, 5]))
    assert text.index("first 2 of 12") < text.index("first 0 of 3")


@pytest.mark.parametrize("unit", [1, 1e-80, 1e80])
def test_the_gradient_of_a_ratio(unit):
    a, b = np.array([[0, 3, np.nan], [2, 4, np.nan]]) * [[unit], [1]]
    gradient = Custom(Rate()).gradient(np.column_stack([a, b])[:, None], X[:3])
    assert_allclose(gradient[:2, 0], np.column_stack([1 / b, -a / b**2])[:2], rtol=1e-12)


def test_the_gradient_of_two_estimates():
    class MeanAndVariance(Rate):
        def solve(self, means, X):
            return np.column_stack([means[:, 0], means[:, 1] - means[:, 0] ** 2])

        def estimating_equation(self, means, estimates, X):
            mean, variance = estimates.T
            return means - np.column_stack([mean, variance + mean**2])

    gradient = Custom(MeanAndVariance()).gradient(np.array([[[3.0, 10]], [[np.nan] * 2]]), X[:2])
    assert_allclose(gradient, [[[1, 0], [-6, 1]], np.full((2, 2), np.nan)])


@pytest.mark.parametrize(
    ("result", "message"),
    [(None, "numbers"), (y[:5], "a result for each of 200 rows"), (y * np.nan, "finite numbers")],
)
def test_faulty_statistics_are_named(result, message):
    with pytest.raises(ValueError, match=f"Scripted.statistics must return {message}"):
        gw.DecisionTreeRegressor(leaf=Scripted(result)).fit(X, y)


def test_a_leaf_draws_a_curve_inside_its_box():
    class Rising(Average):
        def curve(self, node):
            return [[0, 0], [1, 1]] if node.is_leaf else None

    tree = gw.DecisionTreeRegressor(leaf=Rising(), max_depth=1).fit(X, y)
    _, shapes, curves = gw.plot_tree(tree, ax=Figure().subplots()).collections
    assert len(curves.get_segments()) == 2
    for start, end in curves.get_segments():
        assert start[0] < end[0] and start[1] > end[1]  # the axis points down
        assert any(path.contains_points([start, end]).all() for path in shapes.get_paths())
