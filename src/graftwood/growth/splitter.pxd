cimport cython
from libc.stdint cimport int8_t, int32_t, uint32_t, uint64_t

from graftwood.growth.contest cimport Contest
from graftwood.growth.node cimport NodeLoader
from graftwood.growth.scan cimport Scanner
from graftwood.growth.subsets cimport Level, SubsetSearch
from graftwood.growth.table cimport CodedTable, Codes
from graftwood.memory cimport Buffer


cdef enum Missing:
    # Where a split sends the node's rows that lack its feature.
    NOT_LEARNED, GO_LEFT, GO_RIGHT


cdef struct Split:
    int32_t feature         # -1 if there is no split
    uint32_t code           # rows with codes up to this one go left
    double threshold        # NaN unless it was drawn at random
    Missing missing
    const Level* levels     # in place of the code, for a categorical feature
    Py_ssize_t n_levels
    double gain
    double merit            # the gain, less the penalty for many levels


cdef struct Stretch:
    const int32_t* start
    const int32_t* stop


@cython.final
cdef class Splitter:
    cdef CodedTable table
    cdef NodeLoader loader
    cdef Contest contest
    cdef Scanner scanner
    cdef SubsetSearch subsets
    cdef Py_ssize_t max_features
    cdef bint is_random, uses_surrogates
    cdef double category_penalty
    cdef const int8_t[::1] directions
    cdef int32_t[::1] features, drawn_from, position_of_row, positions
    cdef Stretch* constant_in   # for each feature, the last node in which it had only one value
    cdef Split* trials          # what each trial of the contest stands for
    cdef int32_t n_trials
    cdef Split best
    cdef uint64_t random
    cdef Buffer stretch_buffer, trial_buffer, best_levels, present_rows

    cdef void start_tree(self) noexcept nogil
    cdef int find(self, uint64_t seed) except -1 nogil
    cdef Codes read(self, Py_ssize_t feature, bint spread_out) noexcept nogil
    cdef void mark_rows(self, bint marked) noexcept nogil
