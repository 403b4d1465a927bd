"""Trees packed for prediction, in 16 bytes for each split that rows pass on their way down."""

cimport cython
from libc.stdint cimport INT32_MIN

from graftwood.memory cimport data_of, reserve
from graftwood.tree.rules cimport MISSING_LEFT, RANKED, REVERSED, RankTest, ranks_of

import numpy as np

MAX_NODES = 2**30
MIN_LATER_STEPS, MAX_LATER_STEPS, ROUNDS_PER_PATH = 3, 16, 6
MIN_RUN = 9  # splits for each right turn or leaf, in trees that lean left
MIN_COMPACT_FEATURES, MAX_COMPACT_SHARE = 64, 0.3


@cython.final
cdef class PackedTrees:
    def __init__(self, trees):
        n_nodes = sum([max(1, tree.n_leaves - 1) for tree in trees])
        if n_nodes >= MAX_NODES:
            raise ValueError(f"A forest can predict with fewer than {MAX_NODES:,} splits in all.")
        self.arrays, self.rank_tables = [], Buffer()
        self.nodes = <PackedNode*>self.keep(np.empty(n_nodes * sizeof(PackedNode), np.uint8))
        self.leaves = <int32_t*>self.keep(np.zeros(2 * n_nodes, np.int32))
        self.missing_offsets = <int8_t*>self.keep(np.empty(n_nodes, np.int8))
        self.votes = <uint8_t*>self.keep(np.empty(2 * n_nodes, np.uint8))
        self.leaf_votes = <uint8_t*>self.keep(np.empty(n_nodes + len(trees), np.uint8))
        self.all_vote = self.has_thresholds_only = True
        self.trees = <PackedTree*>self.keep(np.zeros(len(trees) * sizeof(PackedTree), np.uint8))
        self.n_trees, self.n_features = len(trees), trees[0].n_features
        self.value_shape = trees[0].leaf_values.shape[1:]
        self.width = self.value_shape[0] * self.value_shape[1]
        assign_value_slots(self, trees)
        cdef int32_t[::1] bit_slots = assign_bit_slots(self, trees)
        cdef Py_ssize_t i
        for i in range(self.n_trees):
            pack(self, trees[i], i, bit_slots)
        self.first_steps = (n_nodes // len(trees)).bit_length() * 5 // 4 - 1
        n_steps = int(self.path_length / self.n_trees) // ROUNDS_PER_PATH
        self.later_steps = min(max(n_steps, MIN_LATER_STEPS), MAX_LATER_STEPS)
        self.leans_left = self.path_length > MIN_RUN * (self.n_right_turns + self.n_trees)

    cdef void* keep(self, array) except? NULL:
        self.arrays.append(array)
        return data_of(array)


cdef int assign_value_slots(PackedTrees self, trees) except -1:
    """Compact slots are in order of first use, so that a path tends to read them in order."""
    cdef const Rule* rules
    cdef Py_ssize_t i, n_rules, n_slots = 1
    self.value_slots = <int32_t*>self.keep(np.zeros(self.n_features, np.int32))
    self.features = <int32_t*>self.keep(np.zeros(2 * self.n_features + 1, np.int32))
    for tree in trees if self.n_features >= MIN_COMPACT_FEATURES else ():
        rules, n_rules = <const Rule*>data_of(tree.rules), len(tree.rules)
        for i in range(n_rules):
            if self.value_slots[rules[i].feature] == 0:
                self.value_slots[rules[i].feature] = n_slots
                self.features[n_slots] = rules[i].feature
                n_slots += 1
    self.is_compact = 1 < n_slots < MAX_COMPACT_SHARE * self.n_features
    self.n_slots = self.n_value_slots = n_slots if self.is_compact else self.n_features
    for i in range(0 if self.is_compact else self.n_features):
        self.value_slots[i] = self.features[i] = i
    return 0


cdef assign_bit_slots(PackedTrees self, trees):
    """Return the bit slot of each feature, if any has one."""
    cdef const Rule* rules
    cdef Py_ssize_t i, n_rules
    with_levels = [tree for tree in trees if len(tree.levels)]
    if not with_levels:
        return None
    cdef int32_t[::1] slots = np.zeros(self.n_features, np.int32)
    for tree in with_levels:
        rules, n_rules = <const Rule*>data_of(tree.rules), len(tree.rules)
        for i in range(n_rules):
            if rules[i].n_levels and not rules[i].flags & RANKED and slots[rules[i].feature] == 0:
                slots[rules[i].feature] = self.n_slots
                self.features[self.n_slots] = rules[i].feature
                self.n_slots, self.n_bit_slots = self.n_slots + 1, self.n_bit_slots + 1
    return slots


cdef int pack(PackedTrees self, tree, Py_ssize_t number, const int32_t[::1] bit_slots) except -1:
    cdef PackedTree* packed = &self.trees[number]
    packed.root, packed.n_splits = 2 * self.n_nodes, tree.n_leaves - 1
    packed.rules = <const Rule*>self.keep(tree.rules)
    packed.levels = <const uint16_t*>self.keep(tree.levels)
    packed.values = <const double*>self.keep(tree.leaf_values)
    packed.votes, packed.first_table = self.leaf_votes + self.n_nodes + number, self.n_tables
    if len(tree.rules) > packed.n_splits or len(tree.levels):
        packed.sources = <Source*>self.keep(np.empty((packed.n_splits, 2), np.int32))
        self.has_thresholds_only = False
    set_tests(self, number, bit_slots)
    link_nodes(self, tree.is_split, <const int32_t*>data_of(tree.leaf_sizes), packed)
    self.n_nodes += max(1, packed.n_splits)
    return 0


cdef int set_tests(PackedTrees self, Py_ssize_t number, const int32_t[::1] bit_slots) except -1:
    cdef const PackedTree* tree = &self.trees[number]
    cdef PackedNode* node = self.nodes + self.n_nodes
    cdef int8_t* missing_offsets = self.missing_offsets + self.n_nodes
    cdef Source source = Source(0, 0)
    cdef const Rule* rule
    cdef const uint16_t* levels
    cdef Py_ssize_t split, i
    node.threshold, node.slot, missing_offsets[0] = INT32_MAX - 1, 0, -1  # to a lone leaf, left
    for split in range(tree.n_splits):
        rule, levels = tree.rules + source.rule, tree.levels + source.levels
        if rule.n_levels == 0:
            node.threshold, node.slot = rounded(rule.threshold), self.value_slots[rule.feature]
        elif rule.flags & RANKED:
            node.threshold = 2 * (<const RankTest*>levels).cut + 1
            node.slot = rank_slot(self, number, rule.feature, <const RankTest*>levels)
        else:
            node.threshold, node.slot = mask_of(rule, levels), bit_slots[rule.feature] | INT32_MIN
        missing_offsets[split] = 0 if rule.n_surrogates else -1 if rule.flags & MISSING_LEFT else 1
        if tree.sources != NULL:
            tree.sources[split] = source
        for i in range(1 + rule.n_surrogates):
            source.rule += 1
            source.levels += rule[i].n_levels
        node += 1
    return 0


cdef inline int32_t mask_of(const Rule* rule, const uint16_t* levels) noexcept nogil:
    """The bits of the levels that go right; or bit 0, for the exact rule."""
    cdef int32_t level, listed = 0
    if levels[rule.n_levels - 1] >= LAST_LEVEL:
        return 1
    for level in levels[:rule.n_levels]:
        listed |= 2 << level
    return listed if rule.flags & REVERSED else ~(listed | 1)


cdef int32_t rank_slot(
    PackedTrees self, Py_ssize_t number, int32_t feature, const RankTest* test
) except -1:
    """The slot for a test's table, which is added to the tree's if it is new."""
    cdef PackedTree* tree = &self.trees[number]
    cdef RankTable* tables = <RankTable*>reserve(
        self.rank_tables, (self.n_tables + 1) * sizeof(RankTable)
    ) + tree.first_table
    cdef Py_ssize_t k
    for k in range(tree.n_tables):
        if tables[k].ranks == ranks_of(test):
            return tables[k].rank_slot
    cdef int32_t first = self.n_value_slots + self.n_bit_slots + N_RANKED_TREES * tree.n_tables
    cdef int32_t slot = first + number % N_RANKED_TREES
    tables[tree.n_tables] = RankTable(
        ranks_of(test), rounded(test.n_levels), self.value_slots[feature], slot
    )
    tree.n_tables, self.n_tables = tree.n_tables + 1, self.n_tables + 1
    self.n_slots = max(self.n_slots, slot + 1)
    return slot


cdef inline uint8_t vote_of(const double* values, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k, last = 0, n_nonzero = 0
    if width > MAX_NARROW:
        return NO_VOTE
    for k in range(width):
        last = k if values[k] != 0 else last
        n_nonzero += values[k] != 0
    return last if n_nonzero == 1 and values[last] == 1 else NO_VOTE


cdef int link_nodes(
    PackedTrees self, const uint8_t[::1] is_split, const int32_t* leaf_sizes, PackedTree* tree
) except -1:
    cdef PackedNode* nodes = self.nodes + self.n_nodes
    cdef uint8_t vote
    cdef int32_t[:, ::1] waiting = np.empty((tree.n_splits + 1, 2), np.int32)  # split, depth
    cdef double n_rows = 0, n_steps = 0, n_turns = 0
    cdef int32_t n_waiting = 0, split = 0, leaf = 0, parent = 0, side = 0, depth = 0
    cdef Py_ssize_t node
    nodes[0].child[1] = tree.root  # the root is first written as its own left child
    for node in range(is_split.shape[0]):
        nodes[parent].child[side] = tree.root + 2 * (split if is_split[node] else parent)
        if is_split[node]:
            parent, depth = split, depth + 1
            waiting[n_waiting, 0], waiting[n_waiting, 1] = parent, depth
            n_waiting, split, side = n_waiting + 1, split + 1, 0
            continue
        vote = vote_of(tree.values + leaf * self.width, self.width)
        self.leaves[tree.root + 2 * parent + side] = leaf
        self.votes[tree.root + 2 * parent + side] = tree.votes[leaf] = vote
        self.all_vote &= vote != NO_VOTE
        n_rows, n_steps = n_rows + leaf_sizes[leaf], n_steps + <double>leaf_sizes[leaf] * depth
        n_turns += <double>leaf_sizes[leaf] * (depth - n_waiting)
        if n_waiting:
            n_waiting, leaf, side = n_waiting - 1, leaf + 1, 1
            parent, depth = waiting[n_waiting, 0], waiting[n_waiting, 1]
    self.path_length += n_steps / max(n_rows, 1.0)
    self.n_right_turns += n_turns / max(n_rows, 1.0)
    return 0
