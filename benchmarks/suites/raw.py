"""Fitting default forests on DataFrames as they were read, text and gaps included.

scikit-learn's times include its encoder. "noise" has a column of 1,000 meaningless levels: compare
its scores with those of "no noise".
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from benchmarks.datasets import Dataset, folder_tables, generate, text_columns
from benchmarks.fitting import count_trees, fitting
from benchmarks.harness import SUBJECT, Case, Options
from benchmarks.libraries import SKLEARN

ENCODERS: dict[str, Callable] = {
    "ordinal": partial(OrdinalEncoder, handle_unknown="use_encoded_value", unknown_value=-1),
    # Dense, on which scikit-learn's trees are faster, and which may hold NaN.
    "one-hot": partial(OneHotEncoder, handle_unknown="ignore", sparse_output=False),
}


def cases(options: Options) -> Iterator[Case]:
    for name, data in folder_tables(options):
        if text_columns(data.X):
            yield raw_case(name, data, options)

    rng = np.random.default_rng(0)
    for task, n_classes in ("regression", 0), ("two classes", 2):
        data = generate(options.rows(3000), 10, n_classes)
        data = data.map(lambda X: pd.DataFrame(X).add_prefix("x"))
        noisy = data.map(
            lambda X: X.assign(noise=[f"L{k}" for k in rng.integers(1000, size=len(X))])
        )
        yield raw_case(f"no noise, {task}", data, options, ["ordinal"], n_trees=50)
        yield raw_case(f"noise, {task}", noisy, options, ["ordinal"], n_trees=50)


def raw_case(
    name: str, data: Dataset, options: Options, codings: Any = ENCODERS, n_trees: int = 0
) -> Case:
    def encoded(coding: str, model: Any) -> Pipeline:
        step = (ENCODERS[coding](), text_columns(data.X))
        return make_pipeline(make_column_transformer(step, remainder="passthrough"), model)

    n_trees = options.n_trees(n_trees or max(30, count_trees(data, options)))
    forest = partial(fitting, family="RandomForest", data=data, n_estimators=n_trees)
    pipelines = {f"{SKLEARN}, {c}": forest(SKLEARN, wrap=partial(encoded, c)) for c in codings}
    return Case(
        name, {SUBJECT: forest(SUBJECT)} | pipelines, {"table": data.size, "trees": n_trees}
    )
