cimport cython
from libc.stdint cimport int32_t

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.search.features cimport FeaturePool, SampleRange
from graftwood.growth.search.workspace cimport Workspace
from graftwood.memory cimport Buffer


@cython.final
cdef class SimdSplitter:
    cdef RankedMatrix table
    cdef FeaturePool pool
    cdef Workspace work
    cdef SampleRange here
    cdef bint any_varies
    cdef const double* stats            # as `scan_rows` takes them, or NULL until they are needed
    cdef int32_t* places                # of the candidates that get a lane
    cdef Py_ssize_t n_to_sort, n_taken  # of `places`, by `next_sorted`
    cdef Buffer codes, bins, one_list, class_stats, counts, place_buffer

    cdef int search(self, Key* lists, SampleRange here) except -1 nogil
    cdef const Key* next_sorted(self) noexcept nogil
