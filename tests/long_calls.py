"""Make calls that would take minutes, one for each name read, and print how each one ended."""

import json
import pickle
import signal
import sys
import threading
import time

import numpy as np
from specimens import Spread

import graftwood as gw
from graftwood.criteria import NumpyCriteria, compile_criteria

X = np.arange(500_000.0)[:, None]
# A tree peels these off one at a time, so that growing it takes quadratic time.
ZIGZAG = np.arange(len(X)) % 2


def fit(model, n_rows=None, **changes):
    model.fit(X[:50], ZIGZAG[:50]).set_params(**changes)
    return model, lambda: model.fit(X[:n_rows], ZIGZAG[:n_rows])


def deep_forest(**parameters):
    model = gw.RandomForestRegressor(1, bootstrap=False, **parameters).fit(X[:1000], ZIGZAG[:1000])
    model.estimators_ = model.estimators_ * 300
    return model


def call(model, method, *arguments):
    return model, lambda: getattr(model, method)(*arguments)


def quantiles(**parameters):
    model = gw.QuantileForestRegressor(50, min_samples_split=10**6, **parameters)
    return call(model.fit(X[:1500], ZIGZAG[:1500]), "predict", np.tile(X, (4, 1)))


def variance():
    return NumpyCriteria(
        lambda X, y, sample_data: np.hstack([y, y**2]),
        lambda sums, weight: sums[:, 1] / weight - (sums[:, 0] / weight) ** 2,
    )


CALLS = {
    "one huge tree": lambda: fit(gw.DecisionTreeClassifier()),
    "huge trees on threads": lambda: fit(gw.RandomForestRegressor(4, bootstrap=False, n_jobs=2)),
    "many small trees": lambda: fit(
        gw.RandomForestClassifier(1, verbose=1), 1000, n_estimators=10**6
    ),
    "impurity alone": lambda: fit(
        gw.DecisionTreeRegressor(criterion=compile_criteria(sys.argv[1]).Range)
    ),
    "impurity alone, on threads": lambda: fit(
        gw.RandomForestRegressor(2, criterion=compile_criteria(sys.argv[1]).Range, n_jobs=2)
    ),
    "NumPy criterion": lambda: fit(gw.DecisionTreeRegressor(criterion=variance())),
    "absolute error": lambda: fit(gw.DecisionTreeRegressor(criterion="absolute_error")),
    "pairwise distance": lambda: fit(gw.DecisionTreeRegressor(criterion="pairwise_distance")),
    "gradient forest": lambda: fit(gw.GradientForestRegressor(1), n_estimators=10**4),
    "predict": lambda: call(deep_forest(), "predict", X),
    "predict on threads": lambda: call(deep_forest(n_jobs=2), "predict", X),
    "user's leaf": lambda: call(deep_forest(leaf=Spread()), "predict", X),
    "weights": lambda: call(deep_forest(), "predict_weights", X),
    "refit_leaves": lambda: call(deep_forest(), "refit_leaves", X, ZIGZAG),
    "quantiles": quantiles,
    "quantiles on threads": lambda: quantiles(n_jobs=2),
    "SHAP": lambda: call(deep_forest(), "shap_values", X),
    "SHAP on threads": lambda: call(deep_forest(n_jobs=2), "shap_values", X),
}

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    for line in sys.stdin:
        model, run = CALLS[line.strip()]()
        before, ending = pickle.dumps(model), "finished"
        try:
            print("started", flush=True)
            run()
        except KeyboardInterrupt:
            ending = "interrupted"
        report = {"time": time.time(), "ending": ending, "threads": threading.active_count()}
        print(json.dumps(report | {"unchanged": pickle.dumps(model) == before}), flush=True)
