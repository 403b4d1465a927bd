"""Route many rows through many trees.

Both sides of a comparison are rounded to 32 bits. Rounding keeps order, so unequal results settle
the matter. Equal ones, missing values and categories take the exact rule instead.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.tree.forks cimport UNKNOWN, Fork, PackedTree, PackedTrees, Source, fork_at
from graftwood.tree.matrix cimport Matrix

import numpy as np

cdef extern from * nogil:
    bint unlikely(bint)  # Cython's own hint to the C compiler

cdef enum:
    N_LANES = 8
    MAX_PAIRS = 256
    MIN_BLOCK_BYTES = 1 << 17
    MAX_BLOCK_BYTES = 1 << 22


cdef struct Batch:
    # Pairs of a tree and a row of one block, with room to round their number up to whole lanes.
    Py_ssize_t n_pairs
    const int32_t* block    # rounded rows
    Py_ssize_t first_row    # of the block
    bint has_unknowns
    int32_t trees[MAX_PAIRS + N_LANES]
    int32_t rows[MAX_PAIRS + N_LANES]       # within the block
    int32_t leaves[MAX_PAIRS + N_LANES]


cdef struct Output:
    # One of the two is NULL. Both start at the block's first row.
    int32_t* leaves     # tree after tree, `stride` apart
    double* sums
    Py_ssize_t stride


@cython.final
cdef class Router:
    """Some trees, ready for prediction. Any number of threads may use one at once."""

    cdef PackedTrees packed
    cdef Py_ssize_t block_rows

    def __init__(self, trees):
        self.packed = PackedTrees(trees)
        # Each tree is fetched once for a block of rows, so large trees call for large blocks.
        cdef Py_ssize_t n_bytes = 8 * sizeof(Fork) * self.packed.n_forks // self.packed.n_trees
        n_bytes = min(max(n_bytes, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
        self.block_rows = max(1, n_bytes // (4 * self.packed.n_features))

    def leaves(self, X, skipped, Py_ssize_t start, Py_ssize_t stop):
        """The leaf that each of these rows reaches in each tree, or -1 if the pair is skipped."""
        result = np.full((self.packed.n_trees, stop - start), -1, np.int32)
        cdef Output output = Output(<int32_t*>data_of(result), NULL, stop - start)
        self.route(Matrix(X), skipped, start, stop, output)
        return result.T

    def means(self, X, skipped, Py_ssize_t start, Py_ssize_t stop, double divisor):
        """For each of these rows, the sum of the leaf values that it reaches, over `divisor`."""
        result = np.zeros((stop - start,) + self.packed.value_shape)
        cdef Output output = Output(NULL, <double*>data_of(result), 0)
        cdef Py_ssize_t i
        self.route(Matrix(X), skipped, start, stop, output)
        for i in range((stop - start) * self.packed.width):
            output.sums[i] /= divisor
        return result

    cdef int route(
        self, Matrix X, const uint8_t[:, ::1] skipped, Py_ssize_t start, Py_ssize_t stop,
        Output output,
    ) except -1:
        if X.n_features != self.packed.n_features:
            raise ValueError(f"X has {X.n_features} features, not {self.packed.n_features}.")
        cdef Py_ssize_t tree, row, n_rows = min(self.block_rows, stop - start)
        cdef Buffer buffer = Buffer()
        cdef int32_t* block = <int32_t*>reserve(buffer, 4 * n_rows * X.n_features)
        cdef const uint8_t* bits = NULL
        cdef bint skips = skipped is not None
        cdef Watch watch = Watch(0, 0)
        cdef Batch batch
        with nogil:
            if X.is_sparse:
                memset(block, 0, 4 * n_rows * X.n_features)
            while start < stop:
                n_rows = min(n_rows, stop - start)
                batch.n_pairs, batch.block, batch.first_row = 0, block, start
                batch.has_unknowns = X.round_rows(start, start + n_rows, block)
                for tree in range(self.packed.n_trees):
                    if skips:
                        bits = &skipped[tree, 0]
                    row = 0
                    while row < n_rows:
                        row = add_pairs(&batch, tree, row, n_rows, bits)
                        if batch.n_pairs == MAX_PAIRS:
                            run(self.packed, X, &batch, output)
                            poll(&watch, 100 * MAX_PAIRS)
                run(self.packed, X, &batch, output)
                X.clear_rows(start, start + n_rows, block)
                start += n_rows
                if output.sums == NULL:
                    output.leaves += n_rows
                else:
                    output.sums += n_rows * self.packed.width
        return 0


cdef inline Py_ssize_t add_pairs(
    Batch* batch, int32_t tree, int32_t start, Py_ssize_t stop, const uint8_t* skipped
) noexcept nogil:
    """Add as many of the rows as are sure to fit, and return the next one."""
    cdef Py_ssize_t row, n_pairs = batch.n_pairs
    cdef int32_t i, n_new = min(stop - start, MAX_PAIRS - n_pairs)
    for i in range(n_new):
        batch.trees[n_pairs + i], batch.rows[n_pairs + i] = tree, start + i
    if skipped == NULL:
        n_pairs += n_new
    else:
        for i in range(start, start + n_new):
            batch.rows[n_pairs], row = i, batch.first_row + i
            n_pairs += 1 - (skipped[row >> 3] >> (row & 7) & 1)
    batch.n_pairs = n_pairs
    return start + n_new


cdef void run(PackedTrees packed, Matrix X, Batch* batch, Output output) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(batch.n_pairs, batch.n_pairs + N_LANES if batch.n_pairs else 0):
        batch.trees[i], batch.rows[i] = batch.trees[i - 1], batch.rows[i - 1]
    for i in range(0, batch.n_pairs, 8):
        if batch.has_unknowns or packed.has_subsets:
            descend(<const Wary*>NULL, packed, X, batch, i)
        else:
            descend(<const Plain*>NULL, packed, X, batch, i)
    if output.sums == NULL:
        for i in range(batch.n_pairs):
            output.leaves[batch.trees[i] * output.stride + batch.rows[i]] = batch.leaves[i]
    elif packed.width == 1:
        add_values(packed.trees, batch, 1, output.sums)
    elif packed.width == 2:
        add_values(packed.trees, batch, 2, output.sums)
    else:
        add_values(packed.trees, batch, packed.width, output.sums)
    batch.n_pairs = 0


cdef struct Plain:
    char unused

cdef struct Wary:
    char unused

ctypedef fused Caution:
    Plain
    Wary    # of missing values and categories


cdef inline void descend(
    const Caution* caution, PackedTrees packed, Matrix X, Batch* batch, Py_ssize_t first
) noexcept nogil:
    """Take eight pairs down in step, so that their loads overlap. A lane waits at its last fork."""
    cdef const Fork* forks = packed.forks
    cdef const Fork* fork
    cdef const int32_t* rows[N_LANES]
    cdef Py_ssize_t handles[N_LANES]
    cdef Py_ssize_t lane, child, all_children = 0
    cdef int32_t value
    cdef int32_t* leaves = batch.leaves + first
    for lane in range(N_LANES):
        handles[lane] = packed.trees[batch.trees[first + lane]].root
        rows[lane] = batch.block + batch.rows[first + lane] * X.n_features
    while all_children >= 0:
        all_children = -1
        for lane in range(N_LANES):
            fork = fork_at(forks, handles[lane])
            value = rows[lane][fork.feature]
            child = fork.child[value > fork.threshold]
            if unlikely(is_undecided(caution, value, fork.threshold)):
                child = exact_child(packed, X, batch, first + lane, handles[lane])
            handles[lane] = max(handles[lane], child)
            leaves[lane] = child
            all_children &= child
    for lane in range(N_LANES):
        leaves[lane] = ~leaves[lane]


cdef inline bint is_undecided(
    const Caution* caution, int32_t value, int32_t threshold
) noexcept nogil:
    if Caution is Wary:
        return value == threshold or max(value, threshold) == UNKNOWN
    else:
        return value == threshold


cdef Py_ssize_t exact_child(
    PackedTrees packed, Matrix X, const Batch* batch, Py_ssize_t pair, Py_ssize_t handle
) noexcept nogil:
    cdef const PackedTree* tree = &packed.trees[batch.trees[pair]]
    if tree.n_splits == 0:
        return ~0
    cdef Source source = Source((handle - tree.root) // 2, 0)
    if tree.sources != NULL:
        source = tree.sources[source.rule]
    cdef bint goes_left = X.goes_left(
        batch.first_row + batch.rows[pair], tree.rules + source.rule, tree.levels + source.levels
    )
    return fork_at(packed.forks, handle).child[not goes_left]


cdef inline void add_values(
    const PackedTree* trees, const Batch* batch, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t i, k, leaf
    cdef const PackedTree* tree
    cdef double* out
    for i in range(batch.n_pairs):
        tree, leaf, out = &trees[batch.trees[i]], batch.leaves[i], sums + batch.rows[i] * width
        if width > 2 and tree.votes[leaf] >= 0:
            out[tree.votes[leaf]] += 1
        else:
            for k in range(width):
                out[k] += tree.values[leaf * width + k]
