"""Fitting with each built-in criterion, and with a user's own.

A user's criterion is set against the built-in `squared_error` or `gini` of both libraries, in one
tree and in default forests.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.datasets import generate
from benchmarks.fitting import count_trees, fit_case, fitting
from benchmarks.harness import SUBJECT, Case, Options
from benchmarks.libraries import ADAXT, SKLEARN
from graftwood.criteria import NumpyCriteria, compile_criteria

BUILT_IN = "graftwood built-in"
SOURCE = Path(__file__).with_name("variance.pyx")


def cases(options: Options) -> Iterator[Case]:
    yield from variances(options)
    yield from users_forests(options)
    yield from shared_with_scikit_learn(options)
    yield from shared_with_adaxt(options)


def variances(options: Options) -> Iterator[Case]:
    data = generate(options.rows(100_000), 20)
    tree, details = partial(fitting, family="DecisionTree", data=data), {"table": data.size}
    module = compile_criteria(SOURCE)
    peers = {SKLEARN: tree(SKLEARN), BUILT_IN: tree(SUBJECT)}
    yield Case("squared_error", {SUBJECT: peers[BUILT_IN], SKLEARN: peers[SKLEARN]}, details)
    for name, criterion in (
        ("the README's Variance", module.CentredVariance),
        ("Variance, not centred", module.Variance),
        ("the README's Variance with pruning", module.PrunedVariance),
        ("Variance with proxy and pruning", module.TunedVariance),
    ):
        yield Case(name, {SUBJECT: tree(SUBJECT, criterion=criterion)} | peers, details)

    vectorised = NumpyCriteria(
        statistics=lambda X, y, sample_data: np.hstack([y, y**2]),
        impurity=lambda sums, weight: sums[:, 1] / weight - (sums[:, 0] / weight) ** 2,
    )
    entrants = {
        SUBJECT: tree(SUBJECT, criterion=vectorised, min_samples_leaf=5),
        SKLEARN: tree(SKLEARN, min_samples_leaf=5),
    }
    yield Case("Variance in NumPy, 5 rows per leaf", entrants, details)


def users_forests(options: Options) -> Iterator[Case]:
    """Criteria with only statistics and `impurity`."""
    module = compile_criteria(SOURCE)
    for kind, n_features in ("continuous", 20), ("low-cardinality", 20), ("one-hot", 100):
        for name, criterion, n_classes in (
            ("Variance", module.CentredVariance, 0),
            ("Gini, 2 classes", module.Gini, 2),
            ("Gini, 5 classes", module.Gini, 5),
        ):
            data = generate(options.rows(20_000), n_features, n_classes, kind)
            n_trees = count_trees(data, options)
            forest = partial(fitting, family="RandomForest", data=data, n_estimators=n_trees)
            entrants = {
                SUBJECT: forest(SUBJECT, criterion=criterion),
                SKLEARN: forest(SKLEARN),
                BUILT_IN: forest(SUBJECT),
            }
            details = {"table": data.size, "trees": n_trees}
            yield Case(f"forest, {name}, {kind}", entrants, details, group="of users' forests")


def shared_with_scikit_learn(options: Options) -> Iterator[Case]:
    for criterion, n_classes in ("gini", 2), ("entropy", 2), ("absolute_error", 0), ("poisson", 0):
        data = generate(options.rows(100_000), 20, n_classes)
        if criterion == "poisson":
            counts = np.random.default_rng(0).poisson
            data = replace(data, y=counts(abs(data.y)), y_test=counts(abs(data.y_test)))
        yield fit_case(criterion, "DecisionTree", data, [SKLEARN], criterion=criterion)


def shared_with_adaxt(options: Options) -> Iterator[Case]:
    def case(criterion: str, n_rows: int, *peers: str) -> Case:
        data = generate(options.rows(n_rows), 20)
        entrants = {
            library: fitting(
                library, "DecisionTree", data, criterion=criterion, min_samples_leaf=20
            )
            for library in (SUBJECT, *peers)
        }
        return Case(f"{criterion}, {n_rows:,} rows, 20 per leaf", entrants, {"table": data.size})

    yield case("pairwise_distance", 2000)  # adaXT 1.5.1 has one, which raises an error
    yield case("partial_linear", 2000, ADAXT)
    yield (quadratic := case("partial_quadratic", 4000, ADAXT))
    yield replace(case("partial_quadratic", 40_000), grows_from=quadratic.name)
