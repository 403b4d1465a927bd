"""SHAP interaction values of forests on one thread.

The shap package explains the very trees that graftwood fitted; building its explainer is not
timed. The score is the share of rows whose values add up to the prediction, to within 1e-9.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import graftwood
from benchmarks.datasets import Dataset, generate
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.libraries import make


def cases(options: Options) -> Iterator[Case]:
    n_trees = options.n_trees(10)
    for name, n_features, n_classes, max_depth, n_explained in (
        ("regression", 10, 0, None, 20),
        ("regression, one row", 10, 0, None, 1),
        ("regression, depth 6", 10, 0, 6, 200),
        ("two classes, wide", 100, 2, None, 10),
    ):
        data = generate(options.rows(3000), n_features, n_classes)
        X = generate(n_explained + 10, n_features, seed=1).X[:n_explained].astype(np.float32)
        settings = {"n_estimators": n_trees, "max_depth": max_depth}
        yield Case(
            name,
            {each: partial(prepare, each, data, settings, X) for each in (SUBJECT, "shap")},
            {"fitted on": data.size, "trees": n_trees, "rows explained": len(X)},
        )


def prepare(library: str, data: Dataset, settings: dict, X: np.ndarray) -> Job:
    model = make(SUBJECT, "RandomForest", data.n_classes > 0, **settings).fit(data.X, data.y)
    predictions = model.predict_proba(X) if data.n_classes else model.predict(X)
    explainer = model
    if library != SUBJECT:
        import shap

        explainer = shap.TreeExplainer(graftwood.to_sklearn(model))

    def score(values: np.ndarray) -> float:
        errors = np.abs(model.expected_value_ + values.sum(axis=(1, 2)) - predictions)
        return np.mean(errors.reshape(len(X), -1).max(axis=1) < 1e-9)

    return Job(partial(explainer.shap_interaction_values, X), score)
