"""Route many rows through many trees, a block of rows at a time."""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.tree.descent cimport MAX_PAIRS, Batch, Block, Walker, find_exits
from graftwood.tree.packed cimport NO_VOTE, PackedNode, PackedTrees
from graftwood.tree.matrix cimport Matrix

import numpy as np

cdef enum:
    MIN_BLOCK_BYTES = 1 << 18
    MAX_BLOCK_BYTES = 1 << 23


cdef struct Output:
    # One of the two is NULL.
    int32_t* leaves     # tree after tree
    double* sums
    Py_ssize_t first_row, n_rows


@cython.final
cdef class Router:
    """Some trees, ready for prediction. Any number of threads may use one at once."""

    cdef PackedTrees packed
    cdef Py_ssize_t block_rows

    def __init__(self, trees):
        self.packed = PackedTrees(trees)
        # Each tree is fetched once for a block of rows, so large trees call for large blocks.
        cdef Py_ssize_t n_nodes = self.packed.n_nodes
        cdef Py_ssize_t n_bytes = 16 * sizeof(PackedNode) * n_nodes // self.packed.n_trees
        n_bytes = min(max(n_bytes, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
        self.block_rows = max(1, n_bytes // (4 * self.packed.n_features))

    def leaves(self, X, skipped, Py_ssize_t start, Py_ssize_t stop):
        """The leaf that each of these rows reaches in each tree, or -1 if the pair is skipped."""
        result = np.full((self.packed.n_trees, stop - start), -1, np.int32)
        cdef Output output = Output(<int32_t*>data_of(result), NULL, start, stop - start)
        self.route(Matrix(X), skipped, output)
        return result.T

    def means(self, X, skipped, Py_ssize_t start, Py_ssize_t stop, double divisor):
        """For each of these rows, the sum of the leaf values that it reaches, over `divisor`."""
        result = np.zeros((stop - start,) + self.packed.value_shape)
        cdef Output output = Output(NULL, <double*>data_of(result), start, stop - start)
        cdef Py_ssize_t i
        self.route(Matrix(X), skipped, output)
        for i in range((stop - start) * self.packed.width):
            output.sums[i] /= divisor
        return result

    cdef int route(self, Matrix X, const uint8_t[:, ::1] skipped, Output output) except -1:
        if X.n_features != self.packed.n_features:
            raise ValueError(f"X has {X.n_features} features, not {self.packed.n_features}.")
        cdef Py_ssize_t i, start = output.first_row, stop = start + output.n_rows
        cdef Py_ssize_t size = min(self.block_rows, output.n_rows)
        cdef Py_ssize_t width = self.packed.width if output.sums != NULL else 0
        cdef Buffer buffer = Buffer()
        cdef double* sums = <double*>reserve(buffer, size * (8 * width + 4 * X.n_features + 16) + 4)
        cdef int32_t* spare = <int32_t*>(sums + size * width)
        cdef Block block = Block(spare + 4 * size + 1, spare + 3 * size + 1, sums, size, False)
        cdef const uint8_t* bits = NULL
        cdef Py_ssize_t bits_stride = 0
        if skipped is not None:
            bits, bits_stride = &skipped[0, 0], skipped.shape[1]
        cdef Watch watch = Watch(0, 0)
        with nogil:
            if X.is_sparse:
                memset(block.values, 0, 4 * size * X.n_features)
            while start < stop:
                block.size = min(size, stop - start)
                for i in range(block.size):
                    block.rows[i] = start + i
                block.has_unknowns = X.round_rows(block.rows, block.size, block.values)
                if block.size >= 512 and self.packed.n_trees >= 10 + X.n_features // 8:
                    group_by_first_tree(self.packed, X, &block, spare)
                memset(sums, 0, block.size * width * sizeof(double))
                route_block(self.packed, X, &block, bits, bits_stride, output, &watch)
                for i in range(block.size if width else 0):
                    memcpy(
                        output.sums + (block.rows[i] - output.first_row) * width, sums + i * width,
                        width * sizeof(double),
                    )
                X.clear_rows(block.rows, block.size, block.values)
                start += block.size
        return 0


cdef void group_by_first_tree(
    PackedTrees packed, Matrix X, Block* block, int32_t* spare
) noexcept nogil:
    """Rows that end near each other in one tree tend to in the rest. Taken together, they share
    cache lines, and lanes wait less for one another."""
    cdef Py_ssize_t i, start = 0, size = block.size, n_leaves = packed.trees[0].n_splits + 1
    cdef int32_t* groups = spare
    cdef int32_t* rows = spare + size
    cdef int32_t* starts = spare + 2 * size
    cdef double groups_per_leaf = min(1.0, (size - 1.0) / n_leaves)
    cdef Batch batch
    memset(starts, 0, 4 * (size + 1))
    while start < size:
        batch.n_pairs = 0
        add_pairs(packed, &batch, 0, start, block, NULL)
        find_exits(packed, X, block, &batch)
        for i in range(batch.n_pairs):
            groups[start + i] = <int32_t>(packed.leaves[batch.exits[i]] * groups_per_leaf)
            starts[groups[start + i] + 1] += 1
        start += batch.n_pairs
    for i in range(size):
        starts[i + 1] += starts[i]
    for i in range(size):
        rows[starts[groups[i]]] = block.rows[i]
        starts[groups[i]] += 1
    X.clear_rows(block.rows, size, block.values)
    memcpy(block.rows, rows, 4 * size)
    X.round_rows(block.rows, size, block.values)


cdef int route_block(
    PackedTrees packed, Matrix X, const Block* block, const uint8_t* skipped,
    Py_ssize_t skipped_stride, Output output, Watch* watch,
) except -1 nogil:
    cdef Py_ssize_t tree, place
    cdef Batch batch
    batch.n_pairs = 0
    for tree in range(packed.n_trees):
        place = 0
        while place < block.size:
            place = add_pairs(packed, &batch, tree, place, block, skipped)
            if batch.n_pairs == MAX_PAIRS:
                run(packed, X, block, &batch, output)
                poll(watch, 100 * MAX_PAIRS)
        if skipped != NULL:
            skipped += skipped_stride
    run(packed, X, block, &batch, output)
    return 0


cdef inline Py_ssize_t add_pairs(
    PackedTrees packed, Batch* batch, int32_t tree, int32_t start, const Block* block,
    const uint8_t* skipped,
) noexcept nogil:
    """Add as many of the block's rows as are sure to fit, and return the next place."""
    cdef Py_ssize_t row, n_pairs = batch.n_pairs, n_features = packed.n_features
    cdef int32_t place, stop = min(block.size, start + MAX_PAIRS - n_pairs)
    cdef Walker walker = Walker(block.values + start * n_features, packed.trees[tree].root, 0)
    for place in range(start, stop):
        walker.pair = n_pairs
        batch.trees[n_pairs], batch.places[n_pairs], batch.walkers[n_pairs] = tree, place, walker
        walker.row += n_features
        n_pairs += 1
        if skipped != NULL:
            row = block.rows[place]
            n_pairs -= skipped[row >> 3] >> (row & 7) & 1
    batch.n_pairs = n_pairs
    return stop


cdef void run(
    PackedTrees packed, Matrix X, const Block* block, Batch* batch, Output output
) noexcept nogil:
    cdef Py_ssize_t i, row
    find_exits(packed, X, block, batch)
    if output.sums == NULL:
        for i in range(batch.n_pairs):
            row = block.rows[batch.places[i]] - output.first_row
            output.leaves[batch.trees[i] * output.n_rows + row] = packed.leaves[batch.exits[i]]
    elif packed.width == 1:
        add_values(packed, batch, 1, block.sums)
    elif packed.width == 2 and not packed.all_vote:
        add_values(packed, batch, 2, block.sums)
    else:
        add_votes(packed, batch, block.sums)
    batch.n_pairs = 0


cdef inline void add_votes(PackedTrees packed, const Batch* batch, double* sums) noexcept nogil:
    cdef Py_ssize_t i, vote, width = packed.width
    for i in range(batch.n_pairs):
        vote = packed.votes[batch.exits[i]]
        if vote != NO_VOTE:
            sums[batch.places[i] * width + vote] += 1
        else:
            add_leaf(packed, batch, i, width, sums)


cdef inline void add_values(
    PackedTrees packed, const Batch* batch, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(batch.n_pairs):
        add_leaf(packed, batch, i, width, sums)


cdef inline void add_leaf(
    PackedTrees packed, const Batch* batch, Py_ssize_t pair, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t k, leaf = packed.leaves[batch.exits[pair]]
    for k in range(width):
        sums[batch.places[pair] * width + k] += (
            packed.trees[batch.trees[pair]].values[leaf * width + k]
        )
