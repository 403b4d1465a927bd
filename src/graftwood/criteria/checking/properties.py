"""What the split search assumes of a criterion.

Each function tests one assumption on a few rows, by brute force, and yields what breaks it.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria.base import Criteria
from graftwood.criteria.data import TrainingData
from graftwood.criteria.probe import Probe

Rows = NDArray[np.intp]
TOLERANCE = 1e-7  # relative to the largest value compared


class Subject:
    """A criterion on a small table. Every answer can come from a copy that has no history.

    `unit` is a typical impurity, which tells rounding from a fault when all values are near zero.
    """

    def __init__(self, criterion: Criteria, data: TrainingData, unit: float) -> None:
        self.criterion, self.data, self.unit = criterion, data, unit
        self.unit_cost = unit * data.sample_weight.sum()
        self.rows = np.arange(len(data.y))
        self.cuts = self.rows[1:]
        self.orders = [self.rows, np.random.default_rng(0).permutation(self.rows)[::-1]]

    def probe(self, rows: Rows | None = None, data: TrainingData | None = None) -> Probe:
        data = data or self.data
        return Probe(self.criterion._bound(*data), np.arange(len(data.y)) if rows is None else rows)

    def cost(self, part: Rows) -> float:
        return self.data.sample_weight[part].sum() * self.probe().impurity(part)

    def parts(self) -> list[Rows]:
        """Return both sides of every cut, and the whole."""
        return [part for cut in self.cuts for part in np.split(self.orders[1], [cut])] + [self.rows]


def evaluation(subject: Subject) -> Iterator[str]:
    """No method raises or returns NaN."""
    for part in subject.parts():
        subject.probe(part).impurity()
        subject.probe().impurity(part)
    subject.probe().scan(subject.rows, subject.cuts)
    yield from ()


def row_order(subject: Subject) -> Iterator[str]:
    """Impurity depends on which rows a node holds, not on where they stand."""
    parts, last = subject.parts(), subject.rows[-1]
    upside_down = subject.data.take(subject.rows[::-1])
    before = [subject.probe().impurity(part) for part in parts]
    after = [subject.probe(data=upside_down).impurity(last - part[::-1]) for part in parts]
    for i in _differences(before, after, subject.unit):
        yield (
            f"rows {parts[i].tolist()} have impurity {before[i]:.9g}, but {after[i]:.9g} when the "
            "table and the node are both reversed. Is the data indexed by node.rows[i]?"
        )


def centring(subject: Subject) -> Iterator[str]:
    """What start_node does leaves impurities as they are."""
    parts = subject.parts()
    inside = [subject.probe().impurity(part) for part in parts]
    alone = [subject.probe(part).impurity() for part in parts]
    for i in _differences(inside, alone, subject.unit):
        yield (
            f"rows {parts[i].tolist()} have impurity {alone[i]:.9g} as a node, but "
            f"{inside[i]:.9g} as one side of a split of all the rows"
        )


def weights(subject: Subject) -> Iterator[str]:
    """A row of weight k counts as k rows."""
    data, parts = subject.data, subject.parts()
    counts = np.clip(np.rint(data.sample_weight), 1, 4).astype(np.intp)
    origin = np.repeat(subject.rows, counts)
    weighted = data._replace(sample_weight=counts.astype(np.float64))
    repeated = data.take(origin)._replace(sample_weight=np.ones(len(origin)))
    first = [subject.probe(part, weighted).impurity() for part in parts]
    second = [
        subject.probe(np.flatnonzero(np.isin(origin, part)), repeated).impurity() for part in parts
    ]
    for i in _differences(first, second, subject.unit):
        yield (
            f"rows {parts[i].tolist()} have impurity {first[i]:.9g} with weights "
            f"{counts[parts[i]].tolist()}, but {second[i]:.9g} when repeated that many times"
        )


def proxy(subject: Subject) -> Iterator[str]:
    """proxy_improvement ranks a node's splits as impurity does. It may forbid some, with −inf."""
    splits = [
        (order[:cut].tolist(), value, subject.cost(order[:cut]) + subject.cost(order[cut:]))
        for order in subject.orders
        for cut, value in zip(subject.cuts, subject.probe().scan(order, subject.cuts), strict=True)
        if value > -np.inf
    ]
    splits.sort(key=lambda split: split[2])
    slack = TOLERANCE * _scale([subject.unit_cost, *(split[2] for split in splits)])
    for better, worse in combinations(splits, 2):
        if better[2] < worse[2] - slack and better[1] <= worse[1]:
            yield (
                f"sending rows {better[0]} left gives Σ weight × impurity = {better[2]:.9g}, which "
                f"beats {worse[2]:.9g} for rows {worse[0]}; but proxy_improvement, where larger is "
                f"better, gives them {better[1]:.9g} and {worse[1]:.9g}"
            )


