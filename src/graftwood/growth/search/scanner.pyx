"""Find the best threshold of a *scan*: one ordering of a node's rows, usually by one feature.

This module builds each search path with each kernel, and takes the one that the strategy chooses.
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memset

from graftwood.growth.data.sorting cimport sort
from graftwood.growth.scoring.bins cimport N_COPIES, Bins, sum_equal
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Gini, Kernel, Squares, TwoClasses, stats_width, take_from_total,
)
from graftwood.growth.scoring.node cimport ENTROPY, GINI, SQUARES, TWO_CLASSES, Node
from graftwood.growth.search.histogram cimport (
    bound_bins, evaluate_edges, fill, least_useful_gain, open_bins,
)
from graftwood.growth.search.sorted_scan cimport scan_node
from graftwood.growth.search.sparse cimport scan_sparse
from graftwood.growth.search.strategy cimport (
    HISTOGRAM_DOUBLES, RARER_CODE, SORTED, SPARSE, Plan, count, plan_scan, rarer_code,
)
from graftwood.growth.search.workspace cimport evaluate
from graftwood.memory cimport reserve


@cython.final
cdef class Scanner:
    def __init__(self, Workspace work):
        self.work, self.sorter, self.histograms, self.scratch = work, Sorter(), Buffer(), Buffer()

    cdef int search(self, const Codes* codes, const Key* keys) except -1 nogil:
        """Search the scan that has begun, by sorted keys or by codes that last until `finish`."""
        return dispatch(self, codes, keys)

    cdef int finish(self) except -1 nogil:
        """Evaluate the candidates that are still waiting."""
        return dispatch(self, NULL, NULL)


cdef inline int dispatch(Scanner self, const Codes* codes, const Key* keys) except -1 nogil:
    cdef int method = self.work.node.method
    if method == TWO_CLASSES:
        return run(<const TwoClasses*>NULL, self, codes, keys)
    if method == SQUARES:
        return run(<const Squares*>NULL, self, codes, keys)
    if method == GINI:
        return run(<const Gini*>NULL, self, codes, keys)
    if method == ENTROPY:
        return run(<const Entropy*>NULL, self, codes, keys)
    return run(<const Blocks*>NULL, self, codes, keys)


cdef inline int run(
    const Kernel* kernel, Scanner self, const Codes* codes, const Key* keys
) except -1 nogil:
    if codes != NULL:
        return search(kernel, self, codes)
    if keys != NULL:
        return scan_node(kernel, self.work, keys)
    return open_waiting(kernel, self)


cdef int search(const Kernel* kernel, Scanner self, const Codes* codes) except -1 nogil:
    cdef Py_ssize_t n_rows = self.work.node.n_rows
    cdef const Key* keys
    cdef Plan plan = plan_scan(kernel, self.work.strategy, codes)
    count(self.work.strategy, plan.path)
    if plan.path == RARER_CODE:
        return evaluate_rarer(kernel, self.work, codes)
    if plan.path == SORTED:
        keys = sort(self.sorter, codes.codes, NULL, n_rows, codes.span)
        return scan_node(kernel, self.work, keys)
    if plan.path == SPARSE:
        return scan_sparse(
            kernel, self.work, codes,
            sort(self.sorter, codes.codes, codes.positions, codes.n_codes - 1, codes.span),
            <double*>reserve(self.scratch, self.work.node.width * sizeof(double)),
        )
    return search_histogram(kernel, self, codes, plan.shift)


cdef inline int evaluate_rarer(
    const Kernel* kernel, Workspace work, const Codes* codes
) except -1 nogil:
    cdef const Node* node = work.node
    cdef uint32_t rarer = rarer_code(codes)
    cdef Py_ssize_t n_left
    if Kernel is Blocks:
        return work.blocks.add_two_codes(codes, rarer)
    else:
        memset(work.left, 0, stats_width(kernel, node) * sizeof(double))
        n_left = sum_equal(kernel, node, codes.codes, rarer, work.left)
        if rarer != codes.span.low:
            n_left = node.n_rows - n_left
            take_from_total(kernel, node, work.left)
        return evaluate(kernel, work, node, work.left, n_left, codes.span.low)


cdef int search_histogram(
    const Kernel* kernel, Scanner self, const Codes* codes, int shift
) except -1 nogil:
    # The room is the same for all of a node's scans, so waiting histograms never move.
    cdef Py_ssize_t room = 3 * HISTOGRAM_DOUBLES + 8 * N_COPIES * (self.work.node.width + 2)
    cdef double* memory = <double*>reserve(self.histograms, room * sizeof(double)) + self.n_doubles
    cdef Py_ssize_t n_codes = codes.span.high - codes.span.low + 1
    if Kernel is Blocks:
        if shift == 0:
            return self.work.blocks.add_bins(Bins(codes.codes, codes.span.low, 0, n_codes), memory)
    cdef Histogram* histogram = &self.waiting[self.n_waiting]
    cdef Py_ssize_t n_doubles = fill(kernel, self.work, codes, shift, memory, histogram)
    if shift == 0:
        return evaluate_edges(kernel, self.work, histogram)
    bound_bins(kernel, self.work, histogram)
    if histogram.best_bound >= least_useful_gain(self.work):
        self.n_waiting += 1
        self.n_doubles += n_doubles
        if self.n_waiting == MAX_WAITING or self.n_doubles > HISTOGRAM_DOUBLES:
            open_waiting(kernel, self)
    return 0


cdef int open_waiting(const Kernel* kernel, Scanner self) except -1 nogil:
    cdef Py_ssize_t i, n_waiting = self.n_waiting
    self.n_waiting = self.n_doubles = 0
    if Kernel is Blocks:
        self.work.blocks.finish()
    # Later scans had more to beat, so they are likelier to win and to prune the rest.
    for i in reversed(range(n_waiting)):
        if self.waiting[i].best_bound >= least_useful_gain(self.work):
            open_bins(kernel, self.work, self.waiting[i], self.sorter, self.scratch)
    return 0
