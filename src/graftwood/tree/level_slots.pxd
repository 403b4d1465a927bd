# Fill the slots that stand for a row's levels, from its rounded values. packed.pxd describes them.

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from graftwood.tree.packed cimport LAST_LEVEL, UNKNOWN, PackedTrees, RankTable, rounded


cdef inline int level_of(int32_t value, uint32_t highest) noexcept nogil:
    """Undo the rounding of a level's code. Unseen levels, which are negative, get the highest."""
    cdef uint32_t bits = min(<uint32_t>value, highest)
    cdef float level
    memcpy(&level, &bits, 4)
    return <int>level


cdef inline void fill_bits(PackedTrees packed, int32_t* rows, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t i, slot, source, n_slots = packed.n_slots
    cdef int32_t value, bits
    for slot in range(packed.n_value_slots, packed.n_value_slots + packed.n_bit_slots):
        source = packed.value_slots[packed.features[slot]]
        for i in range(n_rows):
            value = rows[i * n_slots + source]
            bits = 1 | 2 << level_of(value, rounded(LAST_LEVEL))
            rows[i * n_slots + slot] = UNKNOWN if value == UNKNOWN else bits


cdef inline void fill_ranks(
    PackedTrees packed, Py_ssize_t tree, int32_t* rows, Py_ssize_t n_rows
) noexcept nogil:
    """This overwrites those of the tree that came N_RANKED_TREES before."""
    cdef Py_ssize_t i, k, n_slots = packed.n_slots
    cdef RankTable table
    cdef int32_t value, rank
    for k in range(packed.trees[tree].n_tables):
        table = (<const RankTable*>packed.rank_tables.data)[packed.trees[tree].first_table + k]
        for i in range(n_rows):
            value = rows[i * n_slots + table.level_slot]
            rank = 2 * table.ranks[level_of(value, table.unseen)]
            rows[i * n_slots + table.rank_slot] = UNKNOWN if value == UNKNOWN else rank
