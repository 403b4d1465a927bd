"""The leaf of each row that filled a tree. With many rows, it can outweigh the tree itself."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood import packing

#: Fewer rows than this save too little to be worth the time of packing.
MIN_PACKED_ROWS = 10_000


class RowLeaves(NamedTuple):
    """Leaf numbers in rising order of row, at `n_bits` each; a plain array if that is 0."""

    codes: NDArray
    n_rows: int
    n_bits: int = 0
    n_foreign: int = 0  # codes at the start that are another tree's

    @classmethod
    def pack(cls, leaves: NDArray, n_leaves: int) -> RowLeaves:
        leaves = leaves.astype(np.min_scalar_type(n_leaves - 1), copy=False)
        n_bits = max(1, (n_leaves - 1).bit_length())
        if len(leaves) < MIN_PACKED_ROWS or n_bits == 8 * leaves.itemsize:
            return cls(leaves, len(leaves))
        return cls(packing.pack(leaves, n_bits)[1], len(leaves), n_bits)

    @classmethod
    def among(cls, codes: NDArray[np.uint8], n_bits: int, start: int, stop: int) -> RowLeaves:
        """A view of some of the codes of several trees. It starts at a whole word."""
        n_foreign = start % 64
        first = (start - n_foreign) * n_bits // 8
        own = codes[first : packing.n_code_bytes(stop, n_bits)]
        return cls(own, stop - start, n_bits, n_foreign)

    def unpack(self) -> NDArray[np.unsignedinteger]:
        if not self.n_bits:
            return self.codes
        leaves = np.empty(self.n_foreign + self.n_rows, np.min_scalar_type((1 << self.n_bits) - 1))
        packing.unpack(self.codes, self.n_bits, leaves[:0], leaves)
        return leaves[self.n_foreign :]
