cimport cython

from graftwood.growth.data.ranked_matrix cimport Codes
from graftwood.growth.data.sorting cimport Key, Sorter
from graftwood.growth.search.histogram cimport Histogram
from graftwood.growth.search.workspace cimport Workspace
from graftwood.memory cimport Buffer

cdef enum:
    MAX_WAITING = 32


@cython.final
cdef class Scanner:
    cdef Workspace work
    cdef Sorter sorter
    cdef Histogram waiting[MAX_WAITING]
    cdef Py_ssize_t n_waiting, n_doubles
    cdef Buffer histograms, scratch

    cdef int search(self, const Codes* codes, const Key* keys) except -1 nogil
    cdef int finish(self) except -1 nogil
