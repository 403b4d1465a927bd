"""Cases that time a whole call of `fit`."""

import math
import pickle
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.datasets import Dataset
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.libraries import ADAXT, INTELEX, LIGHTGBM, SKLEARN, XGBOOST, YDF, make

FOREST_PEERS = (SKLEARN, INTELEX, YDF)

#: Seconds for the peers that would otherwise take most of a run's time. Cases that one does not
#: finish are left out of its geometric mean, which is in its favour.
TIME_LIMITS = dict.fromkeys([ADAXT, LIGHTGBM, XGBOOST], 10)


def count_trees(data: Dataset, options: Options) -> int:
    """From 10 to 100 trees: about a second's work for scikit-learn, judged by size alone.

    Fewer trees favour scikit-learn, which alone has no cost per forest to spread over them.
    """
    n_rows, n_features = data.X.shape
    n_tried = math.isqrt(n_features) if data.n_classes else n_features
    steps = n_rows * math.log2(n_rows) * n_tried
    return options.n_trees(min(100, max(10, 10 * round(2e6 / steps))))


def fitting(
    library: str,
    family: str,
    data: Dataset,
    wrap: Callable[[Any], Any] = lambda model: model,
    time_limit: int = 0,
    **settings: Any,
) -> Callable[[], Job]:
    """An entrant that fits a model, or the pipeline that `wrap` makes of it."""

    def fit(X: Any, y: Any, **changes: Any) -> Any:
        model = wrap(make(library, family, data.n_classes > 0, **settings | changes))
        model.fit(X, y)
        return model

    def prepare() -> Job:
        # A small fit first, so that loading code is not timed.
        rows = slice(None, None, max(2, len(data.y) // 100))
        y = data.y[rows].copy()
        y[0], y[1] = data.y.min(axis=0), data.y.max(axis=0)
        with warnings.catch_warnings(action="ignore"):
            fit(data.X[rows], y, **({"n_estimators": 1} if "n_estimators" in settings else {}))
        return Job(lambda: fit(data.X, data.y), data.score, settings.get("n_jobs", 1), time_limit)

    return prepare


def fit_case(name: str, family: str, data: Dataset, peers: Iterable[str], **settings: Any) -> Case:
    entrants = {
        library: fitting(library, family, data, time_limit=TIME_LIMITS.get(library, 0), **settings)
        for library in (SUBJECT, *peers)
    }
    trees = {"trees": settings["n_estimators"]} if "n_estimators" in settings else {}
    return Case(name, entrants, {"table": data.size} | trees)


def forest_case(
    name: str,
    data: Dataset,
    options: Options,
    peers: Iterable[str] = FOREST_PEERS,
    family: str = "RandomForest",
    **settings: Any,
) -> Case:
    settings.setdefault("n_estimators", count_trees(data, options))
    return fit_case(name, family, data, peers, **settings)


def fit_or_load(path: Path, model: Any, data: Dataset) -> Any:
    """Fit the model, or load it if the process of an earlier case has."""
    if not path.exists():
        model.fit(data.X, data.y)
        path.write_bytes(pickle.dumps(model))
    return pickle.loads(path.read_bytes())
