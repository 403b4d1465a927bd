"""What a leaf stores, and how a forest combines the leaves that a row reaches."""

from graftwood.leaves.base import Groups, LeafModel
from graftwood.leaves.constant import ClassShares, Mean, Median
from graftwood.leaves.custom import Custom, Leaf
from graftwood.leaves.distribution import Distribution
from graftwood.leaves.filling import fill_leaves
from graftwood.leaves.polynomial import BlendedPolynomial, Polynomial

__all__ = [
    "BlendedPolynomial",
    "ClassShares",
    "Custom",
    "Distribution",
    "Groups",
    "Leaf",
    "LeafModel",
    "Mean",
    "Median",
    "Polynomial",
    "fill_leaves",
]
