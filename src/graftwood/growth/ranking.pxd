cimport cython
from libc.stdint cimport uint32_t, uint64_t

from graftwood.interrupts cimport Watch
from graftwood.memory cimport Buffer


@cython.final
cdef class Ranker:
    cdef Watch watch
    cdef Buffer patterns, halves, keys, slots

    cdef Py_ssize_t rank(
        self, const double* column, Py_ssize_t n, uint32_t* ranks, double* values
    ) except -1 nogil
    cdef Py_ssize_t rank_by_hashing(
        self, uint64_t* patterns, Py_ssize_t n, uint32_t* ranks, double* values
    ) except -1 nogil
    cdef Py_ssize_t rank_by_sorting(
        self, const uint64_t* patterns, Py_ssize_t n, uint32_t* ranks, double* values
    ) except -1 nogil
