"""Trees packed for prediction, in 16 bytes for each split that rows pass on their way down."""

cimport cython

from graftwood.memory cimport data_of, reserve
from graftwood.tree.rules cimport MISSING_LEFT, RANKED, REVERSED, RankTest, ranks_of

import numpy as np

MAX_NODES = 2**30
NO_RANKS = np.zeros(LAST_BIT + 1, np.uint16)


@cython.final
cdef class PackedTrees:
    def __init__(self, trees):
        n_nodes = sum([max(1, tree.n_leaves - 1) for tree in trees])
        if n_nodes >= MAX_NODES:
            raise ValueError(f"A forest can predict with fewer than {MAX_NODES:,} splits in all.")
        self.arrays = []
        self.nodes = <PackedNode*>self.keep(np.empty(n_nodes * sizeof(PackedNode), np.uint8))
        self.leaves = <int32_t*>self.keep(np.zeros(2 * n_nodes, np.int32))
        self.missing_sides = <uint8_t*>self.keep(np.zeros(n_nodes, np.uint8))
        self.votes, self.all_vote = <uint8_t*>self.keep(np.empty(2 * n_nodes, np.uint8)), True
        self.first_steps = (n_nodes // len(trees)).bit_length() * 5 // 4 - 1
        self.trees = <PackedTree*>self.keep(np.zeros(len(trees) * sizeof(PackedTree), np.uint8))
        self.n_trees, self.n_features = len(trees), trees[0].n_features
        self.value_shape = trees[0].leaf_values.shape[1:]
        self.width = self.value_shape[0] * self.value_shape[1]
        self.rank_table_buffer = Buffer()
        add_rank_table(self, <const uint16_t*>data_of(NO_RANKS), LAST_BIT)
        cdef Py_ssize_t i
        for i in range(self.n_trees):
            self.pack(trees[i], &self.trees[i])

    cdef void* keep(self, array) except? NULL:
        self.arrays.append(array)
        return data_of(array)

    cdef int pack(self, tree, PackedTree* packed) except -1:
        packed.root, packed.n_splits = 2 * self.n_nodes, tree.n_leaves - 1
        packed.rules = <const Rule*>self.keep(tree.rules)
        packed.levels = <const uint16_t*>self.keep(tree.levels)
        packed.values = <const double*>self.keep(tree.leaf_values)
        if len(tree.rules) > packed.n_splits or len(tree.levels):
            packed.sources = <Source*>self.keep(np.empty((packed.n_splits, 2), np.int32))
        self.has_subsets |= len(tree.levels) > 0
        link_nodes(self, tree.is_split, packed)
        self.n_nodes += max(1, packed.n_splits)
        return 0


cdef inline uint8_t vote_of(const double* values, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k, last = 0, n_nonzero = 0
    for k in range(width):
        last = k if values[k] != 0 else last
        n_nonzero += values[k] != 0
    return min(last, NO_VOTE) if n_nonzero == 1 and values[last] == 1 else NO_VOTE


cdef inline void set_test(
    PackedNode* node, const Rule* rule, const uint16_t* levels
) noexcept nogil:
    cdef uint32_t level, listed = 0
    node.feature = rule.feature
    if rule.n_levels == 0:
        node.threshold = rounded(rule.threshold)
    elif rule.flags & RANKED or levels[rule.n_levels - 1] >= LAST_BIT:
        node.threshold = UNKNOWN
    else:
        for level in levels[:rule.n_levels]:
            listed |= 1u << level
        node.feature |= IS_MASK
        node.threshold = listed if rule.flags & REVERSED else ~listed


cdef int add_rank_table(PackedTrees self, const uint16_t* ranks, Py_ssize_t n_levels) except -1:
    self.n_rank_tables += 1
    self.rank_tables = <RankTable*>reserve(
        self.rank_table_buffer, self.n_rank_tables * sizeof(RankTable)
    )
    self.rank_tables[self.n_rank_tables - 1] = RankTable(ranks, rounded(n_levels))
    return 0


cdef int set_rank_test(
    PackedTrees self, PackedNode* node, const Rule* rule, const RankTest* test, Py_ssize_t first
) except -1:
    """The tree's own tables start at `first`. Nodes that do not fit are left to the exact rule."""
    cdef const uint16_t* ranks = ranks_of(test)
    cdef Py_ssize_t number = first
    while number < self.n_rank_tables and self.rank_tables[number].ranks != ranks:
        number += 1
    cdef bint low_goes_left = (ranks[test.n_levels] <= test.cut) == (rule.flags & REVERSED != 0)
    if number < MAX_RANK_TABLES and low_goes_left:
        if number == self.n_rank_tables:
            add_rank_table(self, ranks, test.n_levels)
        node.feature, node.threshold = rule.feature | IS_RANKED, number << 16 | test.cut
    return 0


cdef int link_nodes(PackedTrees self, const uint8_t[::1] is_split, PackedTree* tree) except -1:
    cdef PackedNode* nodes = self.nodes + self.n_nodes
    cdef uint8_t vote
    cdef int32_t[::1] waiting = np.empty(tree.n_splits + 1, np.int32)
    cdef int32_t i, n_waiting = 0, split = 0, leaf = 0, parent = 0, side = 0
    cdef Source source = Source(0, 0)
    cdef const Rule* rule
    cdef const uint16_t* levels
    cdef Py_ssize_t node, first_table = self.n_rank_tables
    # The root is first written as its own left child. For a lone leaf, every row goes left.
    nodes[0].threshold, nodes[0].feature, nodes[0].child[1] = INT32_MAX - 1, 0, tree.root
    for node in range(is_split.shape[0]):
        nodes[parent].child[side] = tree.root + 2 * (split if is_split[node] else parent)
        if is_split[node]:
            rule, levels = &tree.rules[source.rule], tree.levels + source.levels
            set_test(&nodes[split], rule, levels)
            if rule.flags & RANKED:
                set_rank_test(self, &nodes[split], rule, <const RankTest*>levels, first_table)
            self.missing_sides[self.n_nodes + split] = (
                ASK_SURROGATES if rule.n_surrogates else not rule.flags & MISSING_LEFT
            )
            if tree.sources != NULL:
                tree.sources[split] = source
            for i in range(1 + rule.n_surrogates):
                source.rule += 1
                source.levels += rule[i].n_levels
            waiting[n_waiting] = parent = split
            n_waiting, split, side = n_waiting + 1, split + 1, 0
            continue
        vote = vote_of(tree.values + leaf * self.width, self.width)
        self.leaves[tree.root + 2 * parent + side] = leaf
        self.votes[tree.root + 2 * parent + side] = vote
        self.all_vote &= vote != NO_VOTE
        if n_waiting:
            n_waiting, leaf, side = n_waiting - 1, leaf + 1, 1
            parent = waiting[n_waiting]
    return 0
