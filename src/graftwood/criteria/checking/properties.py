"""What the split search assumes of a criterion.

Each function tests one assumption on a few rows, by brute force, and yields what breaks it.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria.checking.search import search
from graftwood.criteria.checking.subject import (
    TOLERANCE,
    Rows,
    Subject,
    differences,
    measure,
    scale,
)
from graftwood.criteria.data import TrainingData
from graftwood.criteria.probe import Probe


def evaluation(subject: Subject) -> Iterator[str]:
    """No method raises or returns NaN."""
    for part in subject.parts():
        measure(subject.probe(), part)
        if subject.survey.kind != "split score":
            subject.probe(part).impurity()
        if subject.probe().traits["has_level_key"]:
            subject.probe().level_key(part)
    subject.probe().scan(subject.rows, subject.cuts)
    yield from ()


def row_order(subject: Subject) -> Iterator[str]:
    """A result depends on which rows a node holds, not on where they stand."""
    if subject.survey.is_random:  # each row may have a draw of its own
        return
    parts, last = subject.parts(), subject.rows[-1]
    upside_down = subject.data.take(subject.rows[::-1])
    before = [measure(subject.probe(), part) for part in parts]
    after = [measure(subject.probe(data=upside_down), last - part[::-1]) for part in parts]
    for i in differences(before, after, subject.unit):
        yield (
            f"rows {parts[i].tolist()} have {subject.quantity} {before[i]:.9g}, but {after[i]:.9g} "
            "when the table and the node are both reversed. Is the data indexed by node.rows[i]?"
        )


def centring(subject: Subject) -> Iterator[str]:
    """If start_node changes impurities, it is relabelling, under which some split must gain."""
    if subject.survey.kind != "relabelling" or subject.survey.ever_gains:
        return
    parts = subject.parts()
    inside = [subject.probe().impurity(part) for part in parts]
    alone = [subject.probe(part).impurity() for part in parts]
    for i in differences(inside, alone, subject.unit):
        yield (
            f"no split ever gains. Rows {parts[i].tolist()} have impurity {alone[i]:.9g} as a "
            f"node, but {inside[i]:.9g} as one side of a split of all the rows. A side is not "
            "centred on its own mean: does impurity allow for that?"
        )


def gain(subject: Subject) -> Iterator[str]:
    """Gains mean something, since importances, pruning and stopping rest on them."""
    scores, survey = subject.probe().scan(subject.rows, subject.cuts), subject.survey
    if survey.kind == "split score" and not survey.ever_gains:
        yield (
            f"the split score is never positive (here it is at most {scores.max():.9g}), so trees "
            "would not grow. It must be the split's gain: above 0 if the split is worth making. If "
            "it needs more signal or more rows, give check_criteria your own X and y."
        )
    elif survey.ignores_impurity:
        yield (
            f"impurity is always {subject.probe().impurity():.9g}, so every split seems to gain "
            "nothing. Delete `impurity`: proxy_improvement is then a split score, and is recorded "
            "as the gain."
        )


def weights(subject: Subject) -> Iterator[str]:
    """A row of weight k counts as k rows, unless the criterion counts rows or draws for them."""
    if subject.survey.is_random or subject.probe().n_counts:
        return
    data, parts = subject.data, subject.parts()
    counts = np.clip(np.rint(data.sample_weight), 1, 4).astype(np.intp)
    origin = np.repeat(subject.rows, counts)
    weighted = data._replace(sample_weight=counts.astype(np.float64))
    repeated = data.take(origin)._replace(sample_weight=np.ones(len(origin)))

    def value(part: Rows, table: TrainingData) -> float:
        if subject.survey.kind == "split score":
            return measure(subject.probe(data=table), part)
        return subject.probe(part, table).impurity()

    first = [value(part, weighted) for part in parts]
    second = [value(np.flatnonzero(np.isin(origin, part)), repeated) for part in parts]
    for i in differences(first, second, subject.unit):
        yield (
            f"rows {parts[i].tolist()} have {subject.quantity} {first[i]:.9g} with weights "
            f"{counts[parts[i]].tolist()}, but {second[i]:.9g} when repeated that many times"
        )


def proxy(subject: Subject) -> Iterator[str]:
    """proxy_improvement ranks a node's splits as impurity does. It may forbid some, with −inf."""
    if subject.survey.kind == "split score":
        return
    splits = [
        (order[:cut].tolist(), value, subject.cost(order[:cut]) + subject.cost(order[cut:]))
        for order in subject.orders
        for cut, value in zip(subject.cuts, subject.probe().scan(order, subject.cuts), strict=True)
        if value > -np.inf
    ]
    splits.sort(key=lambda split: split[2])
    slack = TOLERANCE * scale([subject.unit_cost, *(split[2] for split in splits)])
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
    whole = measure(subject.probe(), order[1:])

    def compare(found: NDArray[Any], used: slice, when: str) -> Iterator[str]:
        for i in differences(expected[used], found, subject.unit_cost):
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
    if differences([whole], [after := measure(probe, order[1:])], subject.unit):
        yield (
            f"rows {order[1:].tolist()} have {subject.quantity} {whole:.9g}, but {after:.9g} after "
            "a scan"
        )

    Probe(veteran, subject.rows[1:]).scan(subject.rows[:-1], cuts[:-1])
    again = Probe(veteran, subject.rows).scan(order, cuts)
    yield from compare(again, slice(None), "after an earlier node")


def bound(subject: Subject) -> Iterator[str]:
    """If it declares pruning, weight × impurity never falls as rows are added; rows go unread."""
    if not subject.probe().traits["has_bound"]:
        return
    for order in subject.orders:
        costs = [0.0] + [subject.cost(order[: i + 1]) for i in subject.rows]
        for i in np.flatnonzero(np.diff(costs) < -TOLERANCE * scale([subject.unit_cost, *costs])):
            yield (
                f"pruning is declared, but weight × impurity falls from {costs[i]:.9g} to "
                f"{costs[i + 1]:.9g} when row {order[i]} joins rows {order[:i].tolist()}"
            )
    if _reads_rows(subject):
        yield "pruning is declared, but impurity or proxy_improvement reads the summary's rows"


def reads_rows(subject: Subject) -> Iterator[str]:
    """If it declares `reads_rows = False`, sums alone decide."""
    traits = subject.probe().traits
    if not (traits["reads_rows"] or traits["has_bound"]) and _reads_rows(subject):
        yield "reads_rows is False, but impurity or proxy_improvement reads the summary's rows"


def _reads_rows(subject: Subject) -> bool:
    rows, cuts = subject.rows, subject.cuts

    def answers(decoy: Rows | None) -> list[float]:
        probe = subject.probe()
        whole = [] if subject.survey.kind == "split score" else [probe.impurity(rows, decoy)]
        return [*whole, *probe.scan(rows, cuts, decoy)]

    return bool(differences(answers(None), answers(np.zeros_like(rows)), subject.unit))


PROPERTIES: dict[str, Callable[[Subject], Iterator[str]]] = {
    test.__name__: test
    for test in (
        *(evaluation, row_order, centring, gain, weights),
        *(proxy, state, bound, reads_rows, search),
    )
}
