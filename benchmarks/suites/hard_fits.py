"""Fitting on the kinds of table that trees find hard, at a usual size and with ten times the rows.

scikit-learn gets categories as ordinal codes, so its search is the smaller one there.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn.ensemble import AdaBoostClassifier

from benchmarks import hard_tables as tables
from benchmarks.datasets import generate
from benchmarks.fitting import fitting
from benchmarks.hard_tables import Workload
from benchmarks.harness import SUBJECT, Case, Options
from benchmarks.libraries import SKLEARN

WORKLOADS = {
    "extra trees, regression": Workload(partial(generate, n_features=20), 5000, 10, "ExtraTrees"),
    "extra trees, classes": Workload(
        partial(generate, n_features=20, n_classes=2), 10_000, 10, "ExtraTrees"
    ),
    "extra trees, 50 outputs": Workload(partial(tables.outputs, 50, False), 3000, 4, "ExtraTrees"),
    "40 outputs": Workload(partial(tables.outputs, 40, False), 3000, 4),
    "40 labels": Workload(partial(tables.outputs, 40, True), 3000, 5),
    "100 labels": Workload(partial(tables.outputs, 100, True), 2000, 5),
    "2 outputs of 300 classes": Workload(partial(tables.clusters, 300, 2), 2000, 4),
    "1,000 classes": Workload(partial(tables.clusters, 1000, 1), 3000, 4),
    "50,000 words": Workload(partial(tables.words, 50_000), 2000, 5),
    "2^20 words": Workload(partial(tables.words, 2**20), 2000, 4),
    "genotypes": Workload(tables.genotypes, 1000, 20),
    "repeated binary rows": Workload(partial(tables.binary, 500, 10), 3000, 10),
    "AdaBoost stumps": Workload(partial(tables.binary, 500, 1), 3000, 20, "AdaBoost"),
    "one-hot": Workload(partial(generate, n_features=200, n_classes=2, kind="one-hot"), 5000, 10),
    "categories, 30 classes": Workload(partial(tables.categories, 30), 5000, 10),
    "categories, absolute error": Workload(
        partial(tables.categories, 0), 2000, 4, settings={"criterion": "absolute_error"}
    ),
}


def cases(options: Options) -> Iterator[Case]:
    for name, smaller, data, workload in tables.at_two_sizes(WORKLOADS, options):
        n_trees = options.n_trees(workload.n_trees)
        family, settings = workload.family, {"n_estimators": n_trees} | (workload.settings or {})
        if family == "AdaBoost":
            family, settings = "DecisionTree", {"max_depth": 1, "wrap": partial(boosted, n_trees)}
        entrants = {
            SUBJECT: fitting(SUBJECT, family, data, **settings),
            SKLEARN: fitting(SKLEARN, family, tables.as_codes(data), **settings),
        }
        yield Case(name, entrants, {"table": data.size, "trees": n_trees}, smaller)


def boosted(n_trees: int, stump: Any) -> AdaBoostClassifier:
    return AdaBoostClassifier(stump, n_estimators=n_trees, random_state=0)
