cimport cython
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from graftwood.memory cimport Buffer
from graftwood.tree.rules cimport Rule

cdef enum:
    UNKNOWN = 0x7FFFFFFF    # in place of a missing value, or of a threshold that cannot decide
    IS_MASK = 1 << 30       # in a feature: the threshold has a bit for each level, 1 for right
    IS_RANKED = 1 << 29     # in a feature: the threshold is a rank table's number, and then a cut
    MAX_RANK_TABLES = 1 << 15
    LAST_BIT = 31           # stands for all the levels from here on, and for unknown ones
    ASK_SURROGATES = 2
    NO_VOTE = 255


cdef struct PackedNode:
    int32_t threshold   # rounded
    int32_t feature
    int32_t child[2]    # a node's handle: its own, if the child is a leaf


cdef struct RankTable:
    const uint16_t* ranks
    uint32_t unseen     # the index of unseen levels' rank, rounded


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


@cython.final
cdef class PackedTrees:
    cdef list arrays
    cdef Buffer rank_table_buffer
    cdef PackedNode* nodes
    cdef uint8_t* missing_sides     # for each node: 0 for left, 1 for right, or ASK_SURROGATES
    # An exit is a node's handle plus a side that has a leaf. For each exit:
    cdef int32_t* leaves    # the leaf's number
    cdef uint8_t* votes     # the index of its only value, which is 1; or NO_VOTE
    cdef PackedTree* trees
    cdef RankTable* rank_tables     # the first is for the nodes that have none
    cdef Py_ssize_t n_rank_tables
    cdef Py_ssize_t n_trees, n_nodes, n_features, width
    cdef Py_ssize_t first_steps     # to take before looking for rows that have arrived
    cdef bint has_subsets, all_vote
    cdef tuple value_shape

    cdef void* keep(self, array) except? NULL
    cdef int pack(self, tree, PackedTree* packed) except -1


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
