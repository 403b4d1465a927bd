"""The inner loop of prediction. descent.pxd describes it."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from graftwood.tree.forks cimport (
    IS_MASK, LAST_BIT, UNKNOWN, Fork, PackedTree, Source, fork_at, rounded,
)

cdef extern from * nogil:
    bint unlikely(bint)  # Cython's own hint to the C compiler


cdef struct Plain:
    char unused

cdef struct Wary:
    char unused

ctypedef fused Caution:
    Plain
    Wary    # of missing values and categories


cdef struct Context:
    # What the exact rule needs.
    const PackedTree* trees
    void* X
    const Block* block
    const Batch* batch


cdef void find_leaves(
    PackedTrees packed, Matrix X, const Block* block, Batch* batch
) noexcept nogil:
    cdef Context context = Context(packed.trees, <void*>X, block, batch)
    cdef Py_ssize_t i
    for i in range(batch.n_pairs, batch.n_pairs + N_LANES if batch.n_pairs else 0):
        batch.trees[i], batch.places[i] = batch.trees[i - 1], batch.places[i - 1]
    for i in range(0, batch.n_pairs, 8):
        if block.has_unknowns or packed.has_subsets:
            descend(<const Wary*>NULL, packed, &context, batch, i)
        else:
            descend(<const Plain*>NULL, packed, &context, batch, i)


cdef inline void descend(
    const Caution* caution, PackedTrees packed, const Context* context, Batch* batch,
    Py_ssize_t first,
) noexcept nogil:
    """Take eight pairs down in step, so that their loads overlap. A lane waits at its last fork."""
    cdef const Fork* forks = packed.forks
    cdef const int32_t* rows[N_LANES]
    cdef size_t handles[N_LANES]
    cdef size_t child, moved = 1
    cdef Py_ssize_t lane
    for lane in range(N_LANES):
        handles[lane] = packed.trees[batch.trees[first + lane]].root
        rows[lane] = context.block.values + batch.places[first + lane] * packed.n_features
    while moved:
        for lane in range(N_LANES):
            child = step(caution, forks, handles[lane], rows[lane], NULL, context, first + lane)
            handles[lane] = child
        moved = 0
        for lane in range(N_LANES):
            child = step(caution, forks, handles[lane], rows[lane], NULL, context, first + lane)
            moved |= child ^ handles[lane]
            handles[lane] = child
    for lane in range(N_LANES):
        batch.leaves[first + lane] = step(
            caution, forks, handles[lane], rows[lane], packed.leaves, context, first + lane
        )


cdef inline uint32_t step(
    const Caution* caution, const Fork* forks, size_t handle, const int32_t* row,
    const int32_t* leaves, const Context* context, Py_ssize_t pair,
) noexcept nogil:
    """Return the next fork, or with `leaves` the leaf."""
    cdef const Fork* fork = fork_at(forks, handle)
    cdef const int32_t* choices = &fork.child[0]
    if leaves != NULL:
        choices = leaves + handle
    cdef int32_t is_mask, feature = fork.feature
    if Caution is Wary:
        feature &= IS_MASK - 1
    cdef int32_t value = row[feature], threshold = fork.threshold
    cdef uint32_t left = choices[0], right = choices[1]
    if unlikely(value == threshold):
        return choices[exact_side(context, pair, handle)]
    if Caution is Plain:
        return right if value > threshold else left
    else:
        if unlikely(max(value, threshold) == UNKNOWN):
            return choices[exact_side(context, pair, handle)]
        is_mask = fork.feature >= IS_MASK
        return choices[is_mask & threshold >> bit_of(value) | ~is_mask & (value > threshold)]


cdef inline int bit_of(int32_t value) noexcept nogil:
    """Undo the rounding of a level's code."""
    cdef uint32_t bits = min(<uint32_t>value, <uint32_t>rounded(LAST_BIT))
    cdef float level
    memcpy(&level, &bits, 4)
    return <int>level


cdef Py_ssize_t exact_side(const Context* context, Py_ssize_t pair, size_t handle) noexcept nogil:
    cdef const PackedTree* tree = &context.trees[context.batch.trees[pair]]
    if tree.n_splits == 0:
        return 0
    cdef Source source = Source((handle - tree.root) // 2, 0)
    if tree.sources != NULL:
        source = tree.sources[source.rule]
    return not (<Matrix>context.X).goes_left(
        context.block.rows[context.batch.places[pair]], tree.rules + source.rule,
        tree.levels + source.levels,
    )
