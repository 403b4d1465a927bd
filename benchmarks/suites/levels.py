"""Fitting default forests on a column with many levels, against scikit-learn behind TargetEncoder.

The tables have 4,000 rows, five standard normal features, and y = x₀ + sin 2x₁ + the level's effect
+ N(0, 1). Effects are normal, of the size given. Classes have logits of the same kind. The score is
the mean squared error from the true mean or the true probabilities: lower is better.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.libraries import SKLEARN, make


def cases(options: Options) -> Iterator[Case]:
    for n_classes, n_levels, size in product((0, 2, 10), (50, 400, 3000), (0, 0.3, 1)):
        task = f"{n_classes} classes" if n_classes else "regression"
        table = partial(generate, options.rows(4000), n_levels, size, n_classes)
        n_trees = options.n_trees(50)
        entrants = {x: partial(prepare, x, table, n_trees) for x in (SUBJECT, SKLEARN)}
        yield Case(f"{task}, {n_levels:,} levels, effects of {size}", entrants, {"trees": n_trees})


def generate(n_rows: int, n_levels: int, size: float, n_classes: int) -> tuple[np.ndarray, ...]:
    """X with the levels in column 0, y, and the truth: for training and for as many rows again."""
    rng, width = np.random.default_rng(0), max(n_classes, 1)
    X, levels = rng.normal(size=(2 * n_rows, 5)), rng.integers(n_levels, size=2 * n_rows)
    slopes = rng.normal(size=(2, width)) if n_classes else np.ones((2, 1))
    mean = np.column_stack([X[:, 0], np.sin(2 * X[:, 1])]) @ slopes
    mean += rng.normal(0, size, (n_levels, width))[levels]
    X = np.column_stack([levels, X])
    if n_classes:
        return X, np.argmax(mean + rng.gumbel(size=mean.shape), axis=1), softmax(mean, axis=1)
    return X, mean[:, 0] + rng.normal(size=len(X)), mean[:, 0]


def prepare(library: str, table: Any, n_trees: int) -> Job:
    X, y, truth = table()
    n_rows, classify = len(y) // 2, truth.ndim > 1
    model = make(library, "RandomForest", classify, n_estimators=n_trees)
    if library == SUBJECT:
        model.set_params(categorical_features=[0])
    else:
        np.random.seed(0)
        encoder = make_column_transformer((TargetEncoder(), [0]), remainder="passthrough")
        model = make_pipeline(encoder, model)

    def error(fitted: Any) -> float:
        predict = fitted.predict_proba if classify else fitted.predict
        return np.mean((predict(X[n_rows:]) - truth[n_rows:]) ** 2)

    return Job(partial(model.fit, X[:n_rows], y[:n_rows]), error)
