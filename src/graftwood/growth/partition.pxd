cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from graftwood.growth.rulebook cimport Rulebook, midpoint
from graftwood.growth.samples cimport Sample
from graftwood.growth.sorting cimport Range
from graftwood.growth.splitter cimport Splitter
from graftwood.growth.surrogates cimport SurrogateSearch
from graftwood.growth.table cimport CodedTable, Column, value_at
from graftwood.memory cimport Buffer
from graftwood.simd cimport prefetch
from graftwood.tree.rules cimport MISSING_LEFT, Rule

cdef enum:
    LOOK_AHEAD = 16
    # Flags on the rules of a tree that is still growing.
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


cdef inline void close_gaps(Rule* rules, Py_ssize_t n_rules, CodedTable table) noexcept nogil:
    cdef Range gap
    cdef double high
    cdef const Column* column
    cdef Py_ssize_t i
    for i in range(-LOOK_AHEAD, n_rules):
        if i + LOOK_AHEAD < n_rules and rules[i + LOOK_AHEAD].flags & HOLDS_GAP:
            memcpy(&gap, &rules[i + LOOK_AHEAD].threshold, sizeof(Range))
            column = &table.columns[rules[i + LOOK_AHEAD].feature]
            prefetch(value_at(column, gap.low))
            prefetch(value_at(column, gap.high))
        if i >= 0 and rules[i].flags & HOLDS_GAP:
            memcpy(&gap, &rules[i].threshold, sizeof(Range))
            column = &table.columns[rules[i].feature]
            high = value_at(column, gap.high)[0]
            rules[i].threshold = (
                INFINITY if isnan(high) else midpoint(value_at(column, gap.low)[0], high)
            )
            rules[i].flags &= ~HOLDS_GAP


cdef inline void decide_missing(Rule* rule, bint left_is_heavier) noexcept nogil:
    if rule.flags & MISSING_UNDECIDED:
        rule.flags ^= MISSING_UNDECIDED | MISSING_LEFT * left_is_heavier
