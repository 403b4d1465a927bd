"""Fitting default random forests on one thread.

Every library gets the same float64 array, with text as ordinal codes and medians for gaps.
"""

from collections.abc import Iterator

from benchmarks.datasets import as_numbers, folder_tables, generate
from benchmarks.fitting import FOREST_PEERS, forest_case
from benchmarks.harness import Case, Options
from benchmarks.libraries import ADAXT

GENERATED = {
    "Friedman, regression": (10_000, 20, 0),
    "Friedman, two classes": (100_000, 20, 2),
    "wide": (10_000, 200, 2),
    "low-cardinality": (30_000, 30, 3, "low-cardinality"),
    "imbalanced": (30_000, 74, 2, "99:1"),
}


def cases(options: Options) -> Iterator[Case]:
    peers = (*FOREST_PEERS, ADAXT)
    for name, data in folder_tables(options):
        yield forest_case(name, as_numbers(data), options, peers)
    for name, (n_rows, *rest) in GENERATED.items():
        yield forest_case(name, generate(options.rows(n_rows), *rest), options, peers)
