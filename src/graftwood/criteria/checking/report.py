"""Run the checks, shrink the input of each failure, and report."""

import timeit
from collections.abc import Collection, Iterable, Iterator
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from functools import partial
from io import StringIO
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from graftwood.criteria import faults
from graftwood.criteria.base import Criteria
from graftwood.criteria.checking import tables
from graftwood.criteria.checking.properties import PROPERTIES
from graftwood.criteria.checking.subject import Kind, Subject, Survey, take_survey
from graftwood.criteria.data import TrainingData, gather
from graftwood.criteria.faults import CriterionError
from graftwood.criteria.names import resolve
from graftwood.criteria.probe import Probe

SAMPLE_SIZES = (3, 4, 4, 5, 6, 6, 8, 8, 12, 16, 40)
MAX_SURVEY_ROWS = 400
SEARCH_RELIES_ON = {"row_order", "state", "bound", "reads_rows"}
KINDS = {"impurity": "an impurity", "split score": "a split score", "relabelling": "relabelling"}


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
        Each has the name of a `check`, a `message`, and the `data` that shows it.
    scan : {"linear", "quadratic", None}
        How a scan's measured time grows with the rows. O(n log n) counts as linear, and anything
        from O(n²) up as quadratic. None if the criterion does not run.
    kind : {"impurity", "split score", "relabelling", None}
        A split score has `proxy_improvement` and no `impurity`. Under relabelling, the impurity of
        some rows depends on the node that they are in. None if the criterion does not run.
    """

    criterion: str
    failures: list[Failure]
    scan: Literal["linear", "quadratic"] | None
    kind: Kind | None

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        verdict = "passed every check" if self else f"failed {len(self.failures)} of the checks"
        speed = f"; its scan is {self.scan}" if self.scan else ""
        kind = f" as {KINDS[self.kind]}" if self.kind else ""
        return "\n".join([f"{self.criterion} {verdict}{kind}{speed}.", *map(str, self.failures)])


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

    A wrong criterion seldom crashes: it grows wrong trees. This compares its shortcuts, and the
    splits that the search finds with them, with brute force on small samples.

    Parameters
    ----------
    criterion : Criteria, subclass of Criteria, or str
        As an estimator's `criterion` takes it.
    X : array-like of shape (n_rows, n_features), optional
        Numbers, for a criterion that reads the features.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
        The response to draw samples from. Without it, data that suits the criterion is generated.
    sample_weight : array-like of shape (n_rows,), optional
        Without it, the samples get random weights.
    sample_data : array-like of shape (n_rows,) or (n_rows, n_columns), optional
        The extra data that the criterion would get from `fit`.
    skip : collection of str, default=()
        Checks that the criterion breaks on purpose, from "evaluation", "row_order", "centring",
        "gain", "weights", "proxy", "state", "bound", "reads_rows" and "search".
    raise_on_failure : bool, default=True
        Whether a failure raises an error. Otherwise it is in the report.
    random_state : int or None, default=0
        Seeds the samples.

    Returns
    -------
    Report
        True if every check passed. It has the `failures`, the `kind` of criterion that was found,
        and whether the time of a `scan` is "linear" or "quadratic" in the rows.

    Raises
    ------
    CriterionError
        If a check fails. The message shows the smallest input that was found to fail it.

    Examples
    --------
    >>> from graftwood.criteria import NumpyCriteria, check_criteria
    >>> def statistics(X, y, sample_data):
    ...     return y
    >>> def distance(left, left_weight, right, right_weight):
    ...     return abs(left[:, 0] / left_weight - right[:, 0] / right_weight)
    >>> check_criteria(NumpyCriteria(statistics, proxy_improvement=distance)).kind
    'split score'

    With the wrong sign, no split would ever be made:

    >>> wrong = NumpyCriteria(statistics, proxy_improvement=lambda *sides: -distance(*sides))
    >>> [failure.check for failure in check_criteria(wrong, raise_on_failure=False).failures]
    ['gain']
    """
    criterion, rng = resolve(criterion), np.random.default_rng(random_state)
    if unknown := set(skip) - set(PROPERTIES):
        raise ValueError(f"skip takes a list of names from {list(PROPERTIES)}; got {unknown}")
    if SEARCH_RELIES_ON & set(skip):
        skip = {*skip, "search"}
    if y is not None:
        given = gather(y, X, sample_weight, sample_data, criterion.task)
        options = [given.take(np.flatnonzero(given.sample_weight))]
    elif X is None and sample_weight is None and sample_data is None:
        options = list(tables.generate(criterion.task, rng))
    else:
        raise ValueError("X, sample_weight and sample_data can only be given together with y")

    # Cython prints an exception each time a noexcept method raises it; the report says it once.
    with redirect_stderr(StringIO()):
        data = max(options, key=partial(tables.suitability, criterion)) if y is None else options[0]
        samples = [tables.draw(data, size, rng, sample_weight is None) for size in SAMPLE_SIZES]
        large = tables.draw(data, max(2, min(len(data.y), MAX_SURVEY_ROWS)), rng, False)
        survey, scan = _survey(criterion, large), None
        failures = list(_failures(criterion, survey, samples, skip))
        with suppress(CriterionError):
            scan = _scan_growth(criterion, data, rng)
    report = Report(repr(criterion), failures, scan, survey.kind if scan else None)
    if failures and raise_on_failure:
        raise CriterionError(repr(report))
    return report


def _survey(criterion: Criteria, data: TrainingData) -> Survey:
    """If the criterion fails here, the checks will find a smaller input on which it does."""
    survey = Survey("impurity")
    with suppress(CriterionError), faults.named(bound := criterion._bound(*data)):
        if Probe(bound, np.arange(len(data.y))).traits["is_split_score"]:
            survey = Survey("split score")
        survey = take_survey(criterion, data)
    return survey


def _failures(
    criterion: Criteria, survey: Survey, samples: list[TrainingData], skip: Collection[str]
) -> Iterator[Failure]:
    # A criterion may refuse a small sample (all zeros, say), but not every one.
    samples = [sample for sample in samples if tables.accepts(criterion, sample)] or samples

    def first_failure(check: str, inputs: Iterable[TrainingData]) -> Failure | None:
        for data in inputs:
            try:
                with faults.named(criterion._bound(*data)):
                    message = next(PROPERTIES[check](Subject(criterion, data, survey)), None)
            except CriterionError as error:
                message = str(error)
            if message:
                return Failure(check, message, data)
        return None

    for check in PROPERTIES:
        if check not in skip and (failure := first_failure(check, samples)):
            while smaller := first_failure(check, tables.without_one_row(criterion, failure.data)):
                failure = smaller
            yield failure
            if check == "evaluation":  # the others would only repeat it
                return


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
        seconds.append(_scan_seconds(criterion, tables.draw(data, 2**power, rng, False)))
        if len(seconds) >= 4 and seconds[-1] > 0.003:
            break
    return "quadratic" if seconds[-1] > 8**1.5 * seconds[-4] else "linear"
