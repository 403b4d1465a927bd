cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from graftwood.growth.rulebook cimport Rulebook, midpoint
from graftwood.growth.samples cimport Sample
from graftwood.growth.sorting cimport Range
from graftwood.growth.splitter cimport Splitter
from graftwood.growth.surrogates cimport SurrogateSearch
from graftwood.growth.table cimport Column, value_at
from graftwood.memory cimport Buffer
from graftwood.tree.rules cimport MISSING_LEFT, Rule

cdef enum:
    # Flags on a rule that `finish_rule` has yet to see.
    MISSING_UNDECIDED = 64  # the node had no missing values
    HOLDS_GAP = 128         # the threshold holds the indices of the values on either side of it


@cython.final
cdef class Partitioner:
    cdef Splitter splitter
    cdef SurrogateSearch surrogates
    cdef uint32_t* codes    # after `divide`: rows with codes up to `cut` went left
    cdef uint32_t cut
    cdef Buffer code_buffer, side_of_code

    cdef Py_ssize_t divide(self, Sample* out, Rulebook book) except -1 nogil


cdef inline void leave_gap(Rule* rule, Range gap) noexcept nogil:
    """Values are rarely in the cache. Looked up together at the end, their misses overlap."""
    memcpy(&rule.threshold, &gap, sizeof(Range))
    rule.flags |= HOLDS_GAP


cdef inline void finish_rule(Rule* rule, const Column* column, bint left_is_heavier) noexcept nogil:
    cdef Range gap
    cdef double high
    if rule.flags & HOLDS_GAP:
        memcpy(&gap, &rule.threshold, sizeof(Range))
        high = value_at(column, gap.high)
        rule.threshold = INFINITY if isnan(high) else midpoint(value_at(column, gap.low), high)
    if rule.flags & MISSING_UNDECIDED:
        rule.flags |= MISSING_LEFT * left_is_heavier
    rule.flags &= ~(HOLDS_GAP | MISSING_UNDECIDED)
