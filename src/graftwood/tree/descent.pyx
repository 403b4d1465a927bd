"""The inner loop of prediction. descent.pxd describes it."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from graftwood.simd cimport by_order
from graftwood.tree.forks cimport (
    ASK_SURROGATES, IS_MASK, LAST_BIT, UNKNOWN, Fork, PackedTree, Source, fork_at, rounded,
)

cdef extern from * nogil:
    bint unlikely(bint)  # Cython's own hint to the C compiler

cdef enum:
    UNSURE = ASK_SURROGATES     # in place of a side
    LATER_STEPS = 3


cdef struct Plain:
    char unused

cdef struct Wary:
    # Of missing values and categories.
    const uint8_t* missing_sides

ctypedef fused Caution:
    Plain
    Wary


cdef void find_exits(
    PackedTrees packed, Matrix X, const Block* block, Batch* batch
) noexcept nogil:
    if block.has_unknowns or packed.has_subsets:
        descend(Wary(packed.missing_sides), packed, X, block, batch)
    else:
        descend(Plain(0), packed, X, block, batch)


cdef inline void descend(
    Caution caution, PackedTrees packed, Matrix X, const Block* block, Batch* batch
) noexcept nogil:
    """In each round, take a few quick steps and one sure one, and drop those that have arrived."""
    cdef const Fork* forks = packed.forks
    cdef Walker* walkers = batch.walkers
    cdef Walker walker
    cdef uint32_t side, child
    cdef Py_ssize_t i, n_kept, n_walking = batch.n_pairs, n_steps = packed.first_steps
    while n_walking:
        for i in range(N_LANES - 1):
            walkers[n_walking + i] = walkers[0]
        for i in range((n_walking + N_LANES - 1) // N_LANES):
            hurry(caution, forks, walkers + i * N_LANES, n_steps)
        n_kept, n_steps = 0, LATER_STEPS
        for i in range(n_walking):
            walker = walkers[i]
            side = side_at(caution, forks, walker.handle, walker.row)
            if unlikely(side >= UNSURE):
                side = exact_side(packed, X, block, batch, walker)
            child = fork_at(forks, walker.handle).child[side]
            batch.exits[walker.pair] = walker.handle + side
            walkers[n_kept] = Walker(walker.row, child, walker.pair)
            n_kept += child != walker.handle
        n_walking = n_kept


cdef inline void hurry(
    Caution caution, const Fork* forks, Walker* walkers, Py_ssize_t n_steps
) noexcept nogil:
    """Move eight in step, so that their loads overlap. Each waits if unsure or at its last fork."""
    cdef uint32_t handles[N_LANES]
    cdef const Fork* fork
    cdef int32_t side
    cdef Py_ssize_t lane
    for lane in range(N_LANES):
        handles[lane] = walkers[lane].handle
    for _ in range(n_steps):
        for lane in range(N_LANES):
            fork = fork_at(forks, handles[lane])
            if Caution is Plain:
                handles[lane] = by_order(
                    walkers[lane].row[fork.feature], fork.threshold, fork.child[0], handles[lane],
                    fork.child[1],
                )
            else:
                side = side_at(caution, forks, handles[lane], walkers[lane].row)
                handles[lane] = by_order(side, 1, fork.child[0], fork.child[1], handles[lane])
    for lane in range(N_LANES):
        walkers[lane].handle = handles[lane]


cdef inline uint32_t side_at(
    Caution caution, const Fork* forks, uint32_t handle, const int32_t* row
) noexcept nogil:
    """0 for left, 1 for right, or at least UNSURE."""
    cdef const Fork* fork = fork_at(forks, handle)
    cdef int32_t value, side, is_mask, threshold = fork.threshold
    if Caution is Plain:
        value = row[fork.feature]
        return UNSURE if unlikely(value == threshold) else value > threshold
    else:
        value, is_mask = row[fork.feature & (IS_MASK - 1)], fork.feature >= IS_MASK
        side = is_mask & threshold >> bit_of(value) | ~is_mask & (value > threshold)
        side |= UNSURE * ((value == threshold) | (threshold == UNKNOWN))
        return by_order(value, UNKNOWN, side, caution.missing_sides[handle >> 1], 0)


cdef inline int bit_of(int32_t value) noexcept nogil:
    """Undo the rounding of a level's code."""
    cdef uint32_t bits = min(<uint32_t>value, <uint32_t>rounded(LAST_BIT))
    cdef float level
    memcpy(&level, &bits, 4)
    return <int>level


cdef uint32_t exact_side(
    PackedTrees packed, Matrix X, const Block* block, const Batch* batch, Walker walker
) noexcept nogil:
    cdef const PackedTree* tree = &packed.trees[batch.trees[walker.pair]]
    cdef Source source = Source((walker.handle - tree.root) // 2, 0)
    if tree.sources != NULL:
        source = tree.sources[source.rule]
    return not X.goes_left(
        block.rows[batch.places[walker.pair]], tree.rules + source.rule, tree.levels + source.levels
    )
