"""Every release must open these files and pickles, and give the same answers. Never remake them.

Run this file to add, to the newest format's folder, the specimens that have no file there yet.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from specimens import LABELS, RECIPES, X, Y, assert_same_fit, fitted, load

import graftwood as gw
from graftwood.codec import MissingCriterion
from graftwood.codec.archive import VERSION

HERE = Path(__file__).parent
#: A pickle holds a file's bytes, so only some that also name leaves or criteria are kept.
PICKLED = ["causal_forest", "survival_forest", "survival_tree", "users_splitter", "extra_regressor"]


def each_file(suffix):
    paths = [path.with_suffix(suffix) for path in sorted(HERE.glob("format_*/*.gw"))]
    paths = [path for path in paths if path.exists()]
    return pytest.mark.parametrize(
        "path", paths, ids=lambda path: f"{path.parent.name}/{path.stem}"
    )


@pytest.fixture(autouse=True)
def quick_compiler(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GRAFTWOOD_CACHE", str(tmp_path_factory.getbasetemp() / "specimens"))
    monkeypatch.setenv("CFLAGS", "-O0")


ANSWERS = {
    "predict": lambda model: model.predict(X),
    "predict_weights": lambda model: model.predict_weights(X[::6]).toarray(),
    "apply": lambda model: model.apply(X),
    "feature_importances_": lambda model: model.feature_importances_,
    "root": lambda model: getattr(model, "estimators_", [model])[0].tree_.value[0],
    "predict_proba": lambda model: np.column_stack(model.predict_proba(X)),
    "predict_interval": lambda model: model.predict_interval(X, 0.7),
    "slopes": lambda model: model.predict(X, order=1),
    "oob_prediction_": lambda model: model.oob_prediction_,
    "samples": lambda model: np.array(model.estimators_samples_),
    "oob_weights": lambda model: model.predict_weights(X, oob=True).toarray()[::6],
    "survival": lambda model: model.predict_survival_function(X[::6], return_array=True),
    "average_effect": lambda model: np.array(model.average_effect().estimate),
    "cv_error": lambda model: model.pruning_table_["cv_error"],
    "std": lambda model: model.predict(X, return_std=True)[1],
}


def assert_old_answers(model, path):
    with np.load(path.with_suffix(".npz")) as expected:
        for key, array in expected.items():
            if array.dtype.kind == "f":
                assert_allclose(ANSWERS[key](model), array, rtol=1e-12, atol=1e-12, err_msg=key)
            else:
                assert_array_equal(ANSWERS[key](model), array, err_msg=key)


@each_file(".gw")
def test_an_old_file_gives_its_old_answers_even_when_saved_again(path, tmp_path):
    assert_old_answers(load(path), path)
    gw.save(load(path), tmp_path / path.name)
    assert_old_answers(load(tmp_path / path.name), path)


@each_file(".pickle")
def test_an_old_pickle_is_whole_and_can_be_fitted_again(path):
    model, saved = pickle.loads(path.read_bytes()), load(path.with_suffix(".gw"))
    assert_old_answers(model, path)
    assert_same_fit(model, saved)
    assert set(vars(model)) == {*model.get_params(deep=False), "_fitted"}
    assert not isinstance(model.criterion, MissingCriterion)
    assert repr(model) == repr(saved) or isinstance(saved.criterion, MissingCriterion)
    if path.stem in RECIPES:
        assert fitted(path.stem, model).predict(X).shape == model.predict(X).shape
    else:
        y = LABELS if is_classifier(model) else Y
        assert_same_fit(clone(model).fit(X, y), model.fit(X, y))


def test_old_pickles_of_unfitted_models():
    tree, forest = pickle.loads((HERE / "format_1" / "unfitted.pickle").read_bytes())
    assert tree.criterion.__name__ == "Range"
    assert clone(tree).fit(X, Y).score(X, Y) == 1
    assert forest.get_params() == gw.ExtraTreesClassifier(3).get_params()


def test_an_old_forest_goes_on_growing_and_its_trees_keep_their_samples():
    forest = load(HERE / "format_1" / "weighted_forest.gw")
    before = forest.estimators_samples_
    forest.set_params(n_estimators=6, max_depth=5, warm_start=True).fit(X, LABELS)
    forest = pickle.loads(pickle.dumps(forest))
    assert_array_equal(forest.estimators_samples_[:4], before)


def test_a_parameter_that_a_pickle_lacks_gets_its_default():
    state = gw.ExtraTreesRegressor(bootstrap=True).__getstate__()
    del state["bootstrap"]
    model = gw.ExtraTreesRegressor.__new__(gw.ExtraTreesRegressor)
    model.__setstate__(state)
    assert vars(model) == vars(gw.ExtraTreesRegressor())


def available_answers(model):
    for key, answer in ANSWERS.items():
        try:
            yield key, answer(model)
        except AttributeError, TypeError, ValueError:  # not a thing that this model does
            continue


if __name__ == "__main__":
    folder = HERE / f"format_{VERSION}"
    folder.mkdir(exist_ok=True)
    for name in RECIPES:
        if not (folder / f"{name}.gw").exists():
            model = fitted(name)
            gw.save(model, folder / f"{name}.gw")
            np.savez_compressed(folder / f"{name}.npz", **dict(available_answers(model)))
            if name in PICKLED:
                (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
