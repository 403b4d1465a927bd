"""Hold the split that the real search finds to brute force, on each kind of column."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graftwood.criteria.checking.subject import TOLERANCE, Subject, gain_of, scale, score
from graftwood.criteria.probe import Probe

Column = NDArray[np.float64]

MIN_ROWS = 12  # with fewer, perfect splits are common, and rounding decides among them
N_LEVELS = 5


def search(subject: Subject) -> Iterator[str]:
    """The search, with all its shortcuts, finds a column's best split."""
    if len(subject.rows) < MIN_ROWS or subject.survey.is_random:
        return
    probe = subject.probe()
    for kind, column in _columns(len(subject.rows)).items():
        # Where a split has no natural left and right, the search may score it either way round.
        is_unordered = kind in ("missing", "categorical")
        sides = _subsets(probe, column) if kind == "categorical" else _thresholds(column)
        scores = [min(_scores(probe, side, is_unordered)) for side in sides]
        if max(scores, default=-np.inf) == -np.inf:
            continue
        best, found = np.flatnonzero(sides[np.argmax(scores)]), _split(subject, column, kind)
        slack = TOLERANCE * max(subject.unit_cost, scale(scores))
        if found is None and gain_of(probe, best) > slack and not _is_pure(subject):
            outcome = "makes no split"
        elif found is not None and max(_scores(probe, found, is_unordered)) < max(scores) - slack:
            left = np.flatnonzero(found)
            outcome = f"sends rows {left.tolist()} left, which scores {score(probe, left):.9g}"
        else:
            continue
        yield (
            f"on the {kind} column {column.tolist()}, sending rows {best.tolist()} left scores "
            f"{max(scores):.9g}, but the search {outcome}"
        )


def _columns(n_rows: int) -> dict[str, Column]:
    ranks, other = (np.random.default_rng(seed).permutation(n_rows) * 1.0 for seed in (1, 2))
    return {
        "continuous": ranks,
        "few-valued": ranks % 4,
        "binary": ranks % 2,
        "missing": np.where(other % 4, ranks, np.nan),
        "categorical": ranks % N_LEVELS,
        "sparse": np.where(other % 6, 0, ranks - n_rows // 2),
    }


def _thresholds(column: Column) -> list[NDArray[np.bool_]]:
    is_missing = np.isnan(column)
    sides = [column <= value for value in np.unique(column[~is_missing])]
    sides += [side | is_missing for side in sides if is_missing.any()]
    return [side for side in sides if not side.all()]


def _subsets(probe: Probe, column: Column) -> list[NDArray[np.bool_]]:
    levels = range(N_LEVELS)
    if not probe.traits["has_level_key"]:
        return [np.isin(column, each) for size in levels[1:] for each in combinations(levels, size)]
    keys = np.array([probe.level_key(np.flatnonzero(column == level)) for level in levels])
    ordered = np.sort(keys)
    is_distinct = np.diff(ordered) > TOLERANCE * scale(keys)
    return [keys[column.astype(int)] <= key for key in ordered[:-1][is_distinct]]


def _scores(probe: Probe, side: NDArray[np.bool_], both_ways: bool) -> list[float]:
    return [score(probe, np.flatnonzero(each)) for each in (side, ~side)[: 1 + both_ways]]


def _is_pure(subject: Subject) -> bool:
    return not np.ptp(subject.data.y, axis=0).any()


def _split(subject: Subject, column: Column, kind: str) -> NDArray[np.bool_] | None:
    """The rows that a stump on this column sends left. The criterion still sees its own X."""
    from graftwood.growth import Grower, Settings, rank_encode  # which are built on this package

    table = sparse.csc_array(column[:, None]) if kind == "sparse" else column[:, None]
    n_levels = np.array([N_LEVELS * (kind == "categorical")], np.int32)
    stump = Settings(
        max_features=1,
        max_depth=1,
        max_leaves=0,
        min_split_rows=2,
        min_leaf_rows=1,
        min_weight_fraction=0,
        min_decrease=0,
        ccp_alpha=0,
        random_splits=False,
        surrogates=False,
        monotonic_cst=None,
    )
    data = subject.data
    grower = Grower(rank_encode(table, n_levels, False), subject.criterion, stump, data.y.shape[1])
    tree, rows = grower.grow(data, seed=0)
    return np.isin(subject.rows, rows[: tree.leaf_sizes[0]]) if tree.n_leaves > 1 else None
