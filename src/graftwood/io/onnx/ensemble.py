"""Lay out trees as the attributes of ONNX's TreeEnsemble operator.

A leaf of that operator adds one number to one target. A tree whose leaves hold several numbers
becomes several layers: layer k has the k-th non-zero number of each leaf, and only the splits
that lead to one. So a tree with pure leaves stays one tree, however many classes there are.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from graftwood.io.onnx.graph import Graph
from graftwood.tree import MISSING_LEFT, REVERSED, Tree, topology

AT_MOST, MEMBER = 0, 6  # the operator's BRANCH_LEQ and BRANCH_MEMBER

# onnxruntime takes a root for a leaf if its children have the same index, though one indexes the
# leaves and the other the splits. Unused leaves at the start keep those indices apart.
N_SPARE_LEAVES = 2

# NaN ends a set. The member before it stands for no level: it keeps onnxruntime from merging
# successive small sets, which it does even where they lead to different targets.
SET_END = [2**31 - 1, np.nan]

#: The most bytes that a split and its leaf take in the file.
SPLIT_BYTES = 42

Attributes = dict[str, NDArray]


def add_ensemble(graph: Graph, table: str, trees: Sequence[Tree], n_targets: int) -> str:
    """Add the sums of the trees' flattened leaf values."""
    for tree in trees:
        graph.reserve(_n_bytes(tree))
    return graph.add_ml("TreeEnsemble", table, _attributes(trees), n_targets=n_targets)


def _n_bytes(tree: Tree) -> int:
    n_values = np.count_nonzero(tree.leaf_values.reshape(tree.n_leaves, -1), axis=1)
    n_levels = tree.rules["n_levels"].astype(np.intp)
    sizes = SPLIT_BYTES + 8 * np.where(n_levels, n_levels + len(SET_END), 0)
    # Layers are alike until one more leaf runs out of numbers.
    counts = np.unique(n_values[n_values > 0])
    return SPLIT_BYTES * (1 + int(n_values.max())) + sum(
        int(n_layers * sizes[_leads_to(tree, n_values >= count)[tree.is_split]].sum())
        for count, n_layers in zip(counts, np.diff(counts, prepend=0), strict=True)
    )


def _leads_to(tree: Tree, is_wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which nodes are splits above one of the wanted leaves."""
    return tree.is_split & (topology.subtree_sums(tree.is_split, 1.0 * is_wanted) > 0)


def _attributes(trees: Sequence[Tree]) -> Attributes:
    parts: dict[str, list[NDArray]] = defaultdict(list)
    parts["leaf_targetids"].append(np.zeros(N_SPARE_LEAVES, np.intp))
    parts["leaf_weights"].append(np.zeros(N_SPARE_LEAVES))
    n_splits, n_leaves = 0, N_SPARE_LEAVES
    for tree in trees:
        for layer in _layers(tree):
            for side in ("true", "false"):
                is_leaf = layer[f"nodes_{side}leafs"]
                layer[f"nodes_{side}nodeids"] += np.where(is_leaf, n_leaves, n_splits)
            for name, array in (layer | {"tree_roots": np.array([n_splits])}).items():
                parts[name].append(array)
            n_splits += len(layer["nodes_modes"])
            n_leaves += len(layer["leaf_weights"])
    joined = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    return {name: array for name, array in joined.items() if len(array)}


def _layers(tree: Tree) -> Iterator[Attributes]:
    values = tree.leaf_values.reshape(tree.n_leaves, -1)
    targets = np.argsort(values == 0, axis=1, kind="stable")
    for k in range(np.count_nonzero(values, axis=1).max(initial=1)):
        yield _layer(tree, targets[:, k], values[np.arange(tree.n_leaves), targets[:, k]])


def _layer(tree: Tree, targets: NDArray, weights: NDArray) -> Attributes:
    is_kept = _leads_to(tree, weights != 0)
    nodes = np.flatnonzero(is_kept)
    if not len(nodes):
        return _lone_leaf(targets[0], weights[0])
    left, right = nodes + 1, topology.right_children(tree.is_split)[nodes]
    n_leaves_before: NDArray[np.intp] = np.cumsum(~tree.is_split) - ~tree.is_split
    splits = nodes - n_leaves_before[nodes]
    rules = tree.rules[splits]

    # A subtree that is left out becomes its first leaf, whose weight is 0.
    children = np.union1d(left, right)
    ends = children[~is_kept[children]]
    index = np.empty(tree.node_count, np.intp)
    index[nodes], index[ends] = np.arange(len(nodes)), np.arange(len(ends))

    true_is_left = rules["flags"] & REVERSED == 0
    if_true, if_false = np.where(true_is_left, [left, right], [right, left])
    has_levels = rules["n_levels"] > 0
    sets = [np.append(tree.rule_levels(split), SET_END) for split in splits[has_levels]]
    return {
        "nodes_featureids": rules["feature"],
        "nodes_splits": np.where(has_levels, 0, rules["threshold"]),
        "nodes_modes": np.where(has_levels, MEMBER, AT_MOST).astype(np.uint8),
        "nodes_missing_value_tracks_true": (rules["flags"] & MISSING_LEFT != 0) == true_is_left,
        "nodes_truenodeids": index[if_true],
        "nodes_trueleafs": ~is_kept[if_true],
        "nodes_falsenodeids": index[if_false],
        "nodes_falseleafs": ~is_kept[if_false],
        "membership_values": np.concatenate([np.empty(0), *sets]),
        "leaf_targetids": targets[n_leaves_before[ends]],
        "leaf_weights": weights[n_leaves_before[ends]],
    }


def _lone_leaf(target: int, weight: float) -> Attributes:
    """A split with a copy of the leaf on each side. Some runtimes misread one leaf used twice."""
    return {
        "nodes_featureids": np.array([0]),
        "nodes_splits": np.array([0.0]),
        "nodes_modes": np.array([AT_MOST], np.uint8),
        "nodes_missing_value_tracks_true": np.array([False]),
        "nodes_truenodeids": np.array([0]),
        "nodes_trueleafs": np.array([True]),
        "nodes_falsenodeids": np.array([1]),
        "nodes_falseleafs": np.array([True]),
        "leaf_targetids": np.full(2, target),
        "leaf_weights": np.full(2, weight),
    }
