cimport cython
from libc.stdint cimport int32_t, uint32_t

from graftwood.growth.data.ranked_matrix cimport Codes, RankedMatrix
from graftwood.growth.scoring.node cimport Node
from graftwood.growth.search.scanner cimport Scanner
from graftwood.memory cimport Buffer


@cython.final
cdef class ColumnReader:
    cdef RankedMatrix table
    cdef Scanner scanner
    cdef const Node* node
    cdef int32_t[::1] position_of_row, positions
    cdef uint32_t* codes        # room for `max_codes`, and as many again for their recoding
    cdef Py_ssize_t max_codes
    cdef Py_ssize_t n_codes     # handed out in this lap
    cdef Py_ssize_t n_ahead     # features that have been read, and are yet to be handed out
    cdef Py_ssize_t lap         # codes from an earlier one may have been overwritten
    cdef Buffer code_buffer, spare

    cdef Codes read(self, int32_t feature, uint32_t* out, bint spread_out) noexcept nogil
    cdef void make_dense(self, Codes* codes) noexcept nogil
    cdef int read_next(
        self, const int32_t* features, Py_ssize_t n_features, Codes* out
    ) except -1 nogil


cdef inline void mark_rows(ColumnReader self, bint marked) noexcept nogil:
    """A sparse table can be read only while the node's rows are marked."""
    cdef Py_ssize_t i
    for i in range(self.node.n_rows if self.table.is_sparse else 0):
        self.position_of_row[self.node.samples[i].row] = i if marked else -1


cdef inline uint32_t* room_to_recode(ColumnReader self, const Codes* codes) noexcept nogil:
    """For codes that came from `read_next`."""
    return codes.codes + self.max_codes
