"""What a leaf stores, and how a forest combines the leaves that a row reaches."""

from graftwood.leaves.base import Groups, LeafModel, ShownNode
from graftwood.leaves.choosing import choose_leaf
from graftwood.leaves.constant import ClassShares, Mean, Median
from graftwood.leaves.custom import Custom
from graftwood.leaves.distribution import Distribution
from graftwood.leaves.polynomial import BlendedPolynomial, Polynomial
from graftwood.leaves.public import Leaf, MeanLeaf, Rows

__all__ = [
    "BlendedPolynomial",
    "ClassShares",
    "Custom",
    "Distribution",
    "Groups",
    "Leaf",
    "LeafModel",
    "Mean",
    "MeanLeaf",
    "Median",
    "Polynomial",
    "Rows",
    "ShownNode",
    "choose_leaf",
]
