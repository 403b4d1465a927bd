"""Give a grown tree its leaf values."""

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData
from graftwood.leaves.base import Groups, LeafModel
from graftwood.leaves.polynomial import BlendedPolynomial
from graftwood.tree import Tree, topology


def fill_leaves(
    tree: Tree,
    model: LeafModel,
    data: TrainingData,
    rows: NDArray[np.int32],
    sizes: NDArray[np.int32],
) -> Tree:
    """Fill the leaves from `rows`, of which the first `sizes[0]` are in leaf 0, and so on.

    A leaf with no rows uses those of its nearest ancestor that has some.
    """
    if isinstance(model, BlendedPolynomial):  # its leaves depend on their ancestors
        return model.fill_tree(tree, data, rows, sizes)
    values = model.fill(data, Groups(rows, *topology.leaf_ranges(tree.is_split, sizes)))
    if tree.leaf_bounds is not None:
        model.clip(values, tree.leaf_bounds)
    if model.averages_upward:
        return tree.with_values(values, None)
    _, at_splits = topology.row_ranges(tree.is_split, sizes)
    return tree.with_values(values, model.fill(data, Groups(rows, *at_splits)))
