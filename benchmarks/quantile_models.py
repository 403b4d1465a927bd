"""Quantile forests of both libraries, and the regression tables to try them on."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import graftwood
from benchmarks.datasets import Dataset, as_numbers, folder_tables, generate
from benchmarks.fitting import fit_or_load
from benchmarks.harness import SUBJECT, Options

PEER = "quantile-forest"

with suppress(ModuleNotFoundError):  # loaded once, rather than in each forked process
    import quantile_forest  # noqa: F401


def tables(options: Options) -> Iterator[tuple[str, Dataset]]:
    yield "Friedman", generate(options.rows(10_000), 10)
    yield "heavy-tailed", generate(options.rows(2000), 10, kind="heavy-tailed")
    for name, data in folder_tables(options):
        if not data.n_classes:
            yield name, as_numbers(data)


def make(library: str, **settings: Any) -> Any:
    """The peer is told to keep all the rows of each leaf, as graftwood does."""
    if library == SUBJECT:
        return graftwood.QuantileForestRegressor(random_state=0, **settings)
    from quantile_forest import RandomForestQuantileRegressor

    return RandomForestQuantileRegressor(max_samples_leaf=None, random_state=0, **settings)


def fitted_once(folder: Path, library: str, data: Dataset, **settings: Any) -> Any:
    return fit_or_load(folder / library, make(library, **settings), data)
