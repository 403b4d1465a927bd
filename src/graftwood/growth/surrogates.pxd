cimport cython
from libc.stdint cimport uint8_t

from graftwood.growth.rulebook cimport Place, Rulebook
from graftwood.growth.splitter cimport Splitter
from graftwood.memory cimport Buffer


cdef enum Side:
    RIGHT, LEFT, UNDECIDED


@cython.final
cdef class SurrogateSearch:
    cdef Splitter splitter
    cdef Rulebook candidates
    cdef Buffer votes, level_sums

    cdef int complete(self, Rulebook book, Place split, uint8_t* sides) except -1 nogil
