"""Users' splitters, against brute force over the candidates that they name."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import assert_best_gains, assert_same_splits
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from graftwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    Splitter,
)
from graftwood.criteria import CriterionError
from graftwood.growth.search.strategy import Path, forced

rng = np.random.default_rng(0)
X = np.round(rng.normal(size=(300, 4)), 1) * (rng.random((300, 4)) < [1, 1, 0.6, 0.15])
Y = X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.normal(0, 0.5, 300)
GAPS = np.where(rng.random(X.shape) < 0.2, np.nan, X)


class Given(Splitter):
    def __init__(self, function=None):
        self.function = function

    def candidates(self, node):
        return self.function(node)


class Median(Splitter):
    def candidates(self, node):
        feature = node.depth % node.n_features
        return {feature: np.median(node.column(feature))}


def tree(splitter, **parameters):
    splitter = splitter if isinstance(splitter, Splitter) else Given(splitter)
    return DecisionTreeRegressor(splitter=splitter, **{"random_state": 0} | parameters)


def gain(left, right):
    return (Y[left].mean() - Y[right].mean()) ** 2 / (1 / len(left) + 1 / len(right))


@pytest.mark.parametrize("table", [X, GAPS, sparse.csr_array(X), sparse.csc_array(GAPS)])
@pytest.mark.parametrize("criterion", ["squared_error", "Variance", "PrunedVariance"])
@pytest.mark.parametrize("cuts", [[0.25], [1, -9, 0, 0, -0.55, np.inf], np.arange(-2, 2, 0.07)])
def test_the_best_of_the_given_thresholds_is_taken(papers, table, criterion, cuts):
    dense = table.toarray() if sparse.issparse(table) else table

    def sides(rows, depth):
        values = dense[rows][:, [depth % 4, 3]].T
        below = [column <= cut for column in values for cut in cuts]
        gaps = [(column <= cut) | np.isnan(column) for column in values for cut in cuts]
        return below + gaps + [~np.isnan(column) for column in values]

    model = tree(lambda node: {node.depth % 4: cuts, 3: cuts}, max_depth=5, min_samples_leaf=2)
    with forced() as counts:
        model.set_params(criterion=getattr(papers, criterion, criterion)).fit(table, Y)
    assert counts[Path.CHOSEN_THRESHOLDS]
    assert_best_gains(model, gain, table, sides=sides)
    assert np.isin(model.tree_.threshold[model.tree_.is_split], [*cuts, np.inf]).all()


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("table", [GAPS, sparse.csr_array(GAPS)])
def test_naming_every_feature_grows_the_usual_tree(table, missing):
    parameters = {"missing": missing, "min_samples_leaf": 25}
    usual = DecisionTreeRegressor(**parameters).fit(table, Y)
    found = tree(lambda node: range(4), **parameters).fit(table, Y)
    assert_same_splits(found, usual)
    np.testing.assert_array_equal(found.predict(table), usual.predict(table))


def test_thresholds_with_surrogates():
    table = np.column_stack([GAPS[:, 0], X[:, 0]])
    model = tree(lambda node: {0: [0.25, 9]}, missing="surrogate").fit(table, Y)
    assert model.tree_.threshold[0] == 0.25
    np.testing.assert_array_equal(model.apply(table), 1 + (X[:, 0] > 0.25))
    assert model.tree_.n_node_samples[1] == (X[:, 0] <= 0.25).sum()


@pytest.mark.parametrize("parameters", [{}, {"max_leaf_nodes": 20}])
def test_what_a_node_shows(parameters):
    seen = []
    weights = np.arange(300) % 3
    model = tree(lambda node: seen.append(node) or [0, 1, 2], **parameters).fit(X, Y, weights)
    visits = model.decision_path(X).toarray().astype(bool) & (weights > 0)[:, None]
    number = {tuple(np.flatnonzero(rows)): node for node, rows in enumerate(visits.T)}
    for node in seen:
        path = np.flatnonzero(visits[node.rows[0], : number[tuple(sorted(node.rows))]])
        assert node.features_above.tolist() == model.tree_.feature[path].tolist()
        np.testing.assert_array_equal(node.column(1), X[node.rows, 1])
    assert len({node.seed for node in seen}) == len(seen) >= 19


def test_median_splits_in_python_and_cython(papers):
    table = np.random.default_rng(1).random((256, 3))
    python, cython = (tree(each).fit(table, Y[:256]) for each in (Median(), papers.Median()))
    assert_same_splits(python, cython)
    np.testing.assert_array_equal(python.tree_.n_node_samples, 256 >> python.tree_.node_depths)


def test_a_splitter_in_cython_sees_the_features_above(papers):
    python = tree(lambda node: np.setdiff1d(range(4), node.features_above)).fit(X, Y)
    assert_same_splits(tree(papers.Unused()).fit(X, Y), python)
    assert python.get_depth() == 4


@pytest.mark.parametrize("language", ["python", "cython"])
def test_random_streams_follow_the_seed_and_not_the_threads(papers, language):
    splitter = Given(lambda node: {node.rng.integers(4): node.rng.random()})
    splitter = splitter if language == "python" else papers.Uniform()
    alone, shared, other = (
        RandomForestRegressor(6, splitter=splitter, random_state=seed, n_jobs=n_jobs).fit(X, Y)
        for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    np.testing.assert_array_equal(alone.predict(X), shared.predict(X))
    assert (alone.predict(X) != other.predict(X)).any()
    assert len({each.tree_.threshold[0] for each in alone.estimators_}) == 6


@pytest.mark.parametrize("n_levels", [5, 300])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_categories(n_levels, n_classes):
    levels = np.random.default_rng(2).integers(n_levels, size=3000)
    frame = pd.DataFrame({"noise": np.arange(3000), "level": pd.Categorical(levels)})
    above = set()
    splitter = Given(lambda node: above.update(node.features_above) or [1])
    model = DecisionTreeClassifier(splitter=splitter).fit(frame, levels % n_classes)
    assert model.score(frame, levels % n_classes) > 0.99
    assert above <= {1}
    splitter = Given(lambda node: [0])
    model.set_params(splitter=splitter, max_depth=3).fit(frame, levels % n_classes)
    assert model.feature_importances_.tolist() == [1, 0]
    with pytest.raises(CriterionError, match="categorical, so it has no thresholds"):
        model.set_params(splitter=Given(lambda node: {1: 2.5})).fit(frame, levels % n_classes)


@pytest.mark.parametrize("nothing", [[], {}, {0: []}, {0: np.nan}, {0: 99}, {0: -np.inf}])
def test_a_node_with_no_candidate_is_a_leaf(nothing):
    assert tree(lambda node: nothing).fit(X, Y).get_n_leaves() == 1


def test_constraints_still_hold():
    model = tree(lambda node: range(4), interaction_cst="no_interactions").fit(X, Y)
    assert set(model.tree_.feature) == {0, -2}
    model = tree(lambda node: {1: np.arange(-2, 2, 0.25)}, monotonic_cst=[0, 1, 0, 0]).fit(X, Y)
    assert (np.diff(model.predict(X[np.argsort(X[:, 1])])) >= 0).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda node: [4], "there is no feature 4: X has 4"),
        (lambda node: {-1: 0}, "there is no feature -1"),
        (lambda node: [0.5], "positions, not 0.5"),
        (lambda node: {0: "low"}, "TypeError"),
        (lambda node: None, "returned None"),
        (lambda node: 2, "returned 2"),
        (lambda node: np.ones(4, bool), "positions"),
        (lambda node: [True, False, True, True], "positions"),
        (lambda node: [1 // (3 - node.depth)], "ZeroDivisionError"),
    ],
)
def test_a_fault_names_the_splitter(papers, function, message):
    model = tree(lambda node: [0], criterion=papers.Variance).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(CriterionError, match=f"Splitter Given failed.*{message}"):
        model.set_params(splitter=Given(function)).fit(X, Y)
    np.testing.assert_array_equal(model.predict(X), before)


def test_other_faults(papers):
    with pytest.raises(CriterionError, match=r"Splitter Uniform failed.*no feature"):
        tree(papers.Uniform(shift=4)).fit(X, Y)
    with pytest.raises(CriterionError, match="neither `candidates`"):
        tree(Splitter()).fit(X, Y)
    with pytest.raises(CriterionError, match=r"Splitter Median failed(?s:.*)X is sparse"):
        tree(papers.Median()).fit(sparse.csr_array(X), Y)
    with pytest.raises(CriterionError, match="Criterion Newton failed"):
        tree(Median(), criterion=papers.Newton).fit(X, Y)


def test_a_class_serves_as_an_instance_does():
    assert_same_splits(DecisionTreeRegressor(splitter=Median).fit(X, Y), tree(Median()).fit(X, Y))


def test_searching_and_pickling(papers):
    forest = RandomForestClassifier(5, splitter=papers.Uniform(), random_state=0)
    search = GridSearchCV(forest, {"splitter__shift": [0]}, cv=2).fit(X, Y > 0)
    loaded = pickle.loads(pickle.dumps(search.best_estimator_))
    assert repr(loaded.splitter) == "Uniform(shift=0)"
    np.testing.assert_array_equal(loaded.fit(X, Y > 0).predict(X), search.predict(X))
