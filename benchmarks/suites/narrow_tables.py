"""A few shallow trees on tables of float32 and uint8, to see the memory beyond the table."""

from collections.abc import Iterator

import numpy as np

from benchmarks.datasets import generate
from benchmarks.fitting import forest_case
from benchmarks.harness import Case, Options
from benchmarks.libraries import SKLEARN

CONVERSIONS = {
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: np.clip(128 + 32 * X, 0, 255).astype(np.uint8),
}


def cases(options: Options) -> Iterator[Case]:
    for n_rows, n_features in (300_000, 100), (60_000, 500):
        wide = generate(options.rows(n_rows), n_features, 2)
        for dtype, convert in CONVERSIONS.items():
            data = wide.map(convert)
            name = f"{n_features} columns of {dtype}, {data.X.nbytes / 1e6:.0f} MB"
            n_trees = options.n_trees(2)
            yield forest_case(name, data, options, [SKLEARN], n_estimators=n_trees, max_depth=4)
