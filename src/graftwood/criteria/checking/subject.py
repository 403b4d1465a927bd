"""A criterion under test: what kind it is, and its answers on a small table."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria.base import Criteria
from graftwood.criteria.data import TrainingData
from graftwood.criteria.probe import Probe

Rows = NDArray[np.intp]
Kind = Literal["impurity", "split score", "relabelling"]

TOLERANCE = 1e-7  # relative to the largest value compared
N_SURVEY_CUTS = 12
MAX_SURVEY_STATISTICS = 8
SEEDS = np.random.SeedSequence(0).generate_state(12, np.uint64).tolist()


class Survey(NamedTuple):
    """What a few rows cannot show.

    `unit` is a typical impurity, which tells rounding from a fault when all values are near zero.
    """

    kind: Kind
    unit: float = 0.0
    ever_gains: bool = True
    ignores_impurity: bool = False  # it is constant, beside a proxy that is not
    is_random: bool = False


class Subject:
    """A criterion on a small table. Every answer can come from a copy that has no history."""

    def __init__(self, criterion: Criteria, data: TrainingData, survey: Survey) -> None:
        self.criterion, self.data, self.survey, self.unit = criterion, data, survey, survey.unit
        self.unit_cost = self.unit * data.sample_weight.sum()
        self.quantity = "a split score of" if survey.kind == "split score" else "impurity"
        self.rows = np.arange(len(data.y))
        self.cuts = self.rows[1:]
        self.orders = [self.rows, np.random.default_rng(0).permutation(self.rows)[::-1]]

    def probe(self, rows: Rows | None = None, data: TrainingData | None = None) -> Probe:
        data = data or self.data
        return Probe(self.criterion._bound(*data), np.arange(len(data.y)) if rows is None else rows)

    def cost(self, part: Rows) -> float:
        return self.data.sample_weight[part].sum() * self.probe().impurity(part)

    def parts(self) -> list[Rows]:
        """Return both sides of every cut, and the whole if it has an impurity."""
        sides = [part for cut in self.cuts for part in np.split(self.orders[1], [cut])]
        return sides if self.survey.kind == "split score" else [*sides, self.rows]


def score(probe: Probe, left: Rows) -> float:
    """What the search would rank a split by."""
    right = np.delete(np.arange(len(probe.table)), left)
    return probe.scan(np.concatenate([left, right]), np.array([len(left)]))[0]


def gain_of(probe: Probe, left: Rows) -> float:
    if probe.traits["is_split_score"]:
        return score(probe, left)
    weight = probe.table[:, 0]
    rows = np.arange(len(weight))
    whole, *sides = (
        weight[p].sum() * probe.impurity(p) for p in (rows, left, np.delete(rows, left))
    )
    return whole - sum(sides)


def measure(probe: Probe, part: Rows) -> float:
    """The impurity of a part of the node, or the split score for sending it left."""
    return score(probe, part) if probe.traits["is_split_score"] else probe.impurity(part)


def take_survey(criterion: Criteria, data: TrainingData) -> Survey:
    """Try the splits that are likeliest to gain: by y, by the extra data and by each statistic."""
    rows = np.arange(len(data.y))
    probe = Probe(criterion._bound(*data), rows)
    table = probe.table
    keys = [rows, *data.y.T[:2], *(table[:, 1:] / table[:, :1]).T[:MAX_SURVEY_STATISTICS]]
    keys += [] if data.sample_data is None else [data.sample_data[:, 0]]
    cuts = np.unique(np.linspace(0, len(rows), N_SURVEY_CUTS + 1).astype(int).clip(1, rows[-1]))
    lefts = [np.argsort(sign * key)[:cut] for key in keys for sign in (1, -1) for cut in cuts]
    few = lefts[len(cuts) // 2 :: len(cuts)]

    values = [measure(probe, left) for left in few]
    is_split_score = probe.traits["is_split_score"]
    unit = scale(values) / table[:, 0].sum() if is_split_score else abs(probe.impurity())
    reseeded = (Probe(criterion._bound(*data), rows, seed) for seed in SEEDS)
    first = [values[0], score(probe, few[0])]
    is_random = any(
        differences(first, [measure(each, few[0]), score(each, few[0])], 0) for each in reseeded
    )
    if is_split_score:
        ever_gains = any(score(probe, left) > 0 for left in lefts)
        return Survey("split score", unit, ever_gains, is_random=is_random)

    alone = [Probe(criterion._bound(*data), left).impurity() for left in few]
    if probe.traits["depends_on_node"] and differences(values, alone, unit):
        slack = TOLERANCE * unit * table[:, 0].sum()
        ever_gains = any(gain_of(probe, left) > slack for left in lefts)
        return Survey("relabelling", unit, ever_gains, is_random=is_random)
    ignores_impurity = False
    if len({probe.impurity(), *values}) == 1 and probe.traits["has_proxy"]:
        scores = np.array([score(probe, left) for left in lefts])
        scores = scores[scores > -np.inf]
        is_constant = {probe.impurity(left) for left in lefts} == {values[0]}
        ignores_impurity = is_constant and bool(differences(scores, scores[:1], 1))
    return Survey("impurity", unit, True, ignores_impurity, is_random)


def scale(values: Any) -> float:
    sizes = np.abs(values)
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


def differences(first: Any, second: Any, unit: float) -> list[int]:
    slack = TOLERANCE * max(unit, scale(first), scale(second))
    return np.flatnonzero(~np.isclose(first, second, rtol=0, atol=slack)).tolist()
