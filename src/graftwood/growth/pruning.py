"""Minimal cost-complexity pruning (Breiman et al., 1984)."""

import numpy as np
from numpy.typing import NDArray

from graftwood.growth.cost_complexity import weakest_links
from graftwood.tree import Tree, topology
from graftwood.tree.ranks import kept_levels


def _weakest_links(tree: Tree) -> NDArray[np.float64]:
    gains = np.zeros(tree.node_count)
    gains[tree.is_split] = tree.relative_gains(tree.impurity)
    return weakest_links(tree.children_right, gains)


def pruning_path(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The alphas at which the tree shrinks, and the leaves' total impurity from each one on.

    With recorded gains, that total starts from 0, and grows by the gains that are given up.
    """
    strength, added = _weakest_links(tree)
    shares = tree.leaf_weights / tree.leaf_weights.sum()
    unpruned = shares @ tree.impurity[~tree.is_split] if tree.split_gains is None else 0
    steps = np.flatnonzero(~np.isnan(added))
    steps = steps[np.argsort(strength[steps], kind="stable")]
    return np.r_[0, strength[steps]], np.cumsum(np.r_[unpruned, added[steps]])


def prune(tree: Tree, alpha: float) -> Tree:
    """Remove the subtrees that gain at most `alpha` for each leaf. The leaves are left unfilled."""
    strength, _ = _weakest_links(tree)
    is_cut = strength <= alpha

    # In preorder, a subtree is a run of nodes that starts with its root.
    cuts = np.flatnonzero(is_cut)
    n_nodes = 2 * topology.subtree_sums(tree.is_split, np.ones(tree.n_leaves)).astype(np.intp) - 1
    n_cuts_above = np.bincount(cuts + 1, minlength=tree.node_count + 1)
    n_cuts_above -= np.bincount(cuts + n_nodes[cuts], minlength=tree.node_count + 1)
    is_kept = np.cumsum(n_cuts_above)[:-1] == 0
    still_splits = is_kept & tree.is_split & ~is_cut

    rules_per_split = np.diff(tree.node_rules[tree.is_split], append=len(tree.rules))
    rule_is_kept = np.repeat(still_splits[tree.is_split], rules_per_split)
    leaves_before: NDArray[np.intp] = np.cumsum(~tree.is_split) - ~tree.is_split
    first_leaves = leaves_before[is_kept & ~still_splits]
    bounds, gains = tree.leaf_bounds, tree.split_gains
    if bounds is not None:
        lowest = np.minimum.reduceat(bounds[:, 0], first_leaves)
        bounds = np.column_stack([lowest, np.maximum.reduceat(bounds[:, 1], first_leaves)])
    return Tree(
        tree.n_features,
        still_splits[is_kept],
        tree.impurity[is_kept],
        tree.rules[rule_is_kept],
        kept_levels(tree, rule_is_kept),
        np.add.reduceat(tree.leaf_sizes, first_leaves, dtype=np.int32),
        np.add.reduceat(tree.leaf_weights, first_leaves),
        bounds,
        split_gains=None if gains is None else gains[still_splits[tree.is_split]],
    )
