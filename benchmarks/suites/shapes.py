"""Fitting default forests on generated tables of many shapes. `scale` has the largest."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.datasets import generate
from benchmarks.fitting import forest_case
from benchmarks.harness import Case, Options

SHAPES = {
    "100 rows": (100, 5, 0),
    "150 rows": (150, 5, 3),
    "2,000 rows": (2000, 20, 2),
    "5 features": (30_000, 5, 0),
    "5,000 features": (1000, 5000, 2),
    "10 classes": (20_000, 20, 10),
    "100 classes": (10_000, 20, 100),
    "heavy-tailed": (10_000, 10, 0, "heavy-tailed"),
    "low-cardinality": (20_000, 20, 0, "low-cardinality"),
    "one-hot": (20_000, 200, 2, "one-hot"),
    "sorted": (30_000, 20, 2, "sorted"),
    "99:1": (50_000, 20, 2, "99:1"),
    "small and wide": (400, 300, 0),
    "heavy-tailed, 5 classes": (25_000, 40, 5, "heavy-tailed"),
    "one-hot regression": (6000, 80, 0, "one-hot"),
    "low-cardinality, 40 classes": (15_000, 12, 40, "low-cardinality"),
}


def cases(options: Options) -> Iterator[Case]:
    for name, (n_rows, *rest) in SHAPES.items():
        yield forest_case(name, generate(options.rows(n_rows), *rest), options)
    data = generate(options.rows(30_000), 20, 2)
    yield forest_case("depth 4", data, options, max_depth=4, n_estimators=options.n_trees(30))
    yield forest_case("DataFrame", data.map(lambda X: pd.DataFrame(X).add_prefix("x")), options)
