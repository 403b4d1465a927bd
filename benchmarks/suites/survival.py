"""Survival forests on one thread, with 3 features at a node, against scikit-survival and grf.

The scores are the concordance for a fit and for risks, the Brier score for curves (lower is
better), and the size in MB for a pickle. Curves are at all the training times. Predictions are
timed on their first call after a fit, in which graftwood indexes its trees. Against peers, times
are processor times. scikit-survival is too slow for a whole forest: it grows the "peer's trees",
and its times and size are scaled up from those. Both libraries' scores are then for that many
trees.

grf has its default sampling: honest halves of half the rows. Leaves of 10 give graftwood's trees
about as many leaves as grf's. `causal_peers.py` says how to add the peers.
"""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import survival_timing
from benchmarks.causal_peers import PROGRAMS, run_script
from benchmarks.harness import SUBJECT, Case, Job, Options
from benchmarks.survival_tables import REAL, Study, generated, real
from benchmarks.survival_timing import SETTINGS, seconds_of, time_forest
from graftwood.survival import RandomSurvivalForest

PEER = "scikit-survival"
FIGURES = "fit", "risk", "curves", "pickle"
N_PEER_TREES, N_PEER_TREES_IF_DISTINCT = 20, 4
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
    n_grown = n_trees if library == SUBJECT else n_peer_trees
    counts = np.array([n_grown, n_peer_trees, leaf_size, repeats])
    tables = tables_of(study) | {"counts": counts}
    if library == SUBJECT:
        result = time_forest(RandomSurvivalForest, **tables)
    else:
        script = Path(survival_timing.__file__).read_text()
        with TemporaryDirectory() as folder:
            run_script(PROGRAMS[PEER], script, Path(folder), tables)
            with np.load(Path(folder, "out.npz")) as arrays:
                result = dict(arrays)
    scale, concordance = n_trees / n_grown, study.concordance(result["risks"])
    size = result["size"] / 1e6 * scale
    scores = concordance, concordance, study.brier_score(result["curves"]), size
    return dict(zip(FIGURES, zip(result["seconds"] * scale, scores, strict=True), strict=True))


def tables_of(study: Study) -> dict[str, np.ndarray]:
    train = np.column_stack([study.y["event"], study.y["time"], study.X])
    return {"train": train, "new": study.X_test, "times": study.times}


def fit_as_grf(study: Study, n_trees: int, repeats: int) -> Job:
    forest = RandomSurvivalForest(n_trees, **SETTINGS, **AS_IN_GRF)
    seconds = min(seconds_of(partial(forest.fit, study.X, study.y)) for _ in range(1 + repeats))
    risks = -forest.predict_survival_function(study.X_test, times=study.times).sum(axis=1)
    return Job(lambda: risks, study.concordance, seconds=seconds)


def fit_grf(study: Study, n_trees: int, repeats: int) -> Job:
    script = GRF.replace("N_TREES", str(n_trees)).replace("REPEATS", str(repeats))
    with TemporaryDirectory() as folder:
        run_script(PROGRAMS["grf"], script, Path(folder), tables_of(study))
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
