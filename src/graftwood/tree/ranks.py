"""Ranked rules compare a level's rank with a cut, so that no split lists thousands of levels.

rules.pxd gives their layout.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from graftwood.tree.tree import RANKED, REVERSED, Tree

N_ENTRIES = 4  # of a RankTest

Levels = NDArray[np.uint16]


def rank_rules(
    rules: NDArray[np.void], levels: Levels, tables: Sequence[Levels], table_of_rule: NDArray
) -> Levels:
    """Turn thresholds on ranks into ranked rules, in place, and return the tree's new `levels`.

    A table has the rank of each level, and then that of unseen ones. Rules with table -1 are kept.
    """
    is_ranked = table_of_rule >= 0
    table, cuts = table_of_rule[is_ranked], rules["threshold"][is_ranked].astype(np.uint16)
    is_reversed = np.array([ranks[-1] for ranks in tables])[table] <= cuts
    rules["flags"][is_ranked] ^= np.uint8(RANKED) | np.uint8(REVERSED) * is_reversed
    rules["n_levels"][is_ranked], rules["threshold"][is_ranked] = N_ENTRIES, np.nan
    is_test = np.repeat(is_ranked, rules["n_levels"])
    entries = np.empty(len(is_test), np.uint16)
    entries[~is_test] = levels
    starts = np.flatnonzero(is_test)[::N_ENTRIES]
    entries[starts] = cuts
    return _with_tables(entries, starts, tables, table)


def kept_levels(tree: Tree, is_kept: NDArray[np.bool_]) -> Levels:
    """The `levels` of a tree that has only some of this one's rules."""
    n_entries, is_ranked = tree.rules["n_levels"], tree.rules["flags"] & RANKED != 0
    entries = tree.levels[np.flatnonzero(np.repeat(is_kept, n_entries))]
    old = (np.cumsum(n_entries, dtype=np.intp) - n_entries)[is_kept & is_ranked]
    new = np.flatnonzero(np.repeat(is_ranked[is_kept], n_entries[is_kept]))[::N_ENTRIES]
    n_levels, low, high = tree.levels[old + np.arange(1, N_ENTRIES)[:, None]].astype(np.intp)
    places, first, table = np.unique(
        old + low + (high << 16), return_index=True, return_inverse=True
    )
    tables = [tree.levels[i : i + n + 1] for i, n in zip(places, n_levels[first], strict=True)]
    return _with_tables(entries, new, tables, table)


def _with_tables(
    entries: Levels, starts: NDArray[np.intp], tables: Sequence[Levels], table: NDArray
) -> Levels:
    """Append the tables that are in use, and point the tests at `starts` to theirs."""
    is_used = np.bincount(table, minlength=len(tables)) > 0
    sizes = np.array([len(ranks) for ranks in tables], np.intp) * is_used
    distances = (len(entries) + np.cumsum(sizes) - sizes)[table] - starts
    entries[starts + 1] = sizes[table] - 1
    entries[starts + 2], entries[starts + 3] = distances & 0xFFFF, distances >> 16
    return np.concatenate([entries, *compress(tables, is_used)])


def could_have_filled(tree: Tree, reached: NDArray, filled: NDArray) -> bool:
    """Whether rows that reach these leaves can be the ones that filled those.

    A training row is ranked without its own response, so it may cross at a split that is ranked,
    or has a surrogate that is.
    """
    ends = tree.leaf_nodes[np.array([reached, filled])[:, reached != filled]]
    if not ends.size:
        return True
    is_ranked = np.zeros(tree.node_count, bool)
    first_rules = tree.node_rules[tree.is_split]
    is_ranked[tree.is_split] = np.bitwise_or.reduceat(tree.rules["flags"], first_rules) & RANKED
    nodes = np.zeros(ends.shape[1], np.intp)
    while len(nodes):
        right = tree.children_right[nodes]
        goes_right = ends >= right
        parts = goes_right[0] != goes_right[1]
        if not is_ranked[nodes[parts]].all():
            return False
        nodes, ends = np.where(goes_right[0], right, nodes + 1)[~parts], ends[:, ~parts]
    return True
