"""Default causal forests on one thread, centring included, against grf and EconML.

The times are those of the fit, and of predicting 1,000 new rows with standard errors. The scores
are the RMSE of those effects and the coverage of their 95% intervals, over draws of the study.
graftwood grows 1,000 trees, grf 2,000 and EconML 100. The "regression" rows estimate the mean of y,
with 2,000 trees in both libraries. `causal_peers.py` says how to add the peers.
"""

import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.causal_designs import DESIGNS, Sample, draw
from benchmarks.causal_peers import SCRIPTS, Result, run_peer
from benchmarks.harness import SUBJECT, Case, Job, Options
from graftwood import RandomForestRegressor
from graftwood.causal import CausalForest

N_ROWS, N_NEW_ROWS, N_DRAWS = 2000, 1000, 2
REGRESSION_DESIGNS = "WA heterogeneity", "NW A", "NW B"
FIGURES = "fit and RMSE", "predict and coverage"
AS_IN_GRF = {"honest": "tree", "bootstrap": False, "max_samples": 0.5, "min_samples_split": 6}


def cases(options: Options) -> Iterator[Case]:
    n_rows, n_draws = options.rows(N_ROWS), 1 if options.quick else N_DRAWS
    n_trees = 60 if options.quick else options.trees
    tasks = {"effects": list(DESIGNS), "regression": REGRESSION_DESIGNS}
    with TemporaryDirectory() as folder:  # so that both figures come from one run of a peer
        cache = Path(os.environ.get("GRAFTWOOD_PEER_CACHE", folder))
        for task, names in tasks.items():
            libraries = [SUBJECT, *(peer for peer, each in SCRIPTS if each == task)]
            for name, figure in product(names[:1] if options.quick else names, FIGURES):
                prepare = partial(job, task, name, figure, n_rows, n_draws, n_trees, cache)
                yield Case(
                    f"{figure}, {task}, {name}",
                    {library: partial(prepare, library) for library in libraries},
                    {"rows": n_rows, "draws": n_draws},
                    group=f"{figure}, {task}",
                )


def job(
    task: str,
    name: str,
    figure: str,
    n_rows: int,
    n_draws: int,
    n_trees: int | None,
    cache: Path,
    library: str,
) -> Job:
    seconds, misses, errors = [], [], []
    for seed in range(n_draws):
        study, new = draw(name, n_rows, seed), draw(name, N_NEW_ROWS, 1000 + seed)
        if library == SUBJECT:
            result = run_ours(task, study, new.X, n_trees)
        else:
            train = np.column_stack([study.y, study.treatment, study.X])
            result = run_peer(library, task, train, new.X, cache)
        seconds.append(result.fit_seconds if figure == FIGURES[0] else result.predict_seconds)
        misses.append(result.estimates - (new.effect if task == "effects" else new.mean))
        errors.append(result.errors)
    rmse = np.sqrt(np.mean(np.square(misses)))
    coverage = np.mean(np.abs(misses) < 1.96 * np.array(errors))
    return Job(lambda: rmse if figure == FIGURES[0] else coverage, float, seconds=np.mean(seconds))


def run_ours(task: str, study: Sample, new: np.ndarray, n_trees: int | None) -> Result:
    start = time.process_time()
    if task == "effects":
        forest = CausalForest(n_trees or CausalForest().n_estimators, random_state=0)
        forest.fit(study.X, study.y, treatment=study.treatment)
    else:
        forest = RandomForestRegressor(n_trees or 2000, random_state=0, **AS_IN_GRF)
        forest.fit(study.X, study.y)
    middle = time.process_time()
    estimates, errors = forest.predict(new, return_std=True)
    return Result(middle - start, time.process_time() - middle, estimates, errors)
