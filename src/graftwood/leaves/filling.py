"""Give a grown tree its leaf values."""

from typing import Any

from graftwood.leaves.base import LeafModel
from graftwood.tree import Tree


def fill_leaves(tree: Tree, model: LeafModel, *table: Any) -> Tree:
    return model.fill_tree(tree, *table)
