"""The public classifiers and regressors, so that a new one is tested without being listed."""

import inspect

from sklearn.base import BaseEstimator, is_classifier, is_regressor

import graftwood


def _fits_on_X_and_y(kind):
    if not (inspect.isclass(kind) and issubclass(kind, BaseEstimator)):
        return False
    parameters = inspect.signature(kind.fit).parameters
    required = [name for name, each in parameters.items() if each.default is each.empty]
    is_plain = is_classifier(kind()) or is_regressor(kind())
    return is_plain and required == ["self", "X", "y"] and "treatment" not in parameters


ESTIMATORS = [*filter(_fits_on_X_and_y, (getattr(graftwood, name) for name in graftwood.__all__))]


def make(kind, n_trees, **settings):
    model = kind(random_state=0, **settings)
    return model.set_params(n_estimators=n_trees) if is_forest(model) else model


def is_forest(model):
    return "n_estimators" in model.get_params()


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)
