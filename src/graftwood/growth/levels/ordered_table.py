"""One tree's own table, with ranks in place of levels, and the way back from it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import Criteria, TrainingData
from graftwood.criteria.probe import Probe
from graftwood.growth.data.ranked_matrix import RankedMatrix
from graftwood.growth.levels.blending import orders_for
from graftwood.growth.levels.effects import N_FOLDS, Codes, level_effects
from graftwood.growth.levels.interactions import MIN_ROWS_PER_LEVEL, Interactions
from graftwood.growth.levels.responses import Floats, responses, whiten
from graftwood.growth.levels.sums import deal_folds, nearest
from graftwood.growth.settings import Settings
from graftwood.tree import RULE, Tree
from graftwood.tree.ranks import rank_rules

# Past this, the search for the best subset in each node loses to the orders on held-out rows.
MAX_EXACT_LEVELS = 15
# Scores are whole multiples of this many standard deviations, so that rounding breaks no tie.
RESOLUTION = 2.0**-20
LIGHT_SHARE = 0.05  # a row with this share of the mean weight counts for half


@dataclass
class OrderedTable:
    """A feature's first order is in its own column. Further orders follow the last feature."""

    table: RankedMatrix
    features: NDArray[np.intp]  # that each column stands for
    ranks: dict[int, NDArray[np.uint16]]  # of the levels in each ordered column; see `rank_rules`

    def settings(self, settings: Settings, n_features: int) -> Settings:
        n_columns = len(self.features)
        n_drawn = round(settings.max_features * np.sqrt(n_columns / n_features))
        per_feature: dict[str, Any] = {
            name: np.ascontiguousarray(values[..., self.features])
            for name in ("monotonic_cst", "interaction_cst", "feature_weights")
            if (values := getattr(settings, name)) is not None
        }
        return replace(
            settings,
            max_features=n_columns if settings.max_features == n_features else n_drawn,
            **per_feature,
        )

    def restore(self, tree: Tree, n_features: int) -> Tree:
        """Make a tree that was grown on this table ask about the levels themselves."""
        table_of_column = np.full(len(self.features), -1)
        table_of_column[list(self.ranks)] = range(len(self.ranks))
        rules = tree.rules.view(np.uint8).copy().view(RULE)  # many times faster than by field
        # An infinite threshold asks only whether the value is missing.
        tables = np.where(np.isinf(rules["threshold"]), -1, table_of_column[rules["feature"]])
        rules["feature"] = self.features[rules["feature"]]
        levels = rank_rules(rules, tree.levels, list(self.ranks.values()), tables)
        return replace(tree, n_features=n_features, rules=rules, levels=levels)


def order_levels(
    table: RankedMatrix,
    data: TrainingData,
    row_weights: NDArray[np.float64] | None,
    groups: NDArray[np.int32] | None,
    seed: int,
    criterion: Criteria | None,
) -> OrderedTable | None:
    """Use only the rows that have weight. None if they have few levels in every column.

    `criterion` is bound to the data, or None if it compares only the means or the classes of y.
    """
    rows = np.flatnonzero(data.sample_weight != 0)
    columns = _many_level_columns(table, rows)
    if not columns:
        return None
    rng = np.random.default_rng(seed)
    fold_seed = int(rng.integers(2**63))
    weights = np.ones(len(rows)) if row_weights is None else _evened(row_weights[rows])
    groups = None if groups is None else groups[rows]
    probe = None if criterion is None else Probe(criterion, rows)
    statistics = None if probe is None else probe.table.T[1:] / probe.table.T[0]
    Z = whiten(responses(data, rows, statistics, rng), weights)

    sizes = {column.feature: int(column.is_present.sum()) for column in columns}
    well_seen = {j: n for j, n in sizes.items() if len(rows) >= MIN_ROWS_PER_LEVEL * n}
    others = np.delete(np.arange(table.n_features), list(sizes))
    interactions = None
    if well_seen and len(others) and len(Z):
        interactions = Interactions(table, rows, weights, Z, others, max(well_seen.values()), rng)

    features, ranks, row_ranks = list(range(table.n_features)), {}, {}
    for column in columns:
        levels, n_codes = column.codes, len(column.levels) + 1
        folds = deal_folds(levels, groups, N_FOLDS, fold_seed)
        cells = folds * np.uint32(n_codes) + levels
        effects_on = partial(level_effects, levels, cells, n_codes, weights)
        effects = effects_on(Z)
        orders = [e.order for e in effects] if probe is None else orders_for(probe, effects, cells)
        if interactions and column.feature in well_seen:
            orders += [e.order for P in interactions.find(levels, n_codes) for e in effects_on(P)]
        places = [column.feature, *range(len(features), len(features) + len(orders) - 1)]
        features += [column.feature] * (len(places) - 1)
        for place, order in zip(places, orders or [np.zeros((N_FOLDS + 1, n_codes))], strict=True):
            row_ranks[place], ranks[place] = column.ranks(order, cells)
    return OrderedTable(table.with_ranks(features, rows, row_ranks), np.array(features), ranks)


class _Column(NamedTuple):
    feature: int
    levels: NDArray[np.intp]  # that the codes stand for; the next code is for missing values
    codes: Codes  # of the tree's rows
    is_present: NDArray[np.bool_]  # among them, for each level

    def ranks(self, order: Floats, cells: Codes) -> tuple[Codes, NDArray[np.uint16]]:
        """For each row, and for the levels as `rank_rules` takes them.

        A mean has the rank of the nearest level, so that every split parts some levels.
        """
        means = np.rint(order / RESOLUTION)
        present = means[-1, :-1][self.is_present]
        distinct = np.unique(present)
        if len(cells) < means.size:
            of_rows = nearest(distinct, means.take(cells))
        else:
            of_rows = nearest(distinct, means.ravel()).take(cells)
        of_rows[self.codes == len(self.levels)] = len(self.levels)
        of_levels = np.full(self.levels.max() + 2, nearest(distinct, np.zeros(1))[0], np.uint16)
        of_levels[self.levels[self.is_present]] = nearest(distinct, present)
        return of_rows, of_levels


def _evened(weights: Floats) -> Floats:
    """A heavy row, or one drawn twice, says no more about its level. Only light ones say less."""
    weights = weights / weights.max()
    weights /= weights + LIGHT_SHARE * weights.mean()
    return weights / weights.mean()


def _many_level_columns(table: RankedMatrix, rows: NDArray[np.intp]) -> list[_Column]:
    columns = []
    for feature in np.flatnonzero(table.n_levels > MAX_EXACT_LEVELS).tolist():
        levels, codes = table.levels(feature), table.codes(feature, rows)
        is_present = np.bincount(codes, minlength=len(levels))[: len(levels)] > 0
        if np.count_nonzero(is_present) > MAX_EXACT_LEVELS:
            columns.append(_Column(feature, levels, codes, is_present))
    return columns
