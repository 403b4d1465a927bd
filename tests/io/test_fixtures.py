"""Every release must open these files of format 1, and give the same answers. Never remake them.

Run this file to add the specimens that have no file yet.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from specimens import RECIPES, X, assert_same_fit, fitted, load

import graftwood as gw

FOLDER = Path(__file__).parent / "format_1"


def answers(model):
    found = {
        "predict": model.predict(X),
        "predict_weights": model.predict_weights(X[::6]).toarray(),
        "apply": model.apply(X),
        "feature_importances_": model.feature_importances_,
        "root": (model[0] if hasattr(model, "estimators_") else model).tree_.value[0],
    }
    if hasattr(model, "predict_proba"):
        found["predict_proba"] = np.column_stack(model.predict_proba(X))
    if hasattr(model, "predict_interval"):
        found["predict_interval"] = model.predict_interval(X, 0.7)
    if hasattr(model, "smoothing"):
        found["slopes"] = model.predict(X, order=1)
    if hasattr(model, "oob_prediction_"):
        found["oob_prediction_"] = model.oob_prediction_
    return found


@pytest.mark.parametrize("name", RECIPES)
def test_an_old_file_gives_its_old_answers(name):
    found = answers(load(FOLDER / f"{name}.gw"))
    with np.load(FOLDER / f"{name}.npz") as expected:
        for key, array in expected.items():
            if array.dtype.kind == "f":
                assert_allclose(found[key], array, rtol=1e-12, atol=1e-12, err_msg=key)
            else:
                assert_array_equal(found[key], array, err_msg=key)


def test_an_old_pickle():
    model = pickle.loads((FOLDER / "extra_regressor.pickle").read_bytes())
    saved = load(FOLDER / "extra_regressor.gw")
    assert_same_fit(model, saved)
    assert repr(model) == repr(saved)


if __name__ == "__main__":
    for name in RECIPES:
        if not (FOLDER / f"{name}.gw").exists():
            model = fitted(name)
            gw.save(model, FOLDER / f"{name}.gw")
            np.savez_compressed(FOLDER / f"{name}.npz", **answers(model))
