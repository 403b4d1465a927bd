cimport cython
from libc.stdint cimport int32_t, uint32_t

from graftwood.criteria.base cimport N_ROWS, WEIGHT
from graftwood.growth.data.ranked_matrix cimport Codes
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.scoring.best_split cimport BestSplit, Cut
from graftwood.growth.scoring.bins cimport Bins
from graftwood.growth.scoring.constraints cimport Limits, is_large_enough
from graftwood.growth.scoring.node cimport Node, NodeLoader
from graftwood.interrupts cimport Watch
from graftwood.memory cimport Buffer
from graftwood.simd cimport copy_fours, inlined_int


@cython.final
cdef class BlockScorer:
    cdef NodeLoader loader
    cdef const Node* node
    cdef BestSplit* best
    cdef const Limits* limits
    cdef int direction          # the monotonic constraint on the waiting candidates' feature
    cdef const int32_t* rows    # the node's, in the order of the scan if the criterion reads them
    cdef Py_ssize_t size, capacity
    cdef double* lefts          # the statistics of each waiting candidate's left side
    cdef Cut* cuts
    cdef double* scores
    cdef double* running        # the left side, as a scan goes on
    cdef double* right
    cdef double* best_left
    cdef bint scores_in_vectors
    cdef bint gain_is_due       # the best candidate has only a proxy so far
    cdef double sure_gain       # that a candidate of this search is known to reach
    cdef void* thread
    cdef Watch watch
    cdef Buffer numbers, cut_buffer, row_buffer, ceilings

    cdef int prepare(self) except -1
    cdef int order_rows(self, const Key* keys) except -1 nogil
    cdef int add_sorted(self, const Key* keys, Py_ssize_t n, const double* before) except -1 nogil
    cdef int add_bins(self, Bins bins, double* memory) except -1 nogil
    cdef int add_two_codes(self, const Codes* codes, uint32_t rarer) except -1 nogil
    cdef void fill_bins(self, Bins bins, double* out) noexcept nogil
    cdef int flush(self) except -1 nogil
    cdef int finish(self) except -1 nogil
    cdef int bound_gains(self, const double* stats, Py_ssize_t n, double* out) except -1 nogil


cdef inline inlined_int add_candidate(
    BlockScorer self, const double* left, uint32_t code
) except -1 nogil:
    cdef Py_ssize_t width = self.node.width
    if not is_large_enough(self.limits, self.node, left[WEIGHT], <Py_ssize_t>left[N_ROWS]):
        return 0
    copy_fours(left, self.lefts + self.size * width, width)
    self.cuts[self.size] = Cut(code, self.best.scan)
    self.size += 1
    return self.flush() if self.size == self.capacity else 0
