"""Route many rows through many trees.

Splits are packed into 16-byte forks, and both sides of a comparison are rounded to float32.
Rounding keeps order, so unequal floats settle the matter. Equal floats, missing values and
categories take the exact rule instead.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.tree.matrix cimport Matrix
from graftwood.tree.rules cimport Rule

import numpy as np

cdef extern from "<math.h>" nogil:
    bint islessgreater(float, float)

cdef enum:
    N_WALKERS = 256
    MIN_BLOCK_BYTES = 1 << 18
    MAX_BLOCK_BYTES = 1 << 22


cdef struct Fork:
    float threshold
    int32_t feature
    int32_t child[2]    # how many forks further on, or ~leaf


cdef struct Source:
    # Where a fork's exact rule is.
    int32_t rule
    int32_t levels


cdef struct PackedTree:
    Py_ssize_t n_splits
    Fork* forks
    Source* sources         # NULL if each split is one rule with no levels
    const Rule* rules
    const uint16_t* levels
    const double* values


cdef struct Walker:
    # One row on its way down one tree.
    const Fork* fork
    int32_t offset      # of the row in the block
    int32_t slot        # where its leaf is to be written


cdef struct Batch:
    # Up to N_WALKERS pairs of a tree and a row. Slots count through the rows first.
    Py_ssize_t first_tree, n_trees, first_row, n_rows
    const uint8_t* skipped  # NULL, or for each tree one bit for each row
    Py_ssize_t skipped_stride
    int32_t leaves[N_WALKERS]


@cython.final
cdef class Router:
    """Some trees, packed for prediction. Any number of threads may use one at once."""

    cdef list arrays
    cdef PackedTree* trees
    cdef Py_ssize_t n_trees, n_features, width, block_rows
    cdef tuple value_shape

    def __init__(self, trees):
        storage = np.empty(len(trees) * sizeof(PackedTree), np.uint8)
        self.arrays = [storage]
        self.trees = <PackedTree*>data_of(storage)
        self.n_trees, self.n_features = len(trees), trees[0].n_features
        self.value_shape = trees[0].leaf_values.shape[1:]
        self.width = self.value_shape[0] * self.value_shape[1]
        cdef Py_ssize_t i, n_splits = 0
        for i in range(self.n_trees):
            self.pack(trees[i], &self.trees[i])
            n_splits += self.trees[i].n_splits
        # Each tree is fetched once for a block of rows, so large trees call for large blocks.
        cdef Py_ssize_t block_bytes = 8 * sizeof(Fork) * n_splits // self.n_trees
        block_bytes = min(max(block_bytes, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
        self.block_rows = max(1, block_bytes // (self.n_features * <Py_ssize_t>sizeof(float)))

    cdef int pack(self, tree, PackedTree* packed) except -1:
        packed.n_splits = tree.n_leaves - 1
        forks = np.empty(max(1, packed.n_splits) * sizeof(Fork), np.uint8)
        plain = len(tree.rules) == packed.n_splits and len(tree.levels) == 0
        sources = np.empty(0 if plain else packed.n_splits * sizeof(Source), np.uint8)
        self.arrays += [forks, sources, tree.rules, tree.levels, tree.leaf_values]
        packed.forks = <Fork*>data_of(forks)
        packed.sources = NULL if plain else <Source*>data_of(sources)
        packed.rules = <const Rule*>data_of(tree.rules)
        packed.levels = <const uint16_t*>data_of(tree.levels)
        packed.values = <const double*>data_of(tree.leaf_values)
        link_forks(tree.is_split, packed)
        return 0

    def leaves(self, X, skipped, Py_ssize_t start, Py_ssize_t stop):
        """The leaf that each of these rows reaches in each tree, or -1 if the pair is skipped."""
        result = np.empty((self.n_trees, stop - start), np.int32)
        self.route(Matrix(X), skipped, start, stop, <int32_t*>data_of(result), NULL)
        return result.T

    def sums(self, X, skipped, Py_ssize_t start, Py_ssize_t stop):
        """For each of these rows, the sum of the leaf values that it reaches."""
        result = np.zeros((stop - start, *self.value_shape))
        self.route(Matrix(X), skipped, start, stop, NULL, <double*>data_of(result))
        return result

    cdef int route(
        self, Matrix X, const uint8_t[:, ::1] skipped, Py_ssize_t start, Py_ssize_t stop,
        int32_t* leaves, double* sums,
    ) except -1:
        if X.n_features != self.n_features:
            raise ValueError(f"X has {X.n_features} features; the trees have {self.n_features}.")
        cdef Py_ssize_t block_stop, p = X.n_features, first = start
        cdef size_t block_bytes = min(self.block_rows, stop - start) * p * sizeof(float)
        cdef Buffer buffer = Buffer()
        cdef float* block = <float*>reserve(buffer, block_bytes)
        cdef Watch watch = Watch(0, 0)
        cdef Batch batch
        batch.skipped = NULL
        if skipped is not None:
            batch.skipped, batch.skipped_stride = &skipped[0, 0], skipped.shape[1]
        with nogil:
            if X.is_sparse:
                memset(block, 0, block_bytes)
            while start < stop:
                block_stop = min(start + self.block_rows, stop)
                X.round_rows(start, block_stop, block)
                batch.first_tree, batch.first_row = 0, start
                while batch.first_tree < self.n_trees:
                    batch.n_rows = min(N_WALKERS, block_stop - batch.first_row)
                    batch.n_trees = min(
                        max(1, N_WALKERS // (block_stop - start)), self.n_trees - batch.first_tree
                    )
                    self.descend(X, block + (batch.first_row - start) * p, &batch)
                    if sums == NULL:
                        write_leaves(&batch, leaves + batch.first_row - first, stop - first)
                    else:
                        self.add_values(&batch, sums + (batch.first_row - first) * self.width)
                    poll(&watch, 10 * N_WALKERS)
                    batch.first_row += batch.n_rows
                    if batch.first_row == block_stop:
                        batch.first_tree, batch.first_row = batch.first_tree + batch.n_trees, start
                X.clear_rows(start, block_stop, block)
                start = block_stop
        return 0

    cdef void descend(self, Matrix X, const float* block, Batch* batch) noexcept nogil:
        """Move all walkers one level at a time, so that their cache misses overlap."""
        cdef Walker walkers[N_WALKERS]
        cdef Walker walker
        cdef Py_ssize_t tree, row, i, side, n_kept, slot = 0, n_walking = 0
        cdef int32_t child
        cdef float value
        for tree in range(batch.first_tree, batch.first_tree + batch.n_trees):
            for row in range(batch.n_rows):
                walkers[n_walking] = Walker(self.trees[tree].forks, row * X.n_features, slot)
                batch.leaves[slot] = -1
                n_walking += not is_skipped(batch, tree, batch.first_row + row)
                slot += 1
        while n_walking:
            n_kept = 0
            for i in range(n_walking):
                walker = walkers[i]
                value = block[walker.offset + walker.fork.feature]
                side = value > walker.fork.threshold
                if not islessgreater(value, walker.fork.threshold):
                    side = self.exact_side(X, batch, walker.fork, walker.slot)
                child = walker.fork.child[side]
                batch.leaves[walker.slot] = ~child
                walker.fork += child
                walkers[n_kept] = walker
                n_kept += child >= 0
            n_walking = n_kept

    cdef Py_ssize_t exact_side(
        self, Matrix X, const Batch* batch, const Fork* fork, Py_ssize_t slot
    ) noexcept nogil:
        cdef const PackedTree* tree = &self.trees[batch.first_tree + slot // batch.n_rows]
        if tree.n_splits == 0:
            return 0
        cdef Source source = Source(fork - tree.forks, 0)
        if tree.sources != NULL:
            source = tree.sources[source.rule]
        return not X.goes_left(
            batch.first_row + slot % batch.n_rows,
            tree.rules + source.rule,
            tree.levels + source.levels,
        )

    cdef void add_values(self, const Batch* batch, double* sums) noexcept nogil:
        cdef Py_ssize_t tree, row, k, width = self.width
        cdef const int32_t* leaves = &batch.leaves[0]
        cdef const double* values
        for tree in range(batch.first_tree, batch.first_tree + batch.n_trees):
            values = self.trees[tree].values
            for row in range(batch.n_rows):
                if leaves[row] >= 0:
                    for k in range(width):
                        sums[row * width + k] += values[leaves[row] * width + k]
            leaves += batch.n_rows


cdef inline bint is_skipped(const Batch* batch, Py_ssize_t tree, Py_ssize_t row) noexcept nogil:
    if batch.skipped == NULL:
        return False
    return batch.skipped[tree * batch.skipped_stride + (row >> 3)] >> (row & 7) & 1


cdef void write_leaves(const Batch* batch, int32_t* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t tree
    for tree in range(batch.n_trees):
        memcpy(
            out + (batch.first_tree + tree) * stride, &batch.leaves[tree * batch.n_rows],
            batch.n_rows * sizeof(int32_t),
        )


cdef int link_forks(const uint8_t[::1] is_split, PackedTree* tree) except -1:
    cdef Fork* forks = tree.forks
    cdef int32_t[::1] waiting = np.empty(tree.n_splits + 1, np.int32)
    cdef int32_t i, n_waiting = 0, split = 0, leaf = 0, parent = 0, side = 0
    cdef Source source = Source(0, 0)
    cdef const Rule* rule
    cdef Py_ssize_t node
    # The root is written as its own left child, which is all that a lone leaf needs.
    forks[0].threshold, forks[0].feature, forks[0].child[1] = 0, 0, ~0
    for node in range(is_split.shape[0]):
        forks[parent].child[side] = split - parent if is_split[node] else ~leaf
        if is_split[node]:
            rule = &tree.rules[source.rule]
            forks[split].threshold = NAN if rule.n_levels else <float>rule.threshold
            forks[split].feature = rule.feature
            if tree.sources != NULL:
                tree.sources[split] = source
            for i in range(1 + rule.n_surrogates):
                source.rule += 1
                source.levels += rule[i].n_levels
            waiting[n_waiting] = parent = split
            n_waiting, split, side = n_waiting + 1, split + 1, 0
        elif n_waiting:
            n_waiting, leaf, side = n_waiting - 1, leaf + 1, 1
            parent = waiting[n_waiting]
    return 0
