"""The tables that a criterion is tested on."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graftwood.criteria import faults
from graftwood.criteria.base import Criteria
from graftwood.criteria.checking.subject import measure
from graftwood.criteria.data import TrainingData, gather
from graftwood.criteria.faults import CriterionError
from graftwood.criteria.probe import Probe


def generate(task: str | None, rng: np.random.Generator) -> Iterator[TrainingData]:
    """Yield tables of each kind. Numbers lie between 0 and 1, where most formulas hold."""
    X, numbers = np.split(rng.integers(1, 100, (200, 7)) / 100, [4], axis=1)
    targets: list[tuple[ArrayLike, str]]
    targets = [(numbers[:, :1], "regression"), (numbers[:, :2], "regression")]
    targets += [(rng.integers(0, n_classes, 200), "classification") for n_classes in (3, 2)]
    for y, kind in targets:
        if task in (kind, None):
            for extra in None, numbers[:, 2], rng.integers(0, 2, 200):
                yield gather(y, X, None, extra, kind)


def suitability(criterion: Criteria, data: TrainingData) -> int:
    """0 if the criterion refuses the data, 1 if it fails, 2 if it sees no differences, else 3."""
    if not accepts(criterion, data):
        return 0
    try:
        values = {_value(criterion, data, rows) for rows in np.split(np.arange(len(data.y)), 4)}
    except CriterionError as error:
        return 0 if isinstance(error.__cause__, IndexError) else 1
    return 2 if len(values) == 1 else 3


def draw(data: TrainingData, size: int, rng: np.random.Generator, weigh: bool) -> TrainingData:
    sample = data.take(rng.choice(len(data.y), size, replace=size > len(data.y)))
    weight = rng.choice([0.5, 1, 1, 2, 3], size) if weigh else sample.sample_weight
    return sample._replace(sample_weight=weight)


def _value(criterion: Criteria, data: TrainingData, rows: NDArray[np.intp]) -> float:
    with faults.named(bound := criterion._bound(*data)):
        return measure(Probe(bound, rows), np.arange(len(rows) // 2))


def accepts(criterion: Criteria, data: TrainingData) -> bool:
    try:
        criterion._bound(*data)
    except CriterionError as error:
        return not isinstance(error.__cause__, ValueError)
    return True


def without_one_row(criterion: Criteria, data: TrainingData) -> Iterator[TrainingData]:
    rows = np.arange(len(data.y))
    tables = (data.take(np.delete(rows, row)) for row in rows if len(rows) > 2)
    return filter(partial(accepts, criterion), tables)
