"""Generated tables of the kinds that trees find hard, each with a quarter as many held-out rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.datasets import Dataset
from benchmarks.harness import Options


class Workload(NamedTuple):
    table: Callable[[int], Dataset]  #: from the number of training rows
    n_rows: int
    n_trees: int
    family: str = "RandomForest"
    settings: dict[str, Any] | None = None


def at_two_sizes(
    workloads: dict[str, Workload], options: Options
) -> Iterator[tuple[str, str | None, Dataset, Workload]]:
    """The name of each wanted case, that of the case with a tenth of its rows, and its table."""
    for usual, workload in workloads.items():
        for name, smaller, factor in (usual, None, 1), (f"{usual}, 10x", usual, 10):
            if options.wants(name):
                yield (
                    name,
                    smaller,
                    workload.table(options.rows(factor * workload.n_rows)),
                    workload,
                )


def _start(n_rows: int) -> tuple[np.random.Generator, int]:
    return np.random.default_rng(0), n_rows + n_rows // 4


def _split(X: Any, y: np.ndarray, n_rows: int, n_classes: int) -> Dataset:
    return Dataset(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def _coin(rng: np.random.Generator, score: np.ndarray) -> np.ndarray:
    score = (score - np.median(score)) / score.std()
    return (score + rng.normal(0, 0.5, len(score)) > 0).astype(int)


def outputs(n_outputs: int, as_labels: bool, n_rows: int) -> Dataset:
    """Mixtures of five of 20 features, with noise. A label is on in a tenth of the rows."""
    rng, total = _start(n_rows)
    X = rng.normal(size=(total, 20))
    y = X[:, :5] @ rng.normal(size=(5, n_outputs)) + rng.normal(size=(total, n_outputs))
    if as_labels:
        return _split(X, (y > np.quantile(y, 0.9, axis=0)).astype(int), n_rows, 2)
    return _split(X, y, n_rows, 0)


def clusters(n_classes: int, n_outputs: int, n_rows: int) -> Dataset:
    """Each class of each output is a cloud in its own share of 20 features."""
    rng, total = _start(n_rows)
    y = rng.integers(n_classes, size=(n_outputs, total))
    centres = rng.normal(0, 2, (n_classes, 20 // n_outputs))
    X = np.hstack(centres[y]) + rng.normal(size=(total, 20))
    return _split(X, y.T if n_outputs > 1 else y[0], n_rows, n_classes)


def words(n_words: int, n_rows: int) -> Dataset:
    """Counts of 60 words in a document, by Zipf's law, in the scattered columns of a hash."""
    rng, total = _start(n_rows)
    chances = 1 / np.arange(1, n_words + 1)
    ranks = rng.choice(n_words, (total, 60), p=chances / chances.sum())
    cells = np.arange(total).repeat(60), rng.permutation(n_words)[ranks.ravel()]
    X = sparse.csr_array((np.ones(ranks.size), np.array(cells, np.int32)), (total, n_words))
    leanings = rng.normal(size=n_words) * (np.arange(n_words) < 1000)
    return _split(X, _coin(rng, leanings[ranks].sum(axis=1)), n_rows, 2)


def genotypes(n_rows: int) -> Dataset:
    rng, total = _start(n_rows)
    commonness = rng.integers(13, 128, 8000, np.uint8)
    alleles = (rng.integers(256, size=(2, total, 8000), dtype=np.uint8) < commonness).view(np.int8)
    X = alleles[0] + alleles[1]
    return _split(X, _coin(rng, X[:, :10] @ rng.normal(size=10)), n_rows, 2)


def binary(n_features: int, n_copies: int, n_rows: int) -> Dataset:
    """Fingerprints, a tenth of whose bits are on. Copies of a row may differ in their class."""
    rng, total = _start(n_rows)
    X = (rng.random((total // n_copies, n_features), np.float32) < 0.1).view(np.uint8)
    X = X[rng.permutation(total) % len(X)]
    return _split(X, _coin(rng, X[:, :30] @ rng.normal(size=30)), n_rows, 2)


def categories(n_classes: int, n_rows: int) -> Dataset:
    """Eight categorical columns of 4 to 40 levels, and two numeric ones."""
    rng, total = _start(n_rows)
    X, width = pd.DataFrame(rng.normal(size=(total, 2)), columns=["a", "b"]), max(n_classes, 1)
    scores = X.to_numpy() @ rng.normal(size=(2, width)) + rng.gumbel(size=(total, width))
    for n_levels in 4, 6, 8, 9, 10, 12, 20, 40:
        X[f"of {n_levels}"] = pd.Categorical(codes := rng.integers(n_levels, size=total))
        scores += rng.normal(size=(n_levels, width))[codes]
    return _split(X, scores.argmax(axis=1) if n_classes else scores[:, 0], n_rows, n_classes)


def as_codes(data: Dataset) -> Dataset:
    """For scikit-learn, which takes the levels of a categorical column for numbers."""
    return data.map(lambda X: X.to_numpy(float) if isinstance(X, pd.DataFrame) else X)


def three_switches(n_rows: int) -> Dataset:
    rng, total = _start(n_rows)
    X = rng.integers(2, size=(total, 3)).astype(float)
    return _split(X, X @ [1, 2, 3] + rng.normal(size=total), n_rows, 0)
