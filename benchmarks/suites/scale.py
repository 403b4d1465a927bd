"""Fitting forests on ever more rows.

Peak memory is what a process needs beyond the table. With so few trees it is mostly working
space; `--trees 100` shows the weight of the trees themselves.
"""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.datasets import generate
from benchmarks.fitting import forest_case
from benchmarks.harness import Case, Options
from benchmarks.libraries import INTELEX, SKLEARN


def cases(options: Options) -> Iterator[Case]:
    previous = None
    for n_rows in 20_000, 200_000, 2_000_000:
        name, data = f"{n_rows:,} rows", generate(options.rows(n_rows), 20, 2)
        case = forest_case(name, data, options, [SKLEARN, INTELEX], n_estimators=options.n_trees(4))
        yield replace(case, grows_from=previous)
        previous = name
