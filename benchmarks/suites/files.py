"""Loading a pickled default forest from a file, and the size of that file."""

import pickle
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import graftwood
from benchmarks.datasets import Dataset, as_numbers, folder_tables, generate
from benchmarks.harness import SUBJECT, Case, Job, Options, measure
from benchmarks.libraries import SKLEARN, make


def cases(options: Options) -> Iterator[Case]:
    generated = {
        "tiny": generate(150, 5, 3),
        "regression": generate(options.rows(5000), 10),
        "two classes": generate(options.rows(20_000), 20, 2),
        "rare class": generate(options.rows(50_000), 20, 2, "99:1"),
    }
    real = {name: as_numbers(data) for name, data in folder_tables(options)}
    for name, data in (generated | real).items():
        if not re.search(options.match, name):
            continue
        n_trees = options.n_trees(100)
        with TemporaryDirectory() as folder:
            ours, theirs = Path(folder, SUBJECT), Path(folder, SKLEARN)
            for path in ours, theirs:  # in processes of their own, whose heaps no load inherits
                measure(partial(writing, path, data, n_trees), 1)
            size = ours.stat().st_size
            yield Case(
                name,
                {
                    SUBJECT: partial(Job, partial(unpickle, ours), data.score),
                    SKLEARN: partial(Job, partial(unpickle, theirs), data.score),
                    f"{SUBJECT}.load": partial(Job, partial(graftwood.load, f"{ours}.gw")),
                },
                {
                    "table": data.size,
                    "trees": n_trees,
                    "kB": f"{size / 1000:,.0f}",
                    f"of {SKLEARN}'s": f"{size / theirs.stat().st_size:.0%}",
                },
            )


def writing(path: Path, data: Dataset, n_trees: int) -> Job:
    model = make(path.name, "RandomForest", data.n_classes > 0, n_estimators=n_trees)
    model.fit(data.X, data.y)
    if path.name == SUBJECT:
        graftwood.save(model, f"{path}.gw")
    return Job(lambda: path.write_bytes(pickle.dumps(model, protocol=5)))


def unpickle(path: Path) -> object:
    with path.open("rb") as file:
        return pickle.load(file)
