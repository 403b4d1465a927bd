"""Test a criterion against brute force."""

import timeit
from collections.abc import Collection, Iterable, Iterator
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from functools import partial
from io import StringIO
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from graftwood.criteria import faults
from graftwood.criteria.base import Criteria
from graftwood.criteria.checking.properties import PROPERTIES, Subject
from graftwood.criteria.data import TrainingData, gather
from graftwood.criteria.faults import CriterionError
from graftwood.criteria.names import resolve
from graftwood.criteria.probe import Probe

SAMPLE_SIZES = (3, 4, 4, 5, 6, 6, 8, 8, 12, 16, 40)


@dataclass(frozen=True)
class Failure:
    """A check that failed, and a small input that shows it; `message` refers to its rows."""

    check: str
    message: str
    data: TrainingData

    def __str__(self) -> str:
        lines = [f"{self.check}: {self.message}"]
        for name in "X", "y", "sample_weight", "sample_data":
            values = getattr(self.data, name)
            if values is not None and values.size:
                dense = values.toarray() if sparse.issparse(values) else values
                lines.append(f"    {name} = {dense.tolist()}")
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `check_criteria`, which is true if every check passed.

    Attributes
    ----------
    criterion : str
    failures : list of Failure
    scan : {"linear", "quadratic", None}
        How a scan's measured time grows with the rows. O(n log n) counts as linear, and anything
        from O(n²) up as quadratic. None if the criterion does not run.
    """

    criterion: str
    failures: list[Failure]
    scan: Literal["linear", "quadratic"] | None

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        verdict = "passed every check" if self else f"failed {len(self.failures)} of the checks"
        speed = f"; its scan is {self.scan}" if self.scan else ""
        return "\n".join([f"{self.criterion} {verdict}{speed}.", *map(str, self.failures)])


def check_criteria(
    criterion: Criteria | type[Criteria] | str,
    X: Any = None,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    sample_data: ArrayLike | None = None,
    skip: Collection[str] = (),
    raise_on_failure: bool = True,
    random_state: int | None = 0,
) -> Report:
    """Test what the split search assumes of a criterion, and measure how its scan scales.

    Parameters
    ----------
    criterion : Criteria, subclass of Criteria, or str
    X, y, sample_weight, sample_data : array-like, optional
        Data to draw small samples from. Without `y`, data that suits the criterion is generated.
    skip : collection of str, default=()
        Checks that the criterion breaks on purpose, from "evaluation", "row_order", "centring",
        "weights", "proxy", "state" and "bound".
    raise_on_failure : bool, default=True
        Whether a failure raises `CriterionError`, with the report as its message.
    random_state : int or None, default=0

    Returns
    -------
    Report
    """
    criterion, rng = resolve(criterion), np.random.default_rng(random_state)
    if unknown := set(skip) - set(PROPERTIES):
        raise ValueError(f"skip takes a list of names from {list(PROPERTIES)}; got {unknown}")
    if y is not None:
        given = gather(y, X, sample_weight, sample_data, criterion.task)
        tables = [given.take(np.flatnonzero(given.sample_weight))]
    elif X is None and sample_weight is None and sample_data is None:
        tables = list(_generate(criterion.task, rng))
    else:
        raise ValueError("X, sample_weight and sample_data can only be given together with y")

    # Cython prints an exception each time a noexcept method raises it; the report says it once.
    with redirect_stderr(StringIO()):
        data = max(tables, key=partial(_suitability, criterion)) if y is None else tables[0]
        samples = [_sample(data, size, rng, sample_weight is None) for size in SAMPLE_SIZES]
        failures = list(_failures(criterion, samples, skip))
        scan = None
        with suppress(CriterionError):
            scan = _scan_growth(criterion, data, rng)
    report = Report(repr(criterion), failures, scan)
    if failures and raise_on_failure:
        raise CriterionError(repr(report))
    return report


def _generate(task: str | None, rng: np.random.Generator) -> Iterator[TrainingData]:
    """Yield tables of each kind. Numbers lie between 0 and 1, where most formulas hold."""
    X, numbers = np.split(rng.integers(1, 100, (200, 7)) / 100, [4], axis=1)
    targets: list[tuple[ArrayLike, str]]
    targets = [(numbers[:, :1], "regression"), (numbers[:, :2], "regression")]
    targets += [(rng.integers(0, n_classes, 200), "classification") for n_classes in (3, 2)]
    for y, kind in targets:
        if task in (kind, None):
            for extra in None, numbers[:, 2], rng.integers(0, 2, 200):
                yield gather(y, X, None, extra, kind)


def _suitability(criterion: Criteria, data: TrainingData) -> int:
    """0 if the criterion refuses the data, 1 if it fails, 2 if it sees no differences, else 3."""
    if not _accepts(criterion, data):
        return 0
    try:
        values = {_impurity(criterion, data, rows) for rows in np.split(np.arange(len(data.y)), 4)}
    except CriterionError as error:
        return 0 if isinstance(error.__cause__, IndexError) else 1
    return 2 if len(values) == 1 else 3


def _sample(data: TrainingData, size: int, rng: np.random.Generator, weigh: bool) -> TrainingData:
    sample = data.take(rng.choice(len(data.y), size, replace=size > len(data.y)))
    weight = rng.choice([0.5, 1, 1, 2, 3], size) if weigh else sample.sample_weight
    return sample._replace(sample_weight=weight)


def _impurity(criterion: Criteria, data: TrainingData, rows: NDArray[np.intp]) -> float:
    with faults.named(bound := criterion._bound(*data)):
        return Probe(bound, rows).impurity()


def _accepts(criterion: Criteria, data: TrainingData) -> bool:
    try:
        criterion._bound(*data)
    except CriterionError as error:
        return not isinstance(error.__cause__, ValueError)
    return True


def _failures(
    criterion: Criteria, samples: list[TrainingData], skip: Collection[str]
) -> Iterator[Failure]:
    # A criterion may refuse a small sample (all zeros, say), but not every one.
    samples = [sample for sample in samples if _accepts(criterion, sample)] or samples
    unit = 0.0
    with suppress(CriterionError):  # the first check will report it
        unit = abs(_impurity(criterion, samples[-1], np.arange(len(samples[-1].y))))

    def first_failure(check: str, tables: Iterable[TrainingData]) -> Failure | None:
        for data in tables:
            try:
                with faults.named(criterion._bound(*data)):
                    message = next(PROPERTIES[check](Subject(criterion, data, unit)), None)
            except CriterionError as error:
                message = str(error)
            if message:
                return Failure(check, message, data)
        return None

    for check in PROPERTIES:
        if check not in skip and (failure := first_failure(check, samples)):
            while smaller := first_failure(check, _without_one_row(criterion, failure.data)):
                failure = smaller
            yield failure
            if check == "evaluation":  # the others would only repeat it
                return


def _without_one_row(criterion: Criteria, data: TrainingData) -> Iterator[TrainingData]:
    rows = np.arange(len(data.y))
    tables = (data.take(np.delete(rows, row)) for row in rows if len(rows) > 2)
    return filter(partial(_accepts, criterion), tables)


def _scan_seconds(criterion: Criteria, data: TrainingData) -> float:
    rows = np.arange(len(data.y))
    with faults.named(bound := criterion._bound(*data)):
        scan = partial(Probe(bound, rows).scan, rows, rows[1:])
        return min(timeit.repeat(scan, number=1, repeat=7))


def _scan_growth(
    criterion: Criteria, data: TrainingData, rng: np.random.Generator
) -> Literal["linear", "quadratic"]:
    """Double the rows until a scan is long enough to time, and compare with an eighth as many."""
    seconds: list[float] = []
    for power in range(5, 15):
        seconds.append(_scan_seconds(criterion, _sample(data, 2**power, rng, False)))
        if len(seconds) >= 4 and seconds[-1] > 0.003:
            break
    return "quadratic" if seconds[-1] > 8**1.5 * seconds[-4] else "linear"
