"""SHAP values of forests on one thread.

The shap package explains the very trees that graftwood fitted; building its explainer is not
timed. The score is the share of rows whose values add up to the prediction, to within 1e-9.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.datasets import Dataset, generate
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.libraries import make


def cases(options: Options) -> Iterator[Case]:
    n_trees = options.n_trees(20)
    for name, n_rows, n_features, n_classes, max_depth, n_explained in (
        ("regression", 5000, 10, 0, None, 100),
        ("regression, one row", 5000, 10, 0, None, 1),
        ("regression, depth 6", 5000, 10, 0, 6, 2000),
        ("regression, depth 6, one row", 5000, 10, 0, 6, 1),
        ("two classes", 20_000, 20, 2, None, 100),
        ("two classes, wide", 3000, 300, 2, None, 100),
        ("10 classes", 3000, 20, 10, None, 100),
        ("10 classes, depth 6", 3000, 20, 10, 6, 2000),
    ):
        data = generate(options.rows(n_rows), n_features, n_classes)
        X = generate(options.rows(n_explained + 10), n_features, seed=1).X[:n_explained]
        settings = {"n_estimators": n_trees, "max_depth": max_depth}
        yield Case(
            name,
            {each: partial(prepare, each, data, settings, X) for each in (SUBJECT, "shap")},
            {"fitted on": data.size, "trees": n_trees, "rows explained": len(X)},
        )


def prepare(library: str, data: Dataset, settings: dict[str, Any], X: np.ndarray) -> Job:
    model = make(SUBJECT, "RandomForest", data.n_classes > 0, **settings).fit(data.X, data.y)
    predictions = model.predict_proba(X) if data.n_classes else model.predict(X)
    explain = model.shap_values
    if library != SUBJECT:
        explain = partial(tree_explainer(model).shap_values, check_additivity=False)
    explain(X[:1])

    def score(values: np.ndarray) -> float:
        errors = np.abs(model.expected_value_ + values.sum(axis=1) - predictions)
        return np.mean(errors.reshape(len(X), -1).max(axis=1) < 1e-9)

    return Job(partial(explain, X), score)


def tree_explainer(forest: Any) -> Any:
    import shap

    trees = [
        {
            "children_left": tree.children_left,
            "children_right": tree.children_right,
            "children_default": tree.children_left,  # no value is missing
            "features": tree.feature,
            "thresholds": tree.threshold,
            "values": tree.value[:, 0] / len(forest),
            "node_sample_weight": tree.weighted_n_node_samples,
        }
        for tree in (each.tree_ for each in forest)
    ]
    return shap.TreeExplainer({"trees": trees, "input_dtype": np.float64})
