cimport cython
from libc.stdint cimport uint32_t

from graftwood.growth.data.sorting cimport Sorter
from graftwood.growth.search.splitter cimport NodeSplitter
from graftwood.growth.split_store cimport RuleIndex, SplitStore
from graftwood.memory cimport Buffer


cdef struct Sides:
    # Rows with codes up to `cut` go left. Those with the code `undecided` are to be given `left`
    # or `right` in its place.
    uint32_t* codes
    uint32_t cut, undecided, left, right


@cython.final
cdef class SurrogateSearch:
    cdef NodeSplitter splitter
    cdef SplitStore candidates
    cdef Sorter sorter
    cdef bint left_is_heavier   # of the rows that the split itself can route
    cdef Buffer votes, level_sums

    cdef int complete(self, SplitStore splits, RuleIndex split, Sides sides) except -1 nogil
