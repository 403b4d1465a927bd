cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from graftwood.growth.data.ranked_matrix cimport Codes
from graftwood.growth.data.sorting cimport Sorter
from graftwood.growth.scoring.bins cimport Bins
from graftwood.growth.search.scanner cimport Scanner
from graftwood.growth.search.workspace cimport Workspace
from graftwood.memory cimport Buffer


cdef struct Level:
    uint32_t code
    int32_t n_rows
    double weight
    bint goes_left
    uint32_t slot   # its bin in `CategoricalSearch.slots`


@cython.final
cdef class CategoricalSearch:
    cdef Scanner scanner
    cdef Workspace work
    cdef Sorter sorter
    cdef Level* levels      # those in the node, in rising order of code
    cdef Py_ssize_t n_levels
    cdef Bins slots      # one for each level, and perhaps some empty ones
    cdef double* stats      # of each slot, and then of a left side
    cdef Buffer level_buffer, slot_buffer, stats_buffer, places, row_places, ranking, subset_stats

    cdef int search(self, const Codes* codes, double needed, uint64_t* random) except -1 nogil
