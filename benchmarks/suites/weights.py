"""Forest weights and similarity on one thread, with 5 rows per leaf.

Peak memory is that of the first call, which also indexes the leaves, above the fitted model.
"""

import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.datasets import Dataset, generate
from benchmarks.harness import SUBJECT, Case, Job, Options
from graftwood import RandomForestRegressor


def cases(options: Options) -> Iterator[Case]:
    data, n_trees = generate(options.rows(100_000), 10), options.n_trees(100)
    rows = generate(options.rows(10_000), 10, seed=1).X
    with TemporaryDirectory() as folder:
        for method, arguments in {"predict_weights": [rows], "similarity": [rows, data.X]}.items():
            yield Case(
                f"{method}, {len(rows):,} rows",
                {
                    SUBJECT: partial(
                        prepare, Path(folder, "model"), data, n_trees, method, arguments
                    )
                },
                {"against": data.size, "trees": n_trees},
            )


def prepare(path: Path, data: Dataset, n_trees: int, method: str, arguments: list) -> Job:
    if not path.exists():
        forest = RandomForestRegressor(n_trees, min_samples_leaf=5, random_state=0)
        path.write_bytes(pickle.dumps(forest.fit(data.X, data.y)))
    return Job(partial(getattr(pickle.loads(path.read_bytes()), method), *arguments))
