cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t

from graftwood.tree.packed cimport PackedTrees
from graftwood.tree.rules cimport Rule

cdef enum CellType:
    FLOAT64, FLOAT32, INT32, INT16, UINT16, INT8, UINT8     # the bytes come last


@cython.final
cdef class Matrix:
    cdef Py_ssize_t n_rows, n_features
    cdef bint is_sparse
    cdef object array
    cdef CellType cell_type
    cdef const char* cells
    cdef Py_ssize_t row_stride, stride  # in bytes; the second is between one row's cells
    cdef const int32_t[::1] indices, indptr

    cdef double value(self, Py_ssize_t row, Py_ssize_t feature) noexcept nogil
    cdef bint goes_left(
        self, Py_ssize_t row, const Rule* rule, const uint16_t* levels
    ) noexcept nogil
    cdef bint round_rows(
        self, PackedTrees packed, const int32_t* rows, Py_ssize_t n, int32_t* out
    ) noexcept nogil
    cdef void clear_rows(
        self, PackedTrees packed, const int32_t* rows, Py_ssize_t n, int32_t* out
    ) noexcept nogil


cdef inline double read(const char* cell, CellType cell_type) noexcept nogil:
    if cell_type == FLOAT64:
        return (<const double*>cell)[0]
    if cell_type == FLOAT32:
        return (<const float*>cell)[0]
    if cell_type >= INT8:
        return <int8_t>cell[0] if cell_type == INT8 else <int>(<uint8_t>cell[0])
    if cell_type == INT32:
        return (<const int32_t*>cell)[0]
    return (<const int16_t*>cell)[0] if cell_type == INT16 else <int>(<const uint16_t*>cell)[0]
