cimport cython
from libc.stdint cimport int32_t

from graftwood.growth.rulebook cimport Rulebook
from graftwood.growth.splitter cimport Splitter
from graftwood.growth.surrogates cimport SurrogateSearch
from graftwood.memory cimport Buffer

cdef enum:
    # A flag on a rule whose node had no missing values. They will follow the heavier child.
    MISSING_UNDECIDED = 128


@cython.final
cdef class Partitioner:
    cdef Splitter splitter
    cdef SurrogateSearch surrogates
    cdef Buffer sides, side_of_code

    cdef Py_ssize_t divide(self, int32_t* rows, Rulebook book) except -1 nogil
