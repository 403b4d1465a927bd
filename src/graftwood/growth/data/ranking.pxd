cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from graftwood.interrupts cimport Watch
from graftwood.memory cimport Buffer


@cython.final
cdef class Ranker:
    cdef Watch watch
    cdef object key_array
    cdef uint64_t* keys
    cdef Buffer slots, tied_codes, tied_keys

    cdef Py_ssize_t rank(self, const double* column, Py_ssize_t n, uint32_t* ranks) except -1 nogil


cdef bint to_bytes(const double* column, Py_ssize_t n, uint8_t* out) noexcept nogil
cdef Py_ssize_t rank_bytes(
    const uint8_t* column, Py_ssize_t n, bint is_signed, uint32_t* ranks, double* values
) noexcept nogil
