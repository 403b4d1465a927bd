"""Quantiles of the training responses under a forest's weights (Meinshausen, 2006)."""

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.large_leaves import LargeLeaves
from graftwood.ensemble.neighbours import Neighbours
from graftwood.ensemble.sampling import Floats
from graftwood.leaves.base import BLOCK_PAIRS
from graftwood.tree import Routes

LARGE_LEAF = 100  # rows
MIN_VISITS = 10  # to a large leaf, before binning it pays


class Responses:
    """The training responses, ranked once for all rows to be predicted."""

    def __init__(self, y: Floats) -> None:
        ranked = (np.unique(column, return_inverse=True) for column in y.T)
        self._outputs = [(values, ranks.astype(np.int32)) for values, ranks in ranked]

    def quantiles(self, neighbours: Neighbours, routes: Routes, levels: Floats) -> Floats:
        """Of shape (n_rows, n_outputs, n_levels); NaN where no tree speaks."""

        def block(rows: slice) -> Floats:
            return self.quantiles_at(neighbours, routes.leaves(rows), levels)

        return np.concatenate(routes.map(block, BLOCK_PAIRS // len(routes.trees)))

    def quantiles_at(
        self, neighbours: Neighbours, leaves: NDArray[np.int32], levels: Floats
    ) -> Floats:
        """The same, for rows whose leaves are known."""
        if leaves.shape[1] > 1 and neighbours.leaf_size < LARGE_LEAF:
            return self._compute(neighbours, leaves, levels)
        # Rows that share all their leaves share their answer.
        paths = np.ascontiguousarray(leaves)
        keys = paths if leaves.shape[1] == 1 else paths.view(f"V{paths[0].nbytes}")
        _, distinct, inverse = np.unique(keys[:, 0], return_index=True, return_inverse=True)
        return self._compute(neighbours, paths[distinct], levels)[inverse]

    def _compute(self, neighbours: Neighbours, leaves: NDArray[np.int32], levels: Floats) -> Floats:
        order, size = levels.argsort(), neighbours.leaf_size
        is_binned = size >= LARGE_LEAF and len(leaves) * size > MIN_VISITS * neighbours.n_rows
        outputs = [
            LargeLeaves(neighbours, *each).quantiles(leaves, levels[order])
            if is_binned
            else neighbours.quantiles(leaves, *each, levels[order])
            for each in self._outputs
        ]
        return np.stack(outputs, axis=1).take(order.argsort(), axis=2)
