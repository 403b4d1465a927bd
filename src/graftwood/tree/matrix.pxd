cimport cython
from libc.stdint cimport int32_t, uint16_t

from graftwood.tree.rules cimport Rule


@cython.final
cdef class Matrix:
    cdef Py_ssize_t n_rows, n_features
    cdef bint is_sparse
    cdef const double[:, :] dense
    cdef const double[::1] data
    cdef const int32_t[::1] indices, indptr

    cdef double value(self, Py_ssize_t row, Py_ssize_t feature) noexcept nogil
    cdef bint goes_left(
        self, Py_ssize_t row, const Rule* rule, const uint16_t* levels
    ) noexcept nogil
    cdef bint round_rows(self, const int32_t* rows, Py_ssize_t n, int32_t* out) noexcept nogil
    cdef void clear_rows(self, const int32_t* rows, Py_ssize_t n, int32_t* out) noexcept nogil
