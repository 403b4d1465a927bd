"""What all the scans of a node share: the node, its limits, and the best split so far."""

cimport cython

from graftwood.growth.scoring.node cimport BLOCKS
from graftwood.memory cimport reserve


@cython.final
cdef class Workspace:
    def __init__(self, NodeLoader loader, Strategy strategy, monotonic_cst):
        self.loader, self.node, self.strategy = loader, &loader.node, strategy
        self.monotonic_cst = monotonic_cst
        self.blocks, self.sides = BlockScorer(loader), Buffer()
        self.blocks.best, self.blocks.limits = &self.best, &self.limits

    cdef int prepare(self) except -1:
        """Get ready for a tree, once the loader has its criterion."""
        self.left = <double*>reserve(self.sides, 2 * self.loader.width * sizeof(double))
        self.right = self.left + self.loader.width
        return self.blocks.prepare() if self.loader.method == BLOCKS else 0
