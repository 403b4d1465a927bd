"""Time one survival forest. Run as a script, it times scikit-survival's on the tables at hand.

It imports only NumPy, since scikit-survival needs another scikit-learn than graftwood does.
"""

import pickle
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

SETTINGS = {"max_features": 3, "random_state": 0}


def seconds_of(call: Callable) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def time_forest(
    kind: Any, train: np.ndarray, new: np.ndarray, times: np.ndarray, counts: np.ndarray
) -> dict[str, Any]:
    """`train` has the event, the time and X. The predictions are from the first few trees."""
    n_trees, n_scored, leaf_size, repeats = map(int, counts)
    X = np.ascontiguousarray(train[:, 2:])
    y = np.array(np.rec.fromarrays([train[:, 0] == 1, train[:, 1]], names="event,time"))
    kind(2).fit(X[:100], y[:100]).predict_survival_function(X[:1])
    forest = kind(n_trees, min_samples_leaf=leaf_size, **SETTINGS)
    _, risks, curves, dumps = calls = (
        partial(forest.fit, X, y),
        partial(forest.predict, new),
        partial(forest.predict_survival_function, new, return_array=True),
        partial(pickle.dumps, forest),
    )
    seconds = np.min([[seconds_of(call) for call in calls] for _ in range(repeats)], axis=0)
    size = len(dumps())
    forest.estimators_ = forest.estimators_[:n_scored]
    columns = forest.unique_times_.searchsorted(times, "right") - 1
    return {"seconds": seconds, "size": size, "risks": risks(), "curves": curves()[:, columns]}


if __name__ == "__main__":
    from sksurv.ensemble import RandomSurvivalForest

    tables = {path.stem: np.loadtxt(path, delimiter=",") for path in Path().glob("*.csv")}
    np.savez("out.npz", **time_forest(RandomSurvivalForest, **tables))
