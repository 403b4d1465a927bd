cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.search.features cimport FeaturePool, SampleRange
from graftwood.growth.search.workspace cimport Workspace
from graftwood.memory cimport Buffer


cdef struct Winner:
    int32_t feature     # -1 if there is none
    uint32_t code
    double gain


@cython.final
cdef class SimdSplitter:
    cdef RankedMatrix table
    cdef FeaturePool pool
    cdef Workspace work
    cdef Winner winner
    cdef bint any_varies
    cdef Py_ssize_t n_to_sort, n_taken  # of `features`, by `next_sorted`
    cdef Buffer keys, one_list, stats, counts, features, irregular

    cdef int shortlist(self, Key* lists, SampleRange here) except -1 nogil
    cdef const Key* next_sorted(self) noexcept nogil
