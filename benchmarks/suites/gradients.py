"""Fitting gradient forests on one thread: graftwood's default, and adaXT at each leaf size.

The score is the RMSE of the first derivative in x₀ at new rows, drawn as the training rows were:
lower is better. graftwood's defaults were chosen on the functions that are not marked held out.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.libraries import ADAXT
from graftwood import GradientForestRegressor

LEAF_SIZES = 10, 20, 50, 100, 200

#: The number of features, each uniform on [−2, 2], the noise's standard deviation, and f.
FUNCTIONS: dict[str, tuple[int, float, Callable]] = {
    "wave": (3, 0.3, lambda x: np.sin(2 * x[0]) * (1 + x[1] / 2)),
    "parabola": (1, 0.5, lambda x: x[0] ** 2),
    "additive": (5, 0.5, lambda x: x[0] + np.sin(2 * x[1]) + x[2] ** 2 / 2),
    "bump": (2, 0.02, lambda x: np.exp(-(x[0] ** 2) - x[1] ** 2)),
    "two regimes": (3, 1, lambda x: np.sin(x[0]) * np.where(x[1] > 0, 1, -0.5)),
    "kink": (2, 0.2, lambda x: np.abs(x[0] - x[1] / 2)),
    "growth": (4, 0.5, lambda x: np.exp(x[0] / 1.5) + x[1] * x[2] / 2),
    "sigmoid": (6, 0.2, lambda x: np.tanh(x[0] + x[1] / 2) + x[2] / 2),
    "product, held out": (4, 0.3, lambda x: x[0] * x[1] + np.cos(x[2])),
    "ridge, held out": (3, 0.2, lambda x: np.cos(1.5 * x[0] + x[1])),
    "saturating, held out": (8, 0.3, lambda x: np.log(2.5 + x[0]) * (2 + x[1]) + x[2]),
}


def cases(options: Options) -> Iterator[Case]:
    n_trees = options.n_trees(100)
    for n_rows, names in (200, FUNCTIONS), (1000, FUNCTIONS), (4000, ["wave"]):
        for name in names:
            prepare = partial(fit, name, options.rows(n_rows), n_trees)
            peers = {f"{ADAXT}, {size}": partial(prepare, size) for size in LEAF_SIZES}
            yield Case(
                f"{name}, {n_rows:,} rows",
                {SUBJECT: partial(prepare, None)} | peers,
                {"trees": n_trees},
                group=f"at {n_rows:,} rows",
            )


def fit(name: str, n_rows: int, n_trees: int, peer_leaf_size: int | None) -> Job:
    n_features, noise, f = FUNCTIONS[name]
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-2, 2, (n_rows, n_features)), rng.uniform(-2, 2, (1000, n_features))
    y = f(X.T) + noise * rng.normal(size=n_rows)
    step = 1e-6 * np.eye(n_features)[0]
    truth = (f((new + step).T) - f((new - step).T)) / 2e-6

    def run(n_trees: int) -> Any:
        if peer_leaf_size is None:
            return GradientForestRegressor(n_trees, random_state=0).fit(X, y)
        from adaXT.random_forest import RandomForest

        model = RandomForest("Gradient", n_trees, min_samples_leaf=peer_leaf_size, seed=0)
        model.fit(X, y)
        return model

    def error(model: Any) -> float:
        slopes = model.predict(new, order=1) if peer_leaf_size is None else model.predict(new)[:, 1]
        return np.sqrt(np.mean((slopes - truth) ** 2))

    run(1)
    return Job(partial(run, n_trees), error)
