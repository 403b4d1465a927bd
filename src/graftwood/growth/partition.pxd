cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from graftwood.growth.data.ranked_matrix cimport RankedMatrix, value_at
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport Range
from graftwood.growth.search.splitter cimport NodeSplitter
from graftwood.growth.search.surrogate cimport SurrogateSearch
from graftwood.growth.split_store cimport SplitStore, midpoint
from graftwood.memory cimport Buffer
from graftwood.simd cimport prefetch
from graftwood.tree.matrix cimport read
from graftwood.tree.rules cimport MISSING_LEFT, Rule

cdef enum:
    LOOK_AHEAD = 16
    # Flags on the rules of a tree that is still growing.
    MISSING_UNDECIDED = 64  # the node had no missing values
    HOLDS_GAP = 128         # the threshold holds the indices of the values on either side of it


@cython.final
cdef class Partitioner:
    cdef NodeSplitter splitter
    cdef SurrogateSearch surrogates
    cdef uint32_t* codes    # after `divide`: rows with codes up to `cut` went left
    cdef uint32_t cut
    cdef Buffer code_buffer, side_of_code

    cdef Py_ssize_t divide(self, Sample* out, SplitStore splits) except -1 nogil


cdef inline void leave_gap(Rule* rule, Range gap) noexcept nogil:
    """Values are rarely in the cache. Looked up together at the end, their misses overlap."""
    memcpy(&rule.threshold, &gap, sizeof(Range))
    rule.flags |= HOLDS_GAP


cdef inline const char* beside_gap(RankedMatrix table, const Rule* rule, int side) noexcept nogil:
    """Where the value below the rule's gap is, or for side 1 the value above it."""
    cdef Range gap
    memcpy(&gap, &rule.threshold, sizeof(Range))
    return value_at(&table.columns[rule.feature], gap.high if side else gap.low)


cdef inline void close_gaps(Rule* rules, Py_ssize_t n_rules, RankedMatrix table) noexcept nogil:
    cdef double low, high
    cdef Py_ssize_t i
    for i in range(-LOOK_AHEAD, n_rules):
        if i + LOOK_AHEAD < n_rules and rules[i + LOOK_AHEAD].flags & HOLDS_GAP:
            prefetch(beside_gap(table, &rules[i + LOOK_AHEAD], 0))
            prefetch(beside_gap(table, &rules[i + LOOK_AHEAD], 1))
        if i >= 0 and rules[i].flags & HOLDS_GAP:
            cell_type = table.columns[rules[i].feature].cell_type
            low = read(beside_gap(table, &rules[i], 0), cell_type)
            high = read(beside_gap(table, &rules[i], 1), cell_type)
            rules[i].threshold = INFINITY if isnan(high) else midpoint(low, high)
            rules[i].flags &= ~HOLDS_GAP


cdef inline void decide_missing(Rule* rule, bint left_is_heavier) noexcept nogil:
    if rule.flags & MISSING_UNDECIDED:
        rule.flags ^= MISSING_UNDECIDED | MISSING_LEFT * left_is_heavier
