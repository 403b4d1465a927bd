"""Fitting forests with missing values, sparse input, best-first growth and random thresholds."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from benchmarks.datasets import generate
from benchmarks.fitting import forest_case
from benchmarks.harness import Case, Options
from benchmarks.libraries import INTELEX, SKLEARN


def cases(options: Options) -> Iterator[Case]:
    rng, peers = np.random.default_rng(0), [SKLEARN, INTELEX]
    for task, n_rows, n_classes in ("regression", 5000, 0), ("two classes", 20_000, 2):
        data = generate(options.rows(n_rows), 20, n_classes)
        gaps = data.map(lambda X: np.where(rng.random(X.shape) < 0.1, np.nan, X))
        yield forest_case(f"10% missing, {task}", gaps, options, [SKLEARN])
        yield forest_case(f"best-first, {task}", data, options, peers, max_leaf_nodes=256)
        yield forest_case(f"extra trees, {task}", data, options, peers, "ExtraTrees")

    for density, n_rows, n_features, n_classes in (0.1, 3000, 100, 0), (0.01, 5000, 2000, 2):
        data = generate(options.rows(n_rows), n_features, n_classes)
        # The five features that matter keep their upper halves; the others their upper tails.
        floors = np.where(np.arange(n_features) < 5, 0.5, 1 - density)
        data = data.map(lambda X, floors=floors: csr_array(X * (floors < X)))
        yield forest_case(f"sparse, {density:.0%} non-zero", data, options, [SKLEARN])
