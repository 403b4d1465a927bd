cimport cython
from libc.stdint cimport int32_t

from graftwood.growth.data.ranked_matrix cimport Codes
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.scoring.best_split cimport BestSplit
from graftwood.growth.search.bins cimport Bins
from graftwood.memory cimport Buffer

cdef enum:
    MAX_WAITING = 32


cdef struct Histogram:
    Bins bins
    double* stats     # entry b sums the bins before b; the last entry sums them all
    int32_t* counts     # likewise for the numbers of rows, if anything depends on them
    double* bounds      # the most that a split inside each bin could gain
    double best_bound
    int32_t scan
    int direction


@cython.final
cdef class Scanner:
    cdef BestSplit best
    cdef Histogram waiting[MAX_WAITING]
    cdef Py_ssize_t n_waiting, n_doubles
    cdef Key* keys
    cdef Key* spare_keys
    cdef Buffer key_buffer, histograms, running

    cdef int search(self, const Codes* codes) except -1 nogil
    cdef int search_sorted(self, const Key* keys) except -1 nogil
    cdef int finish(self) except -1 nogil
