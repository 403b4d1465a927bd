"""Route many rows through many trees, a block of rows at a time."""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.tree.descent cimport MAX_PAIRS, Batch, Block, Walker, find_exits
from graftwood.tree.level_slots cimport fill_bits, fill_ranks
from graftwood.tree.packed cimport MAX_NARROW, N_RANKED_TREES, NO_VOTE, PackedNode, PackedTrees
from graftwood.tree.matrix cimport INT8, Matrix
from graftwood.tree.nonzeros cimport NonZeros, add_nonzeros

import numpy as np

cdef enum:
    MIN_BLOCK_BYTES = 1 << 18
    MAX_BLOCK_BYTES = 1 << 23
    RUN_BLOCK_BYTES = 1 << 15
    # Rounding this many slots takes as long as a step takes longer in place: on bytes, or not.
    BYTES_PER_STEP = 2
    SLOTS_PER_STEP = 16


cdef struct Output:
    # `leaves` or `sums` is NULL.
    int32_t* leaves     # tree after tree
    double* sums
    double divisor
    void* nonzeros      # the leaves' values as `NonZeros`, or NULL
    Py_ssize_t first_row, n_rows


@cython.final
cdef class Router:
    """Some trees, ready for prediction. Any number of threads may use one at once."""

    cdef PackedTrees packed
    cdef object trees
    cdef NonZeros nonzeros
    cdef Py_ssize_t n_wide_reads

    def __init__(self, trees):
        self.trees, self.packed = trees, PackedTrees(trees)

    def leaves(self, X, skipped, Py_ssize_t start, Py_ssize_t stop):
        """The leaf that each of these rows reaches in each tree, or -1 if the pair is skipped."""
        result = np.full((self.packed.n_trees, stop - start), -1, np.int32)
        cdef Output output = Output(<int32_t*>data_of(result), NULL, 1, NULL, start, stop - start)
        self.route(Matrix(X), skipped, output)
        return result.T

    def means(self, X, skipped, Py_ssize_t start, Py_ssize_t stop, double divisor):
        """For each of these rows, the sum of the leaf values that it reaches, over `divisor`."""
        result = np.empty((stop - start,) + self.packed.value_shape)
        cdef NonZeros nonzeros = self.sparse_values(stop - start)
        cdef double* sums = <double*>data_of(result)
        cdef Output output = Output(NULL, sums, divisor, NULL, start, stop - start)
        if nonzeros is not None:
            output.nonzeros = <void*>nonzeros
        self.route(Matrix(X), skipped, output)
        return result

    cdef NonZeros sparse_values(self, Py_ssize_t n_rows):
        """Listing them reads every leaf, so it waits until as many have been read without it."""
        if self.packed.width > MAX_NARROW and self.nonzeros is None:
            self.n_wide_reads += n_rows * self.packed.n_trees
            if self.n_wide_reads > self.packed.n_nodes:
                self.nonzeros = NonZeros(self.trees)
        return self.nonzeros if self.nonzeros is not None and self.nonzeros.is_sparse else None

    cdef int route(self, Matrix X, const uint8_t[:, ::1] skipped, Output output) except -1:
        cdef PackedTrees packed = self.packed
        if X.n_features != packed.n_features:
            raise ValueError(f"X has {X.n_features} features, not {packed.n_features}.")
        # A row that has many more slots than its paths have splits is read in place.
        cdef double per_step = BYTES_PER_STEP if X.cell_type >= INT8 else SLOTS_PER_STEP
        cdef bint is_rounded = (
            X.is_sparse or packed.n_slots > packed.n_value_slots
            or packed.n_slots <= per_step * packed.path_length
        )
        cdef Py_ssize_t i, start = output.first_row, stop = start + output.n_rows
        cdef Py_ssize_t width = packed.width if output.sums != NULL else 0
        cdef Py_ssize_t n_slots = packed.n_slots if is_rounded else 0
        cdef Py_ssize_t size = min(block_rows(packed, X, n_slots, width), output.n_rows)
        cdef Buffer buffer = Buffer()
        cdef double* sums = <double*>reserve(buffer, size * (8 * width + 4 * n_slots + 16) + 4)
        cdef int32_t* spare = <int32_t*>(sums + size * width)
        cdef Block block = Block(NULL, spare + 3 * size + 1, sums, size, False)
        if is_rounded:
            block.values = block.rows + size
        cdef const uint8_t* bits = NULL
        cdef Py_ssize_t bits_stride = 0
        if skipped is not None:
            bits, bits_stride = &skipped[0, 0], skipped.shape[1]
        cdef Watch watch = Watch(0, 0)
        with nogil:
            if X.is_sparse:
                memset(block.values, 0, 4 * size * n_slots)
            while start < stop:
                block.size = min(size, stop - start)
                for i in range(block.size):
                    block.rows[i] = start + i
                if is_rounded:
                    fill_slots(packed, X, &block)
                    if block.size >= 512 and packed.n_trees >= 10 + packed.n_value_slots // 8:
                        group_by_first_tree(packed, X, &block, spare)
                memset(sums, 0, block.size * width * sizeof(double))
                route_block(packed, X, &block, bits, bits_stride, output, &watch)
                write_means(&block, width, output)
                X.clear_rows(packed, block.rows, block.size, block.values)
                start += block.size
        return 0


