"""Run a forest of another library in a process of its own.

No peer is installed with graftwood. grf needs an `Rscript`, and EconML and scikit-survival need a
Python with an older scikit-learn: name them in GRAFTWOOD_RSCRIPT and GRAFTWOOD_PEER_PYTHON. If
GRAFTWOOD_PEER_CACHE names a folder, the results of the causal suite are kept there and reused.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Unavailable

# Each script reads train.csv (y, the treatment, X) and new.csv, and writes the fields of `Result`.
GRF = """
train <- as.matrix(read.csv("train.csv", header = FALSE))
new <- unname(as.matrix(read.csv("new.csv", header = FALSE)))
X <- unname(train[, -(1:2)])
invisible(loadNamespace("grf"))
fit <- system.time(forest <- FOREST)
use <- system.time(out <- predict(forest, new, estimate.variance = TRUE, num.threads = 1))
seconds <- function(time) time[["user.self"]] + time[["sys.self"]]
write(c(seconds(fit), seconds(use), out$predictions, sqrt(out$variance.estimates)), "out.txt", 1)
"""
ECONML = """
import time
import numpy as np
from econml.dml import CausalForestDML
train, new = (np.loadtxt(name, delimiter=",") for name in ("train.csv", "new.csv"))
start = time.process_time()
forest = CausalForestDML(discrete_treatment=True, n_jobs=1, random_state=0)
forest.fit(train[:, 0], train[:, 1], X=train[:, 2:])
middle = time.process_time()
out = forest.effect_inference(new)
times = middle - start, time.process_time() - middle
np.savetxt("out.txt", np.r_[times, out.point_estimate, out.stderr])
"""
SCRIPTS = {
    ("grf", "effects"): GRF.replace(
        "FOREST", "grf::causal_forest(X, train[, 1], train[, 2], num.threads = 1, seed = 1)"
    ),
    ("grf", "regression"): GRF.replace(
        "FOREST", "grf::regression_forest(X, train[, 1], num.threads = 1, seed = 1)"
    ),
    ("EconML", "effects"): ECONML,
}
PYTHON = os.environ.get("GRAFTWOOD_PEER_PYTHON", sys.executable)
PROGRAMS = {
    "grf": os.environ.get("GRAFTWOOD_RSCRIPT", "Rscript"),
    "EconML": PYTHON,
    "scikit-survival": PYTHON,
}


class Result(NamedTuple):
    fit_seconds: float  # of processor time, on one thread
    predict_seconds: float
    estimates: np.ndarray
    errors: np.ndarray


def run_peer(peer: str, task: str, train: np.ndarray, new: np.ndarray, cache: Path) -> Result:
    script = SCRIPTS[peer, task]
    key = hashlib.sha256(script.encode() + train.tobytes() + new.tobytes()).hexdigest()
    if not (kept := cache / f"{key}.txt").exists():
        with TemporaryDirectory() as folder:
            run_script(PROGRAMS[peer], script, Path(folder), {"train": train, "new": new})
            shutil.copy(Path(folder, "out.txt"), kept)
    numbers = np.loadtxt(kept)
    return Result(*numbers[:2], *numbers[2:].reshape(2, -1))


def run_script(program: str, script: str, folder: Path, tables: dict[str, np.ndarray]) -> None:
    if shutil.which(program) is None:
        raise Unavailable("absent")
    for name, table in tables.items():
        np.savetxt(folder / f"{name}.csv", table, delimiter=",")
    (folder / "script").write_text(script)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [program, "script"], cwd=folder, env=one_thread, capture_output=True, text=True
    )
    if "No module named" in done.stderr or "no package called" in done.stderr:
        raise Unavailable("absent")
    if done.returncode:
        raise RuntimeError(done.stderr)
