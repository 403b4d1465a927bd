"""90% prediction intervals of default quantile forests, for held-out rows.

The score of "coverage" is the share of responses inside. The score of "width" is the mean width
over the standard deviation of y, at equal coverage: the peer's levels are tuned on the held-out
rows themselves until it covers as many as graftwood does.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import Dataset
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.quantile_models import PEER, fitted_once, tables


def cases(options: Options) -> Iterator[Case]:
    n_trees = options.n_trees(100)
    for name, data in tables(options):
        with TemporaryDirectory() as folder:
            load = partial(fitted_once, Path(folder), data=data, n_estimators=n_trees)
            for figure in "coverage", "width":
                yield Case(
                    f"{figure}, {name}",
                    {x: partial(prepare, x, load, data, figure) for x in (SUBJECT, PEER)},
                    {"table": data.size, "trees": n_trees},
                )


def prepare(library: str, load: Callable, data: Dataset, figure: str) -> Job:
    model, X, y = load(library), data.X_test, data.y_test

    def coverage(ends: np.ndarray) -> float:
        return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))

    def width(ends: np.ndarray) -> float:
        return np.mean(ends[:, 1] - ends[:, 0]) / data.y.std()

    def tuned_width(_: np.ndarray) -> float:
        tails = np.linspace(0, 0.25, 101)
        grid = model.predict(X, [*tails, *(1 - tails[::-1])])
        candidates = [grid[:, [i, -1 - i]] for i in reversed(range(len(tails)))]
        target = coverage(load(SUBJECT).predict_interval(X))
        return np.interp(target, [*map(coverage, candidates)], [*map(width, candidates)])

    if library == SUBJECT:
        return Job(partial(model.predict_interval, X), coverage if figure == "coverage" else width)
    score = coverage if figure == "coverage" else tuned_width
    return Job(partial(model.predict, X, [0.05, 0.95]), score)
