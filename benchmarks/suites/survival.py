"""Survival forests on one thread, with 3 features at a node, against scikit-survival and grf.

The scores are the concordance for a fit and for risks, the Brier score for curves (lower is
better), and the size in MB for a pickle. Curves are at all the training times. Predictions are
timed on their first call after a fit, in which graftwood indexes its trees. Against peers, times
are processor times. scikit-survival is too slow for a whole forest: it grows the "peer's trees",
and its times and size are scaled up from those. Both libraries' scores are then for that many
trees. Install it by hand, as it is GPL.

grf has its default sampling: honest halves of half the rows. Leaves of 10 give graftwood's trees
about as many leaves as grf's. `causal_peers.py` says how to add it.
"""

import pickle
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.causal_peers import PROGRAMS, run_script
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.survival_tables import REAL, Study, generated, real
from graftwood.survival import RandomSurvivalForest

PEER = "scikit-survival"
FIGURES = "fit", "risk", "curves", "pickle"
N_PEER_TREES, N_PEER_TREES_IF_DISTINCT = 20, 4
SETTINGS = {"max_features": 3, "random_state": 0}
AS_IN_GRF = {"bootstrap": False, "max_samples": 0.5, "honest": "tree", "min_samples_leaf": 10}
GRF = """
train <- unname(as.matrix(read.csv("train.csv", header = FALSE)))
new <- unname(as.matrix(read.csv("new.csv", header = FALSE)))
grow <- function() grf::survival_forest(
    train[, -(1:2)], train[, 2], train[, 1], num.trees = N_TREES, mtry = 3,
    compute.oob.predictions = FALSE, num.threads = 1, seed = 1
)
forest <- grow()
seconds <- min(replicate(REPEATS, sum(system.time(grow())[1:2])))
out <- predict(forest, new, failure.times = scan("times.csv"), num.threads = 1)
write(c(seconds, t(out$predictions)), "out.txt", 1)
"""


def cases(options: Options) -> Iterator[Case]:
    n_trees = options.n_trees(100)
    studies = {name: real(name, options.rows(10_000)) for name in REAL}
    studies["distinct times"] = generated(options.rows(5000))
    with TemporaryDirectory() as folder:
        for (name, study), leaf_size in product(studies.items(), (3, 15)):
            n_grown = min(n_trees, N_PEER_TREES if name in REAL else N_PEER_TREES_IF_DISTINCT)
            setting = f"{name}, leaves of {leaf_size}"
            run = partial(measure, study, leaf_size, n_trees, n_grown, options.repeats)
            for figure in FIGURES:
                prepare = partial(job, Path(folder, setting), run, figure)
                yield Case(
                    f"{figure}, {setting}",
                    {library: partial(prepare, library) for library in (SUBJECT, PEER)},
                    {"rows": len(study.y), "trees": n_trees, "peer's trees": n_grown},
                    group=f"of {figure}",
                )
    for name, study in studies.items():
        entrants = {
            SUBJECT: partial(fit_as_grf, study, n_trees, options.repeats),
            "grf": partial(fit_grf, study, n_trees, options.repeats),
        }
        details = {"rows": len(study.y), "trees": n_trees}
        yield Case(f"fit as grf, {name}", entrants, details, group="of fit as grf")
    for name, n_rows, smaller in ("scale", 20_000, None), ("scale, 10x", 200_000, "scale"):
        study = generated(options.rows(n_rows))
        details = {"rows": len(study.y), "trees": n_trees}
        yield Case(name, {SUBJECT: partial(fit_and_predict, study, n_trees)}, details, smaller)


def job(stem: Path, run: Callable[[str], dict], figure: str, library: str) -> Job:
    """All the figures of a library come from one run."""
    if not (kept := Path(f"{stem}, {library}")).exists():
        kept.write_bytes(pickle.dumps(run(library)))
    seconds, score = pickle.loads(kept.read_bytes())[figure]
    return Job(lambda: score, float, seconds=seconds)


def measure(
    study: Study, leaf_size: int, n_trees: int, n_peer_trees: int, repeats: int, library: str
) -> dict[str, tuple[float, float]]:
    """The seconds and the score of each figure."""
    kind: Any = RandomSurvivalForest
    n_grown = n_trees
    if library == PEER:
        from sksurv.ensemble import RandomSurvivalForest as kind

        n_grown = n_peer_trees
    kind(2).fit(study.X[:100], study.y[:100]).predict_survival_function(study.X[:1])
    forest = kind(n_grown, min_samples_leaf=leaf_size, **SETTINGS)
    calls = {
        "fit": partial(forest.fit, study.X, study.y),
        "risk": partial(forest.predict, study.X_test),
        "curves": partial(forest.predict_survival_function, study.X_test, return_array=True),
        "pickle": partial(pickle.dumps, forest),
    }
    rounds = [[_seconds(call) for call in calls.values()] for _ in range(repeats)]
    seconds = np.min(rounds, axis=0) * n_trees / n_grown
    size = len(calls["pickle"]()) / 1e6 * n_trees / n_grown
    forest.estimators_ = forest.estimators_[:n_peer_trees]
    columns = forest.unique_times_.searchsorted(study.times, "right") - 1
    concordance = study.concordance(calls["risk"]())
    scores = concordance, concordance, study.brier_score(calls["curves"]()[:, columns]), size
    return dict(zip(FIGURES, zip(seconds, scores, strict=True), strict=True))


def _seconds(call: Callable) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def fit_as_grf(study: Study, n_trees: int, repeats: int) -> Job:
    forest = RandomSurvivalForest(n_trees, **SETTINGS, **AS_IN_GRF)
    seconds = min(_seconds(partial(forest.fit, study.X, study.y)) for _ in range(1 + repeats))
    risks = -forest.predict_survival_function(study.X_test, times=study.times).sum(axis=1)
    return Job(lambda: risks, study.concordance, seconds=seconds)


def fit_grf(study: Study, n_trees: int, repeats: int) -> Job:
    script = GRF.replace("N_TREES", str(n_trees)).replace("REPEATS", str(repeats))
    train = np.column_stack([study.y["event"], study.y["time"], study.X])
    tables = {"train.csv": train, "new.csv": study.X_test, "times.csv": study.times}
    with TemporaryDirectory() as folder:
        run_script(PROGRAMS["grf"], script, Path(folder), tables)
        numbers = np.loadtxt(Path(folder, "out.txt"))
    risks = -numbers[1:].reshape(len(study.X_test), -1).sum(axis=1)
    return Job(lambda: risks, study.concordance, seconds=numbers[0])


def fit_and_predict(study: Study, n_trees: int) -> Job:
    """With the default settings, and curves at a few times for every training row."""

    def run() -> RandomSurvivalForest:
        forest = RandomSurvivalForest(n_trees, random_state=0).fit(study.X, study.y)
        forest.predict_survival_function(study.X, times=study.times)
        return forest

    return Job(run, lambda forest: forest.score(study.X_test, study.y_test))