cdef Py_ssize_t block_rows(
    PackedTrees packed, Matrix X, Py_ssize_t n_slots, Py_ssize_t width
) noexcept nogil:
    """Each tree is fetched once for a block of rows, so large trees call for large blocks."""
    cdef Py_ssize_t n_bytes = 16 * sizeof(PackedNode) * packed.n_nodes // packed.n_trees
    cdef Py_ssize_t row_bytes = 4 * n_slots if n_slots else packed.n_features * max(X.stride, 1)
    n_bytes = min(max(n_bytes, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
    if packed.leans_left:  # nodes are read in order, so it is the rows that must stay near
        n_bytes = RUN_BLOCK_BYTES
    return max(1, n_bytes // (row_bytes + 8 * width * (width > MAX_NARROW)))


cdef void fill_slots(PackedTrees packed, Matrix X, Block* block) noexcept nogil:
    block.has_unknowns = X.round_rows(packed, block.rows, block.size, block.values)
    fill_bits(packed, block.values, block.size)


cdef inline void write_means(const Block* block, Py_ssize_t width, Output output) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double* means
    for i in range(block.size if width else 0):
        means = output.sums + (block.rows[i] - output.first_row) * width
        for k in range(width):
            means[k] = block.sums[i * width + k] / output.divisor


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
    fill_ranks(packed, 0, block.values, size)
    while start < size:
        batch.n_pairs = 0
        add_pairs(packed, X, &batch, 0, start, block, NULL)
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
    X.clear_rows(packed, block.rows, size, block.values)
    memcpy(block.rows, rows, 4 * size)
    fill_slots(packed, X, block)


cdef int route_block(
    PackedTrees packed, Matrix X, const Block* block, const uint8_t* skipped,
    Py_ssize_t skipped_stride, Output output, Watch* watch,
) except -1 nogil:
    cdef Py_ssize_t tree, place
    cdef Batch batch
    batch.n_pairs = 0
    for tree in range(packed.n_trees):
        if packed.n_tables and tree % N_RANKED_TREES == 0:
            run(packed, X, block, &batch, output)
        fill_ranks(packed, tree, block.values, block.size)
        place = 0
        while place < block.size:
            place = add_pairs(packed, X, &batch, tree, place, block, skipped)
            if batch.n_pairs == MAX_PAIRS:
                run(packed, X, block, &batch, output)
                poll(watch, 100 * MAX_PAIRS)
        if skipped != NULL:
            skipped += skipped_stride
    run(packed, X, block, &batch, output)
    return 0


cdef inline Py_ssize_t add_pairs(
    PackedTrees packed, Matrix X, Batch* batch, int32_t tree, int32_t start, const Block* block,
    const uint8_t* skipped,
) noexcept nogil:
    """Add as many of the block's rows as are sure to fit, and return the next place."""
    cdef Py_ssize_t row, n_pairs = batch.n_pairs, n_slots = packed.n_slots
    cdef int32_t place, stop = min(block.size, start + MAX_PAIRS - n_pairs)
    cdef Walker walker = Walker(NULL, packed.trees[tree].root, 0)
    cdef const int32_t* values = block.values
    for place in range(start, stop):
        walker.pair = n_pairs
        if values != NULL:
            walker.row = values + place * n_slots
        else:
            walker.row = <const int32_t*>(X.cells + block.rows[place] * X.row_stride)
        batch.trees[n_pairs], batch.places[n_pairs], batch.walkers[n_pairs] = tree, place, walker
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
    elif output.nonzeros != NULL:
        for i in range(batch.n_pairs):
            add_nonzeros(
                <NonZeros>output.nonzeros, batch.trees[i], packed.leaves[batch.exits[i]],
                block.sums + batch.places[i] * packed.width,
            )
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
    cdef const double* values = packed.trees[batch.trees[pair]].values + leaf * width
    sums += batch.places[pair] * width
    for k in range(width):
        sums[k] += values[k]
