"""Fitting on two threads. The ratio to graftwood on one thread is the speed-up."""

from collections.abc import Iterator

from benchmarks.datasets import generate
from benchmarks.fitting import fit_case, fitting
from benchmarks.harness import SUBJECT, Case, Options
from benchmarks.libraries import INTELEX, SKLEARN


def cases(options: Options) -> Iterator[Case]:
    forest = {"n_estimators": options.n_trees(40)}
    for name, family, shape, peers, settings in (
        ("forest, two classes", "RandomForest", (50_000, 20, 2), [SKLEARN, INTELEX], forest),
        ("forest, regression", "RandomForest", (20_000, 10, 0), [SKLEARN, INTELEX], forest),
        ("one tree", "DecisionTree", (300_000, 20, 0), [], {}),
    ):
        data = generate(options.rows(shape[0]), *shape[1:])
        case = fit_case(name, family, data, peers, n_jobs=2, **settings)
        case.entrants[f"{SUBJECT}, one thread"] = fitting(SUBJECT, family, data, **settings)
        yield case
