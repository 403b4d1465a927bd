"""Criteria from end to end: in trees, forests, searches and other processes."""

import pickle

import joblib
import numpy as np
import pytest
from sklearn import tree as reference
from sklearn.model_selection import GridSearchCV, cross_validate

from graftwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from graftwood.criteria import CriterionError, NumpyCriteria, resolve

rng = np.random.default_rng(0)
X = rng.random((400, 4), dtype=np.float32).astype(float)
Y = np.exp(np.sin(6 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.3, 400))
WEIGHTS = rng.uniform(0.5, 2, 400)
STEP_X, STEP_Y = np.arange(8.0)[:, None], np.repeat([0.0, 1.0], 4)


def numpy_variance():
    return NumpyCriteria(
        lambda X, y, sample_data: np.hstack([y, y**2]),
        lambda sums, weight: sums[:, 1] / weight - (sums[:, 0] / weight) ** 2,
    )


def test_every_way_to_write_the_variance_grows_the_same_forest(sound):
    def predictions(criterion, n_jobs):
        forest = RandomForestRegressor(
            n_estimators=4, criterion=criterion, min_samples_leaf=8, random_state=0, n_jobs=n_jobs
        )
        return forest.fit(X, Y, WEIGHTS).predict(X)

    expected = predictions("squared_error", 1)
    compiled = sound.RowVariance, sound.Variance, sound.PrunedVariance
    for criterion in *compiled, numpy_variance():
        np.testing.assert_allclose(predictions(criterion, 2), expected)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("name", ["squared_error", "absolute_error", "poisson"])
def test_trees_match_scikit_learns(name, n_outputs):
    y = np.column_stack([Y, np.floor(Y[::-1])])[:, :n_outputs]
    ours, theirs = (
        cls(criterion=name, max_depth=4, min_samples_leaf=8).fit(X, y, WEIGHTS)
        for cls in (DecisionTreeRegressor, reference.DecisionTreeRegressor)
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(np.sort(ours.tree_.impurity), np.sort(theirs.tree_.impurity))


@pytest.mark.parametrize(
    "name",
    ["absolute_error", "poisson", "partial_linear", "partial_quadratic", "pairwise_distance"],
)
def test_weights_grow_the_tree_of_repeated_rows(name):
    counts = np.ceil(WEIGHTS * 1.5).astype(int)
    tree = DecisionTreeRegressor(criterion=name, max_depth=5, random_state=0)
    weighted = tree.fit(X, Y, counts).apply(X)
    assert (tree.fit(X.repeat(counts, axis=0), Y.repeat(counts)).apply(X) == weighted).all()


@pytest.mark.parametrize("name", ["absolute_error", "poisson", "pairwise_distance"])
@pytest.mark.parametrize("y", [STEP_Y + 1e8, (STEP_Y + 1) * 1e-9])
def test_a_step_is_found_at_any_offset_or_scale(name, y):
    tree = DecisionTreeRegressor(criterion=name).fit(STEP_X, y)
    assert (tree.get_n_leaves(), tree.tree_.threshold[0]) == (2, 3.5)


@pytest.mark.parametrize(
    ("name", "base"), [("SquaredVariance", "squared_error"), ("OffsetAbsolute", "absolute_error")]
)
def test_an_override_of_a_built_in_decides_the_split(sound, name, base):
    def best_cut(criterion, y):
        def cost(cut):
            return sum(len(side) * criterion.evaluate(side) for side in np.split(y, [cut]))

        return min(range(1, len(y)), key=cost)

    criterion, x, samples = getattr(sound, name)(), np.arange(40)[:, None], Y.reshape(-1, 40) / 4
    stump = DecisionTreeRegressor(criterion=criterion, max_depth=1)
    cuts = [stump.fit(x, y).tree_.threshold[0] + 0.5 for y in samples]
    assert cuts == [best_cut(criterion, y) for y in samples]
    assert cuts != [best_cut(resolve(base), y) for y in samples]


def test_in_a_classifier(sound):
    labels = np.array(["a", "b", "c"])[(3 * X[:, 2]).astype(int)]
    for cls in DecisionTreeClassifier, RandomForestClassifier:
        assert cls(criterion=sound.Misclassification).fit(X, labels).score(X, labels) == 1


def test_extra_data_stays_with_its_rows_in_folds_and_samples(sound):
    forest = RandomForestRegressor(n_estimators=3, criterion=sound.ExtraVariance, max_samples=0.5)
    folds = cross_validate(
        forest, X, Y, params={"sample_data": X[:, 3] > 0.5}, return_estimator=True
    )
    for fitted in folds["estimator"]:
        for tree in fitted.estimators_:
            assert tree.tree_.feature[0] == 3
            assert tree.tree_.impurity[1:3].tolist() == [0, 0]


def test_a_search_over_a_hyperparameter_in_other_processes(sound):
    # Only the large alpha lets any split reach min_impurity_decrease.
    tree = DecisionTreeRegressor(criterion=sound.PrivateAlpha(0), min_impurity_decrease=0.01)
    search = GridSearchCV(tree, {"criterion__alpha": [1e-6, 1]}, cv=2, n_jobs=2).fit(X, Y)
    assert search.best_params_ == {"criterion__alpha": 1}
    assert search.best_score_ > 0.4


def test_trees_grow_in_other_processes(sound):
    for criterion in sound.Variance, numpy_variance():
        forest = RandomForestRegressor(4, criterion=criterion, max_depth=3, random_state=0)
        expected = forest.fit(X, Y).predict(X)
        with joblib.parallel_config("loky"):
            forest.set_params(n_jobs=2).fit(X, Y)
        assert (forest.predict(X) == expected).all()


def test_a_model_predicts_where_its_criterion_cannot_load(sound, python, tmp_path):
    tree = DecisionTreeRegressor(criterion=sound.Variance()).fit(STEP_X, STEP_Y)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict([[0], [7]]))"
    bare = {"GRAFTWOOD_CACHE": str(tmp_path), "CC": "no-such-compiler"}
    assert python("-c", code, stdin=pickle.dumps(tree), **bare) == "[0. 1.]"


@pytest.mark.parametrize(
    "name", ["NoImpurity", "NanImpurity", "Raises", "RaisesInNoexcept", "RaisesInOneRowNoexcept"]
)
def test_a_fault_stops_the_fit(broken, name):
    forest = RandomForestRegressor(4, criterion=getattr(broken, name), bootstrap=False, n_jobs=2)
    with pytest.raises(CriterionError, match=f"Criterion {name} failed"):
        forest.fit(X, Y)
