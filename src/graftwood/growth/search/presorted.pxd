cimport cython
from libc.stdint cimport uint32_t

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.search.features cimport FeaturePool, SampleRange
from graftwood.growth.search.strategy cimport Strategy
from graftwood.memory cimport Buffer

cdef enum:
    SLACK = 4   # after each list, for vector instructions to read and write


cdef struct SortedLists:
    Key* keys       # a node's sorted keys, feature after feature; NULL if it has none
    Key* free       # where its children's can go


@cython.final
cdef class Presorter:
    cdef RankedMatrix table
    cdef Strategy strategy
    cdef FeaturePool pool
    cdef Key[::1] stacks
    cdef Buffer moves, varying, scratch

    cdef SortedLists sort(self, const Sample* samples, SampleRange node) noexcept nogil
    cdef void divide(
        self, SortedLists lists, SampleRange node, const uint32_t* codes, uint32_t cut,
        Py_ssize_t n_left,
    ) noexcept nogil


cdef inline Key* list_of(Key* keys, Py_ssize_t n_rows, Py_ssize_t feature) noexcept nogil:
    return keys + feature * (n_rows + SLACK)


# Lists live on two stacks. A split pops its own from one, and pushes its right and then its left
# child's on the other.

cdef inline SortedLists right_lists(SortedLists parent) noexcept nogil:
    return SortedLists(parent.free, parent.keys)


cdef inline SortedLists left_lists(
    Presorter self, SortedLists parent, Py_ssize_t n_right
) noexcept nogil:
    return SortedLists(list_of(parent.free, n_right, self.table.n_features), parent.keys)