def state(subject: Subject) -> Iterator[str]:
    """Earlier nodes, earlier scans and skipped cuts change no answer."""
    order, cuts = subject.orders[1], subject.cuts
    expected = subject.probe().scan(order, cuts)
    whole = subject.probe().impurity()

    def compare(found: NDArray[Any], used: slice, when: str) -> Iterator[str]:
        for i in _differences(expected[used], found, subject.unit_cost):
            yield (
                f"in a scan of rows {order.tolist()}, proxy_improvement with {cuts[used][i]} on "
                f"the left is {expected[used][i]:.9g}, but {found[i]:.9g} {when}"
            )

    some = slice(1, None, 2)
    yield from compare(subject.probe().scan(order, cuts[some]), some, "if cuts are skipped")

    veteran = subject.criterion._bound(*subject.data)
    probe = Probe(veteran, subject.rows)
    probe.scan(subject.rows, cuts)
    yield from compare(probe.scan(order, cuts), slice(None), "after an earlier scan")
    if _differences([whole], [after := probe.impurity()], subject.unit):
        yield f"the rows have impurity {whole:.9g}, but {after:.9g} after a scan"

    Probe(veteran, subject.rows[1:]).scan(subject.rows[:-1], cuts[:-1])
    again = Probe(veteran, subject.rows).scan(order, cuts)
    yield from compare(again, slice(None), "after an earlier node")


def bound(subject: Subject) -> Iterator[str]:
    """If it declares pruning, weight × impurity never falls as rows are added; rows go unread."""
    if not subject.probe().traits["has_bound"]:
        return
    for order in subject.orders:
        costs = [0.0] + [subject.cost(order[: i + 1]) for i in subject.rows]
        for i in np.flatnonzero(np.diff(costs) < -TOLERANCE * _scale([subject.unit_cost, *costs])):
            yield (
                f"pruning is declared, but weight × impurity falls from {costs[i]:.9g} to "
                f"{costs[i + 1]:.9g} when row {order[i]} joins rows {order[:i].tolist()}"
            )
    rows, cuts, decoy = subject.rows, subject.cuts, np.zeros_like(subject.rows)
    honest = [subject.probe().impurity(), *subject.probe().scan(rows, cuts)]
    misled = [subject.probe().impurity(rows, decoy), *subject.probe().scan(rows, cuts, decoy)]
    if _differences(honest, misled, subject.unit):
        yield "pruning is declared, but impurity or proxy_improvement reads the summary's rows"


PROPERTIES: dict[str, Callable[[Subject], Iterator[str]]] = {
    test.__name__: test for test in (evaluation, row_order, centring, weights, proxy, state, bound)
}


def _scale(values: Any) -> float:
    sizes = np.abs(values)
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


def _differences(first: Any, second: Any, unit: float) -> list[int]:
    slack = TOLERANCE * max(unit, _scale(first), _scale(second))
    return np.flatnonzero(~np.isclose(first, second, rtol=0, atol=slack)).tolist()
