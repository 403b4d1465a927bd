cimport cython
from libc.stdint cimport int8_t, int32_t, uint32_t, uint64_t

from graftwood.growth.contest cimport Contest
from graftwood.growth.features cimport FeaturePool, Stretch
from graftwood.growth.lanes cimport Lanes
from graftwood.growth.node cimport Node, NodeLoader
from graftwood.growth.scan cimport Scanner
from graftwood.growth.sorting cimport Key, range_of
from graftwood.growth.subsets cimport Level, SubsetSearch
from graftwood.growth.table cimport CodedTable, Codes, gather_each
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
    uint32_t* codes         # the node's, if they are still to hand; or NULL
    double merit            # the gain, less the penalty for many levels


@cython.final
cdef class Splitter:
    cdef CodedTable table
    cdef NodeLoader loader
    cdef Contest contest
    cdef Scanner scanner
    cdef SubsetSearch subsets
    cdef FeaturePool pool
    cdef Lanes lanes
    cdef Py_ssize_t max_features
    cdef bint is_random, uses_surrogates, keeps_codes
    cdef double category_penalty
    cdef const int8_t[::1] directions
    cdef int32_t[::1] position_of_row, positions
    cdef Split* trials          # what each trial of the contest stands for
    cdef int32_t n_trials, n_stale_trials   # the codes of the earliest may have been overwritten
    cdef uint32_t* codes        # room for `max_codes`, and as many again for their recoding
    cdef Py_ssize_t n_codes, max_codes
    cdef Split best
    cdef uint64_t random
    cdef Buffer code_buffer, trial_buffer, best_levels, present

    cdef int find(self, Stretch here, Key* lists, uint64_t seed) except -1 nogil
    cdef Codes read_sparse(self, Py_ssize_t feature, uint32_t* out, bint spread_out) noexcept nogil


cdef inline Codes read(
    Splitter self, int32_t feature, uint32_t* out, bint spread_out
) noexcept nogil:
    """A feature's codes in the loaded node. For a sparse table, the rows must be marked."""
    cdef const Node* node = &self.loader.node
    if self.table.is_sparse:
        return self.read_sparse(feature, out, spread_out)
    gather_each(self.table, &feature, 1, node.samples, node.n_rows, out, 0)
    return dense_codes(out, node.n_rows)


cdef inline Codes dense_codes(uint32_t* codes, Py_ssize_t n_rows) noexcept nogil:
    return Codes(codes, n_rows, range_of(codes, n_rows), NULL)


cdef inline void mark_rows(Splitter self, bint marked) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(self.loader.node.n_rows if self.table.is_sparse else 0):
        self.position_of_row[self.loader.node.samples[i].row] = i if marked else -1
