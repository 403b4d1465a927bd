cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from graftwood.growth.search.features cimport FeaturePool, SampleRange
from graftwood.growth.search.workspace cimport Workspace
from graftwood.memory cimport Buffer

cdef enum:
    ROWS_AT_A_TIME = 512


cdef struct Hits:
    # A row's rarer values among 64 features.
    uint64_t bits
    uint64_t origin     # the first of their slots in the top half, and its position in the bottom


@cython.final
cdef class BinarySearch:
    cdef Workspace work
    cdef FeaturePool pool
    cdef int32_t[::1] slots         # for each feature, its bit in a row; -1 if it has none
    cdef uint8_t[::1] rarer_codes   # for each slot
    cdef uint64_t[:, ::1] rows       # for each 64 slots, a word of bits for each row
    cdef uint64_t[::1] wanted       # the candidates' bits
    cdef int32_t[::1] words, counts, varying
    cdef double* stats              # for each slot, of the node's rows that have its rarer value
    cdef Buffer stats_buffer, hits

    cdef int search(self, SampleRange here) except -1 nogil
    cdef bint rows_differ(self) noexcept nogil
