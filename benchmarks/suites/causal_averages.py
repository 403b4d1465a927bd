"""How often the 95% interval of `average_effect` covers the truth, over repeated studies.

The score is that share; with 300 studies, chance moves it by about 0.013. The forests are small,
since the average hardly depends on their size. In a grouped study each drawn row becomes a group
of four, which share its treatment and its noise, and have further noise of their own.
"""

import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.causal_designs import draw
from benchmarks.harness import SUBJECT, Case, Job, Options
from graftwood import CausalForest

N_ROWS, N_STUDIES, N_TREES, N_POPULATION_ROWS = 1000, 300, 60, 500_000
STUDIES = [
    ("WA confounding", 1),
    ("NW A", 1),
    ("NW C, held out", 1),
    ("WA confounding", 4),
    ("ATW both", 4),
]


def cases(options: Options) -> Iterator[Case]:
    n_rows, n_studies = options.rows(N_ROWS), 2 if options.quick else N_STUDIES
    for name, group_size in STUDIES:
        yield Case(
            name + ", in groups" * (group_size > 1),
            {SUBJECT: partial(job, name, group_size, n_rows, n_studies)},
            {"rows": n_rows, "studies": n_studies},
        )


def job(name: str, group_size: int, n_rows: int, n_studies: int) -> Job:
    warnings.filterwarnings("ignore", "Poor overlap")
    truth = draw(name, N_POPULATION_ROWS, n_studies).effect.mean()
    groups, n_covered, start = np.arange(n_rows) // group_size, 0, time.process_time()
    for seed in range(n_studies):
        X, y, treatment, *_ = (each[groups] for each in draw(name, groups[-1] + 1, seed))
        y += np.random.default_rng([seed, 1]).normal(size=n_rows) * (group_size > 1)
        forest = CausalForest(N_TREES, random_state=0).fit(X, y, treatment=treatment, groups=groups)
        result = forest.average_effect()
        n_covered += abs(result.estimate - truth) < 1.96 * result.std_error
    seconds = (time.process_time() - start) / n_studies
    return Job(lambda: n_covered / n_studies, float, seconds=seconds)
