"""Ranked rules compare a level's rank with a cut, so that no split lists thousands of levels.

rules.pxd gives their layout.
"""

from collections.abc import Sequence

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
    is_used = np.bincount(table_of_rule[is_ranked]) > 0
    used = np.flatnonzero(is_used).tolist()
    table = (np.cumsum(is_used) - 1)[table_of_rule[is_ranked]]
    sizes = np.array([len(tables[i]) for i in used], np.intp)
    rules["n_levels"][is_ranked] = N_ENTRIES
    is_test = np.repeat(is_ranked, rules["n_levels"])
    table_ends = (len(is_test) + np.cumsum(sizes))[table]
    distances = table_ends - sizes[table] - np.flatnonzero(is_test)[::N_ENTRIES]
    cuts = rules["threshold"][is_ranked].astype(np.intp)

    entries = np.empty(len(is_test), np.uint16)
    entries[~is_test] = levels
    entries[is_test] = np.ravel([cuts, sizes[table] - 1, distances & 0xFFFF, distances >> 16], "F")
    levels = np.concatenate([entries, *(tables[i] for i in used)])
    rules["threshold"][is_ranked] = np.nan
    rules["flags"][is_ranked] ^= np.uint8(RANKED) | np.uint8(REVERSED) * (
        levels[table_ends - 1] <= cuts
    )
    return levels


def could_have_filled(tree: Tree, reached: NDArray, filled: NDArray) -> bool:
    """Whether rows that reach these leaves can be the ones that filled those.

    A training row is ranked without its own response, so it may cross at a ranked split.
    """
    ends = tree.leaf_nodes[np.array([reached, filled])[:, reached != filled]]
    nodes = np.zeros(ends.shape[1], np.intp)
    while len(nodes):
        right = tree.children_right[nodes]
        goes_right = ends >= right
        parts = goes_right[0] != goes_right[1]
        if not (tree.rules["flags"][tree.node_rules[nodes[parts]]] & RANKED).all():
            return False
        nodes, ends = np.where(goes_right[0], right, nodes + 1)[~parts], ends[:, ~parts]
    return True
