"""Keep a large forest small: what prediction does not need stays packed until it is asked for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood import packing
from graftwood.tree import Tree

#: A smaller tree saves too little to be worth the time of packing.
MIN_LEAVES = 50_000
#: In a deep tree these are mostly small whole numbers: pure leaves' zeros, and counts of rows.
PACKED_ARRAYS = "impurity", "leaf_weights"


class CompactTree(Tree):
    def __getattr__(self, name: str) -> NDArray[np.float64]:
        if name not in PACKED_ARRAYS:
            raise AttributeError(f"'Tree' object has no attribute {name!r}")
        length, n_bits, codes, literals = self.__dict__["_packed"][name]
        array = np.empty(length)
        packing.unpack(codes, n_bits, literals, array)
        array.setflags(write=False)
        return self.__dict__.setdefault(name, array)

    def with_values(self, *values: Any) -> Tree:  # type: ignore[override]
        tree = super().with_values(*values)
        tree.__class__ = CompactTree
        return tree


def compacted(tree: Tree) -> Tree:
    if tree.n_leaves < MIN_LEAVES:
        return tree
    compact, packed = object.__new__(CompactTree), dict[str, tuple]()
    compact.__dict__ = vars(tree) | {"_packed": packed}
    for name in PACKED_ARRAYS:
        n_bits, codes, literals = packing.pack(getattr(tree, name))
        if n_bits:
            packed[name] = len(vars(compact).pop(name)), n_bits, codes, literals
    return compact
