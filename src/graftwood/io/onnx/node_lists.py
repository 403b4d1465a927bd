"""Lay out trees for TreeEnsembleRegressor, the older operator, which is all that skl2onnx allows.

It has no test for a set of levels, so such a split becomes a chain of tests for equality.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from graftwood.io.onnx.graph import Graph
from graftwood.tree import MISSING_LEFT, REVERSED, Tree

#: The most bytes that a node, and a number in a leaf, take in the file.
NODE_BYTES, VALUE_BYTES = 48, 21

MODES = np.array([b"LEAF", b"BRANCH_LEQ", b"BRANCH_EQ"], object)

# This is added to the codes of levels. onnxruntime merges chains that test for whole numbers, and
# some releases take exponential time over it, or merge tests that lead to different targets.
CODE_SHIFT = 0.5


def add_node_lists(graph: Graph, table: str, trees: Sequence[Tree], n_targets: int) -> str:
    """Add the float32 sums of the trees' flattened leaf values."""
    for tree in trees:
        n_values = int(np.count_nonzero(tree.leaf_values)) + tree.n_leaves
        graph.reserve(NODE_BYTES * (tree.node_count + len(tree.levels)) + VALUE_BYTES * n_values)
    parts: dict[str, list[NDArray]] = defaultdict(list)
    for i, tree in enumerate(trees):
        for name, array in _attributes(tree).items():
            parts[name].append(array)
        for prefix in "nodes", "target":
            parts[f"{prefix}_treeids"].append(np.full(len(parts[f"{prefix}_nodeids"][-1]), i))
    arrays = {name: np.concatenate(each) for name, each in parts.items()}
    shifts = np.zeros(trees[0].n_features)
    shifts[arrays["nodes_featureids"][arrays["nodes_modes"] == MODES[-1]]] = CODE_SHIFT
    if shifts.any():
        table = graph.add("Add", table, shifts)
    return graph.add_ml("TreeEnsembleRegressor", table, arrays, n_targets=n_targets)


def _attributes(tree: Tree) -> dict[str, NDArray]:
    rules = np.zeros(tree.node_count, tree.rules.dtype)
    rules[tree.is_split] = tree.rules
    has_levels = rules["n_levels"] > 0
    lengths = np.maximum(rules["n_levels"], 1, dtype=np.intp)
    firsts = np.cumsum(lengths) - lengths
    children = firsts[np.maximum([tree.children_left, tree.children_right], 0)]
    true_is_left = rules["flags"] & REVERSED == 0
    if_true, if_false = np.where(true_is_left, children, children[::-1])

    ids = np.arange(lengths.sum())
    node = np.repeat(np.arange(tree.node_count), lengths)
    values = rules["threshold"][node]
    values[has_levels[node]] = tree.levels + CODE_SHIFT
    is_last = ids == (firsts + lengths - 1)[node]
    missing_is_true = tree.is_split & ((rules["flags"] & MISSING_LEFT != 0) == true_is_left)

    leaf_values = tree.leaf_values.reshape(tree.n_leaves, -1)
    is_written = leaf_values != 0
    is_written[:, 0] |= ~is_written.any(axis=1)  # the operator needs a number for each leaf
    leaves, targets = np.nonzero(is_written)
    return {
        "nodes_nodeids": ids,
        "nodes_featureids": rules["feature"][node],
        "nodes_modes": MODES[(tree.is_split.astype(np.intp) + has_levels)[node]],
        "nodes_values_as_tensor": values,
        "nodes_truenodeids": if_true[node],
        "nodes_falsenodeids": np.where(is_last, if_false[node], ids + 1),
        "nodes_missing_value_tracks_true": missing_is_true[node],
        "target_nodeids": firsts[tree.leaf_nodes[leaves]],
        "target_ids": targets,
        "target_weights_as_tensor": leaf_values[leaves, targets],
    }
