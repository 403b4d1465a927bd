"""Fitting one tree on one thread, with every feature tried at every node."""

from collections.abc import Iterator

from benchmarks.datasets import generate
from benchmarks.fitting import fit_case
from benchmarks.harness import Case, Options
from benchmarks.libraries import ADAXT, SKLEARN


def cases(options: Options) -> Iterator[Case]:
    for task, n_classes in ("regression", 0), ("two classes", 2):
        large = generate(options.rows(100_000), 20, n_classes)
        yield fit_case(f"full, {task}", "DecisionTree", large, [SKLEARN])
        yield fit_case(f"depth 4, {task}", "DecisionTree", large, [SKLEARN], max_depth=4)
        small = generate(options.rows(5000), 20, n_classes)
        yield fit_case(f"small, {task}", "DecisionTree", small, [SKLEARN, ADAXT])
