import datetime as dt
import os
import pickle
import stat
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error
from specimens import RECIPES, Spread, X, Y, assert_same_bits, assert_same_fit, fitted, load

import graftwood as gw
from graftwood.criteria import Entropy, PartialQuadratic


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gw"


def test_every_estimator_has_a_specimen():
    public = [getattr(gw, name) for name in gw.__all__]
    estimators = {cls for cls in public if isinstance(cls, type) and issubclass(cls, BaseEstimator)}
    assert estimators == {type(model) for model, _, _ in RECIPES.values()}


@pytest.mark.parametrize("name", RECIPES)
def test_a_loaded_model_is_the_saved_one(name, tmp_path):
    model, path = fitted(name), tmp_path / name
    gw.save(model, path)
    content, copy = path.read_bytes(), load(path)
    assert_same_fit(copy, model)
    assert_same_bits(copy.predict(X), model.predict(X))
    assert repr(copy) == repr(model)
    assert_same_fit(fitted(name, copy), model)
    gw.save(copy, str(path))
    assert path.read_bytes() == content
    assert content in pickle.dumps(model)


def test_an_unfitted_model(path):
    gw.save(gw.RandomForestRegressor(7), path)
    assert gw.load(path).n_estimators == 7
    with pytest.raises(NotFittedError):
        gw.load(path).predict(X)


def test_a_forest_of_unlike_trees(path):
    model = gw.RandomForestRegressor(2, warm_start=True, random_state=0).fit(X, Y)
    model.set_params(n_estimators=4, monotonic_cst={"x": 1}).fit(X, Y, np.arange(60))
    model.set_params(n_estimators=6, monotonic_cst=None, bootstrap=False)
    model.fit(pd.concat([X] * 6).assign(x=np.arange(360.0)), np.arange(360))
    model.set_params(n_estimators=7, min_samples_split=999).fit(X, Y)
    gw.save(model, path)
    assert_same_fit(gw.load(path), model)
    assert (
        len({fitted_tree.sampler for fitted_tree in gw.load(path)._fitted.ensemble.fitted_trees})
        == 4
    )
    gw.save(model[6], path)
    assert_same_fit(gw.load(path), model[6])


def test_a_loaded_forest_goes_on_growing(path):
    gw.save(gw.RandomForestRegressor(2, random_state=0).fit(X, Y), path)
    grown = gw.load(path, warm_start=True, n_estimators=4).fit(X, Y)
    assert_same_fit(grown, gw.RandomForestRegressor(4, random_state=0).fit(X, Y))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([-(2**63), 2**63 - 1]),
        np.array([1, 2], np.float32),
        np.array(["", "é\ud800"]),
        np.array(["", "é"], np.dtypes.StringDType()),
        np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
        *(
            np.fromiter(pair, object)
            for pair in [
                ("a", "b\0"),
                (b"a", b"\xff"),
                (1, 2**80 + 1),
                ((1, "a"), (2, None)),
                (dt.date(2020, 1, 1), dt.date(2021, 1, 1)),
                (dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.datetime(2021, 1, 1, tzinfo=dt.UTC)),
                (dt.time(1), dt.time(2)),
                (dt.timedelta(-1, 5), dt.timedelta(2)),
                (Decimal("1.10"), Decimal(2)),
                (Fraction(1, 3), Fraction(2, 3)),
                (UUID(int=1), UUID(int=2)),
            ]
        ),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_keep_their_type(labels, path):
    model = gw.DecisionTreeClassifier().fit([[0], [1]], labels)
    gw.save(model, path)
    assert_same_bits(gw.load(path).predict([[0], [1]]), model.predict([[0], [1]]))


def test_labels_that_need_code_are_refused_by_name_but_can_be_pickled(path):
    model = gw.DecisionTreeClassifier().fit(X, pd.cut(Y, 3))
    with pytest.raises(TypeError, match="labels of type Interval"):
        gw.save(model, path)
    assert not path.exists()
    assert_same_fit(pickle.loads(pickle.dumps(model)), model)


@pytest.mark.parametrize(
    "value",
    [
        float("-inf"),
        -0.0,
        np.float32(0.1),
        np.int64(3),
        np.str_("a"),
        (1, [2.5, None]),
        range(1, 9, 2),
        {1, 2},
        [{0: 1.5, "0": 2}, {(1, 2): np.inf}],
        np.array([[True], [False]]),
        np.array(["a", None]),
        Entropy,
        PartialQuadratic(feature="x"),
    ],
    ids=repr,
)
def test_parameters_keep_their_type(value, path):
    gw.save(gw.DecisionTreeClassifier(class_weight=value), path)
    copy = gw.load(path).class_weight
    assert (type(copy), repr(copy)) == (type(value), repr(value))


def test_an_index_of_columns_becomes_an_array(path):
    gw.save(gw.DecisionTreeRegressor(categorical_features=X.columns[2:4]), path)
    assert list(gw.load(path).categorical_features) == ["colour", "size"]


def test_a_random_state_goes_on_from_where_it_was(path):
    generator = np.random.RandomState(0)
    generator.normal()
    gw.save(gw.DecisionTreeRegressor(random_state=generator).fit(X, Y), path)
    assert_same_bits(gw.load(path).random_state.normal(size=3), generator.normal(size=3))


def test_a_function_is_needed_only_to_fit_again(path):
    model = gw.RandomForestRegressor(30, oob_score=mean_absolute_error, random_state=0).fit(X, Y)
    gw.save(model, path)
    assert gw.load(path).oob_score_ == model.oob_score_
    with pytest.raises(ValueError, match="mean_absolute_error was not loaded"):
        gw.load(path).fit(X, Y)
    assert_same_fit(gw.load(path, oob_score=mean_absolute_error).fit(X, Y), model)


@pytest.mark.parametrize("given", [{}, {"leaf": Spread(3.0)}, {"leaf": Spread}])
def test_a_users_leaf_must_be_given_as_it_was(given, path):
    gw.save(fitted("users_leaf"), path)
    with pytest.raises(ValueError, match=r"specimens.Spread\(factor=2.0\).*leaf="):
        gw.load(path, **given)


def test_a_subclass_is_refused(path):
    class Mine(gw.DecisionTreeRegressor):
        pass

    with pytest.raises(TypeError, match=r"Mine.*pickle"):
        gw.save(Mine(), path)


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_no_other(failure, path, monkeypatch):
    def fail(descriptor):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        gw.save(fitted("tree_classifier"), path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_links_and_permissions(path):
    plain, link = path.with_name("plain"), path.with_name("link")
    plain.touch()
    gw.save(gw.DecisionTreeRegressor(), path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    gw.save(gw.DecisionTreeRegressor(max_depth=3), link)
    assert link.is_symlink() and gw.load(path).max_depth == 3
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("data", "peer"),
    [
        (load_iris, RandomForestClassifier),
        (load_digits, RandomForestClassifier),
        (load_diabetes, RandomForestRegressor),
    ],
)
def test_a_forest_takes_a_third_of_scikit_learns_space(data, peer):
    ours, theirs = (
        pickle.dumps(cls(30, random_state=0).fit(*data(return_X_y=True)))
        for cls in (getattr(gw, peer.__name__), peer)
    )
    assert 3 * len(ours) < len(theirs)
