# What becomes of the leaves that rows reach: they are listed, or their values are summed.

from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from graftwood.tree.descent cimport Batch, Block
from graftwood.tree.nonzeros cimport NonZeros, add_nonzeros
from graftwood.tree.packed cimport NO_VOTE, PackedTrees

cdef extern from *:
    ctypedef double* Sums "double* __restrict"  # which are apart from what is added to them


cdef struct Task:
    # Some rows of X, to be taken through a range of the trees.
    int32_t* rows
    Py_ssize_t n_rows, first_tree, stop_tree
    const uint8_t* skipped  # for each tree, a bit for each row that it must leave out; or NULL
    Py_ssize_t skipped_stride


cdef struct Output:
    # `leaves` or `sums` is NULL. They have room for `n_rows` rows of X, from `first_row` on.
    int32_t* leaves     # tree after tree
    double* sums
    Py_ssize_t width    # of a row of `sums`
    double divisor
    void* nonzeros      # the leaves' values as `NonZeros`, or NULL
    Py_ssize_t first_row, n_rows


cdef struct Sifted:
    # One tree's leaf for each place in a block.
    Py_ssize_t n_pairs, tree
    const uint16_t* leaves


ctypedef fused Pairs:
    Batch
    Sifted


cdef struct Arrival:
    Py_ssize_t tree, place, leaf


cdef inline Arrival arrival(PackedTrees packed, const Pairs* pairs, Py_ssize_t i) noexcept nogil:
    if Pairs is Sifted:
        return Arrival(pairs.tree, i, pairs.leaves[i])
    else:
        return Arrival(pairs.trees[i], pairs.places[i], packed.leaves[pairs.exits[i]])


cdef inline double* sums_of(Output output, Py_ssize_t row) noexcept nogil:
    return output.sums + (row - output.first_row) * output.width


cdef inline void start_sums(const Block* block, Output output, bint resumes) noexcept nogil:
    cdef Py_ssize_t i, width = output.width
    memset(block.sums, 0, block.size * width * sizeof(double))
    for i in range(block.size if resumes else 0):
        memcpy(block.sums + i * width, sums_of(output, block.rows[i]), width * sizeof(double))


cdef inline void write_means(const Block* block, Output output) noexcept nogil:
    cdef Py_ssize_t i, k, width = output.width
    cdef double* means
    for i in range(block.size if width else 0):
        means = sums_of(output, block.rows[i])
        for k in range(width):
            means[k] = block.sums[i * width + k] / output.divisor


cdef inline void record(
    PackedTrees packed, const Block* block, const Pairs* pairs, Output output
) noexcept nogil:
    cdef Py_ssize_t i, row
    cdef Arrival at
    if output.sums == NULL:
        for i in range(pairs.n_pairs):
            at = arrival(packed, pairs, i)
            row = block.rows[at.place] - output.first_row
            output.leaves[at.tree * output.n_rows + row] = at.leaf
    elif output.nonzeros != NULL:
        for i in range(pairs.n_pairs):
            at = arrival(packed, pairs, i)
            add_nonzeros(
                <NonZeros>output.nonzeros, at.tree, at.leaf, block.sums + at.place * packed.width
            )
    elif packed.width == 1:
        add_values(packed, pairs, 1, block.sums)
    elif packed.width == 2 and (Pairs is Sifted or not packed.all_vote):
        add_values(packed, pairs, 2, block.sums)
    else:
        add_votes(packed, pairs, block.sums)


cdef inline void add_votes(PackedTrees packed, const Pairs* pairs, double* sums) noexcept nogil:
    cdef Py_ssize_t i, vote, width = packed.width
    cdef Arrival at
    for i in range(pairs.n_pairs):
        at = arrival(packed, pairs, i)
        if Pairs is Sifted:
            vote = packed.trees[at.tree].votes[at.leaf]
        else:
            vote = packed.votes[pairs.exits[i]]
        if vote != NO_VOTE:
            sums[at.place * width + vote] += 1
        else:
            add_leaf(values_at(packed, at, width), width, sums + at.place * width)


cdef inline void add_values(
    PackedTrees packed, const Pairs* pairs, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Arrival at
    for i in range(pairs.n_pairs):
        at = arrival(packed, pairs, i)
        add_leaf(values_at(packed, at, width), width, sums + at.place * width)


cdef inline const double* values_at(PackedTrees packed, Arrival at, size_t width) noexcept nogil:
    return packed.trees[at.tree].values + at.leaf * width


cdef inline void add_leaf(const double* values, Py_ssize_t width, Sums sums) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(width):
        sums[k] += values[k]
