cimport cython
from libc.stdint cimport int32_t

from graftwood.criteria.base cimport N_ROWS, WEIGHT, Criteria
from graftwood.growth.data.samples cimport Sample
from graftwood.memory cimport Buffer


cdef enum:
    MAX_NARROW_WIDTH = 12   # so few statistics stay in registers, and are never kept sparse


cdef struct Entry:
    # A statistic that is not zero.
    double value
    Py_ssize_t index


cdef struct Span:
    Py_ssize_t start, stop


@cython.final
cdef class RowTable:
    cdef Criteria criterion
    cdef const double[:, ::1] y
    cdef Py_ssize_t width
    cdef Py_ssize_t y_index     # of the statistic that sums y; 0 if there is none
    cdef bint is_filled         # for every row of the subtree, since no node changes a statistic
    cdef bint is_sparse, has_form
    cdef Buffer table, entries, spans, stats

    cdef int use(self, Criteria criterion, Py_ssize_t width, Py_ssize_t y_index) except -1
    cdef int fill(self, const int32_t* rows, Py_ssize_t n_rows) except -1 nogil
    cdef double* fetch(
        self, const Sample* samples, Py_ssize_t n_rows, bint is_fresh, double* total
    ) except? NULL nogil


cdef inline void add_entries(
    const Entry* entries, Span span, double weight, double* stats
) noexcept nogil:
    cdef Py_ssize_t i
    stats[WEIGHT], stats[N_ROWS] = stats[WEIGHT] + weight, stats[N_ROWS] + 1
    for i in range(span.start, span.stop):
        stats[entries[i].index] += entries[i].value
