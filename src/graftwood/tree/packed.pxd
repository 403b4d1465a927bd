# Trees read a row from its slots, which are 32-bit integers:
#
# - A rounded value for each feature. If the trees use few of many features, the row is compact: it
#   has a slot for each of those, after one that all the others share.
# - For each feature whose levels are listed: bit 0, and the bit of the row's level.
# - For each rank table of N_RANKED_TREES trees at a time: twice the rank of the row's level.

cimport cython
from libc.stdint cimport INT32_MAX, int8_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from graftwood.memory cimport Buffer
from graftwood.tree.rules cimport Rule

cdef enum:
    UNKNOWN = 0x7FFFFFFF    # in a slot, a missing value
    LAST_LEVEL = 29         # its bit stands for all the levels from here on, and for unseen ones
    N_RANKED_TREES = 8
    NO_VOTE = 255
    MAX_NARROW = 32         # values in a leaf


cdef struct PackedNode:
    # A row goes left if its slot is below the threshold, right if above, or else by the exact rule.
    int32_t threshold
    int32_t slot        # if its sign bit is set, `threshold` masks the slot, to compare it with 1
    int32_t child[2]    # a node's handle: its own, if the child is a leaf


cdef struct RankTable:
    const uint16_t* ranks
    uint32_t unseen     # the index of unseen levels' rank, rounded
    int32_t level_slot, rank_slot


cdef struct Source:
    # Where a node's exact rule is.
    int32_t rule
    int32_t levels


cdef struct PackedTree:
    int32_t root            # a handle
    int32_t n_splits
    const Rule* rules
    const uint16_t* levels
    Source* sources         # NULL if each split is one rule with no levels
    const double* values
    uint8_t* votes          # its part of `leaf_votes`
    Py_ssize_t first_table, n_tables


@cython.final
cdef class PackedTrees:
    cdef list arrays
    cdef PackedNode* nodes
    cdef int8_t* missing_offsets    # for each node: where a missing value lies from the threshold
    # An exit is a node's handle plus a side that has a leaf. For each exit:
    cdef int32_t* leaves    # the leaf's number
    cdef uint8_t* votes     # the index of its only value, which is 1; or NO_VOTE
    cdef uint8_t* leaf_votes    # the same for each leaf, tree after tree
    cdef PackedTree* trees
    cdef Buffer rank_tables
    cdef Py_ssize_t n_trees, n_nodes, n_features, n_tables, width
    cdef Py_ssize_t n_value_slots, n_bit_slots, n_slots
    cdef bint is_compact
    cdef int32_t* features  # of each value slot, and then of each bit slot
    cdef int32_t* value_slots   # of each feature
    # The splits that a training row passes in all the trees, on average; and where it goes right.
    cdef double path_length, n_right_turns
    cdef bint leans_left
    cdef Py_ssize_t first_steps, later_steps    # to take before looking for rows that have arrived
    cdef bint all_vote
    cdef bint has_thresholds_only   # no rule has levels or surrogates
    cdef tuple value_shape

    cdef void* keep(self, array) except? NULL


cdef inline const PackedNode* node_at(const PackedNode* nodes, Py_ssize_t handle) noexcept nogil:
    """A handle counts in 8 bytes, the largest step that an address can take for free."""
    return <const PackedNode*>(<const char*>nodes + 8 * handle)


cdef inline int32_t rounded(double value) noexcept nogil:
    """An integer that never falls as the value rises: its float32, with zero as 0."""
    cdef float single = <float>value
    cdef int32_t bits
    memcpy(&bits, &single, 4)
    cdef int32_t sign = bits >> 31, size = bits & INT32_MAX
    return UNKNOWN if size > 0x7F800000 else (size ^ sign) - sign
