"""Fitting default forests on real tables that are kept out of all tuning, on one thread.

Every library gets the same array, with text as ordinal codes and medians for gaps.
"""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.fitting import FOREST_PEERS, forest_case
from benchmarks.harness import Case, Options
from benchmarks.held_out_tables import tables
from benchmarks.libraries import LIGHTGBM, XGBOOST


def cases(options: Options) -> Iterator[Case]:
    for name, group, data in tables(options):
        case = forest_case(name, data, options, [*FOREST_PEERS, LIGHTGBM, XGBOOST])
        yield replace(case, group=group)
