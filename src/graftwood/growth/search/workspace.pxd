cimport cython
from libc.stdint cimport int8_t, int32_t, uint32_t

from graftwood.growth.scoring.best_split cimport BestSplit, Cut, no_split, start_scan, update
from graftwood.growth.scoring.block_scorer cimport BlockScorer, add_candidate
from graftwood.growth.scoring.constraints cimport Limits, is_large_enough
from graftwood.growth.scoring.kernels cimport Blocks, Entropy, Gini, Kernel, gain, stats_weight
from graftwood.growth.scoring.node cimport Node, NodeLoader
from graftwood.growth.search.strategy cimport Strategy
from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer


@cython.final
cdef class Workspace:
    cdef NodeLoader loader
    cdef const Node* node
    cdef Strategy strategy
    cdef Limits limits
    cdef const int8_t[::1] monotonic_cst
    cdef BestSplit best
    cdef BlockScorer blocks
    cdef Watch watch
    cdef double* left   # room for one side's statistics, which holds nothing from scan to scan
    cdef double* right
    cdef Buffer sides

    cdef int prepare(self) except -1


cdef inline void start_search(Workspace self) noexcept nogil:
    self.best, self.blocks.rows = no_split(self.node), self.node.rows
    self.blocks.sure_gain = 0


cdef inline int begin_scan(Workspace self, int32_t scan, int direction) except -1 nogil:
    """`direction` is the monotonic constraint on the scan's feature."""
    if direction != self.blocks.direction:
        self.blocks.flush()
        self.blocks.direction = direction
    start_scan(&self.best, scan)
    return 0


cdef inline bint needs_counts(const Kernel* kernel, Workspace self) noexcept nogil:
    """Whether rows must be counted beside their statistics, which do so only in blocks."""
    return Kernel is not Blocks and self.limits.min_rows


cdef inline void update_if_allowed(
    Workspace self, double score, double left_weight, Py_ssize_t n_left, uint32_t code
) noexcept nogil:
    if score >= self.best.min_score:
        if is_large_enough(&self.limits, self.node, left_weight, n_left):
            update(&self.best, score, Cut(code, self.best.scan))
        else:
            self.best.refused_a_better = True


cdef inline int evaluate(
    const Kernel* kernel, Workspace self, const Node* node, const double* left, Py_ssize_t n_left,
    uint32_t code,
) except -1 nogil:
    """Put forward one candidate. Within a scan they must come in rising order of code."""
    if Kernel is Blocks:
        return add_candidate(self.blocks, left, code)
    else:
        update_if_allowed(
            self, gain(kernel, node, left), stats_weight(kernel, node, left), n_left, code
        )
        return poll(&self.watch, node.width) if Kernel is Gini or Kernel is Entropy else 0
