cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.scoring.best_split cimport BestSplit
from graftwood.growth.search.features cimport FeaturePool, SampleRange
from graftwood.memory cimport Buffer


cdef struct Winner:
    int32_t feature     # -1 if there is none
    uint32_t code
    double gain


@cython.final
cdef class SimdSplitter:
    cdef RankedMatrix table
    cdef FeaturePool pool
    cdef BestSplit best
    cdef Py_ssize_t max_rows    # that are sorted in lanes; 0 if lanes are not used at all
    cdef Winner winner
    cdef bint any_varies
    cdef Buffer keys, stats, counts, features, irregular

    cdef int shortlist(self, Key* lists, SampleRange here) except -1 nogil
