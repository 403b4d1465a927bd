"""Predicting the held-out quarter of those real tables with default forests, on one thread.

Each library runs the forest that it fitted itself, and onnxruntime runs graftwood's, for which
it needs float64.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fitting import FOREST_PEERS, count_trees
from benchmarks.harness import SUBJECT, Case, Options
from benchmarks.held_out_tables import tables
from benchmarks.libraries import LIGHTGBM, XGBOOST
from benchmarks.predicting import ONNX, fitted_once, prepare

ENTRANTS = SUBJECT, *FOREST_PEERS, ONNX, LIGHTGBM, XGBOOST


def cases(options: Options) -> Iterator[Case]:
    for name, group, data in tables(options):
        n_trees = count_trees(data, options)
        with TemporaryDirectory() as folder:
            load = partial(fitted_once, Path(folder), data, n_trees)
            yield Case(
                name,
                {x: partial(prepare, x, load, "predict", data.X_test, data) for x in ENTRANTS},
                {"fitted on": data.size, "trees": n_trees},
                group=group,
            )
