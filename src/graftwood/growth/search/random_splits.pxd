cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.search.features cimport FeaturePool, SampleRange
from graftwood.growth.search.thresholds cimport Draw
from graftwood.growth.search.workspace cimport Workspace
from graftwood.memory cimport Buffer


@cython.final
cdef class RandomSplitter:
    cdef RankedMatrix table
    cdef FeaturePool pool
    cdef Workspace work
    cdef bint draws_ranks
    cdef Draw* draws    # one for each candidate, whose place is also the number of its scan
    cdef Buffer draw_buffer, codes, sums

    cdef int search(self, SampleRange here, uint64_t* random) except -1 nogil
