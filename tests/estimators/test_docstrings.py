"""`help()` describes every parameter, and its examples run."""

import doctest
import inspect

import pytest
from sklearn.base import BaseEstimator

import graftwood as gw
from graftwood.estimators.docstrings import documented, entries, sections
from graftwood.estimators.parameters import parameters

PUBLIC = {name: getattr(gw, name) for name in gw.__all__}
ESTIMATORS = {
    name: each
    for name, each in PUBLIC.items()
    if isinstance(each, type) and issubclass(each, BaseEstimator) and hasattr(each, "fit")
}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}


def undescribed(function, docstring):
    described = entries(sections(docstring).get("Parameters", ""))
    names = {name for name in inspect.signature(function).parameters if name != "self"}
    return names ^ {name.lstrip("*") for name, (_, text) in described.items() if text.strip()}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_describes_its_parameters_attributes_and_methods(name):
    cls = ESTIMATORS[name]
    assert undescribed(cls, cls.__doc__) == set()
    attributes = entries(sections(cls.__doc__)["Attributes"])
    assert "n_features_in_" in attributes
    assert [name for name, (kind, text) in attributes.items() if not (kind and text.strip())] == []
    for key, method in inspect.getmembers(cls, inspect.isfunction):
        if not key.startswith("_") and method.__module__.startswith("graftwood."):
            assert sections(method.__doc__)[""], key
            assert undescribed(method, method.__doc__) == set(), key


@pytest.mark.parametrize("name", ESTIMATORS | FUNCTIONS)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = inspect.getdoc(PUBLIC[name])
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert example.examples
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_describes_its_parameters(name):
    function = FUNCTIONS[name]
    assert undescribed(function, function.__doc__) == set()


def test_a_class_may_reword_a_parameter_and_its_default_follows_the_signature():
    @documented
    @parameters
    class Mine(gw.RandomForestRegressor):
        """Mine.

        Notes
        -----
        A note.

        Parameters
        ----------
        max_depth : int, default=7
            Deep.

            Very deep.
        """

        max_depth: int = 3
        missing: str = "surrogate"

    parts = sections(Mine.__doc__)
    assert list(parts) == ["", "Parameters", "Attributes", "Notes"]
    described = entries(parts["Parameters"])
    assert described["max_depth"] == ("int, default=3", "    Deep.\n\n    Very deep.")
    assert described["missing"][0] == '{"learn", "surrogate"}, default="surrogate"'
