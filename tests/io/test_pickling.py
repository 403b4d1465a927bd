import copy
import importlib
import pickle

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from specimens import RECIPES, X, Y, assert_same_bits, assert_same_fit, fitted, run_python

import graftwood as gw
from graftwood.codec import MissingCriterion
from graftwood.criteria import NumpyCriteria

MODULE = """
import numpy as np
from graftwood.criteria import NumpyCriteria

class Scaled(NumpyCriteria):
    def __init__(self, scale=1.0):
        self.scale = scale

    def statistics(self, X, y, sample_data):
        return np.hstack([y, y**2]) * self.scale

    def impurity(self, sums, weight):
        return sums[:, 1] / weight - (sums[:, 0] / weight) ** 2 / self.scale
"""


def pickled(model):
    return pickle.loads(pickle.dumps(model))


class Shifted(gw.RandomForestRegressor):
    def __init__(self, shift=0):
        super().__init__(3, random_state=0)
        self.shift = shift

    def predict(self, X):
        return super().predict(X) + self.shift


@pytest.mark.parametrize("duplicate", [pickled, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("name", RECIPES)
def test_a_copy_is_the_same_model(name, duplicate):
    model = fitted(name)
    twin = duplicate(model)
    assert_same_fit(twin, model)
    assert_same_bits(twin.predict(X), model.predict(X))
    assert repr(twin) == repr(model) == repr(duplicate(clone(model)))
    assert not twin._fitted.ensemble.trees[0].rules.flags.writeable


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
def test_a_very_deep_tree(duplicate):
    x, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    twin = duplicate(gw.DecisionTreeClassifier().fit(x, y))
    assert twin.get_depth() == 1499
    assert_same_bits(twin.predict(x), y)


def test_joblib_files_and_hashes(tmp_path):
    model = fitted("forest_regressor")
    before = joblib.hash(model)
    model.predict(X), model.estimators_, model.predict_weights(X)
    assert joblib.hash(model) == before
    joblib.dump(model, tmp_path / "model")
    assert_same_fit(joblib.load(tmp_path / "model", mmap_mode="r"), model)


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
def test_subclasses_attributes_and_shared_objects(duplicate):
    with sklearn.config_context(enable_metadata_routing=True):
        model = Shifted(5).set_fit_request(sample_weight="w").fit(X, Y)
        model.random_state, model.itself = np.random.RandomState(0), model
        twin, generator = duplicate([model, model.random_state])
        assert twin.get_metadata_routing().fit.requests["sample_weight"] == "w"
    assert type(twin) is Shifted and twin.itself is twin and twin.random_state is generator
    assert_same_bits(twin.predict(X), model.predict(X))


def test_a_criterion_of_lambdas_survives():
    criterion = NumpyCriteria(
        statistics=lambda X, y, sample_data: np.hstack([y, y**2]),
        impurity=lambda sums, weight: sums[:, 1] / weight - (sums[:, 0] / weight) ** 2,
    )
    model = gw.DecisionTreeRegressor(criterion=criterion, random_state=0).fit(X, Y)
    assert_same_fit(pickled(model).fit(X, Y), model)


def test_a_model_outlives_its_criterions_module(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    (tmp_path / "here" / "passing_fancy.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path / "here")
    Scaled = importlib.import_module("passing_fancy").Scaled
    x = X[["x"]].to_numpy()
    model = gw.RandomForestRegressor(2, criterion=Scaled(2.0), random_state=0).fit(x, Y)
    gw.save(model, tmp_path / "model.gw")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps([model, x, Y, model.predict(x)]))
    output = run_python(
        """if True:
        import pickle, graftwood, sklearn
        model, x, y, expected = pickle.load(open("model.pickle", "rb"))
        for each in model, graftwood.load("model.gw"):
            assert (each.predict(x) == expected).all()
            assert each.get_params()["criterion__scale"] == 2
            try:
                sklearn.clone(each).fit(x, y)
            except ValueError as error:
                print(error)
        graftwood.save(model, "again.gw")
        open("again.pickle", "wb").write(pickle.dumps(model))
        """,
        tmp_path,
    )
    from_pickle, from_file = output.splitlines()
    assert "passing_fancy.Scaled was not loaded" in from_file
    assert "No module named 'passing_fancy'" in from_pickle

    assert (tmp_path / "again.gw").read_bytes() == (tmp_path / "model.gw").read_bytes()
    assert isinstance(pickled(gw.load(tmp_path / "again.gw")).criterion, MissingCriterion)
    assert_same_fit(gw.load(tmp_path / "again.gw", criterion=Scaled(2.0)).fit(x, Y), model)
    assert_same_fit(pickle.loads((tmp_path / "again.pickle").read_bytes()).fit(x, Y), model)
    assert pickled(gw.DecisionTreeRegressor(criterion=Scaled)).criterion is Scaled


def test_a_model_outlives_its_splitter(tmp_path):
    model = fitted("users_splitter")
    assert np.isnan(model[0].tree_.impurity).all() and model[0].tree_.split_gains.all()
    gw.save(model, tmp_path / "model.gw")
    expected = model.predict(X), model.feature_importances_
    (tmp_path / "model.pickle").write_bytes(pickle.dumps([model, X, Y, expected]))
    output = run_python(
        """if True:
        import pickle, graftwood, sklearn
        model, X, y, (predictions, importances) = pickle.load(open("model.pickle", "rb"))
        for each in model, graftwood.load("model.gw"):
            assert (each.predict(X) == predictions).all()
            assert (each.feature_importances_ == importances).all()
            assert each[0].get_params()["splitter__first"] == 1
            try:
                sklearn.clone(each).set_params(criterion="squared_error").fit(X, y)
            except ValueError as error:
                print(error)
        open("again.pickle", "wb").write(pickle.dumps(model))
        """,
        tmp_path,
    )
    assert output.count("specimens.InTurn was not loaded") == 2
    again = pickle.loads((tmp_path / "again.pickle").read_bytes())
    assert clone(again[0]).fit(X, Y).tree_.feature[0] == 1
    assert_same_fit(again.fit(X, Y), model)
