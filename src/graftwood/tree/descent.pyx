"""The inner loop of prediction. descent.pxd describes it."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from graftwood.simd cimport by_order
from graftwood.tree.packed cimport (
    ASK_SURROGATES, IS_MASK, IS_RANKED, LAST_BIT, UNKNOWN, PackedNode, PackedTree, RankTable,
    Source, node_at, rounded,
)

cdef extern from * nogil:
    bint unlikely(bint)  # Cython's own hint to the C compiler

cdef enum:
    UNSURE = ASK_SURROGATES     # in place of a side
    LATER_STEPS = 3


cdef struct Plain:
    char unused

cdef struct WithMissing:
    # Of missing values and categories.
    const uint8_t* missing_sides

cdef struct WithRanks:
    const uint8_t* missing_sides
    const RankTable* tables

ctypedef fused Routing:
    Plain
    WithMissing
    WithRanks


cdef void find_exits(
    PackedTrees packed, Matrix X, const Block* block, Batch* batch
) noexcept nogil:
    if packed.n_rank_tables > 1:
        descend(WithRanks(packed.missing_sides, packed.rank_tables), packed, X, block, batch)
    elif block.has_unknowns or packed.has_subsets:
        descend(WithMissing(packed.missing_sides), packed, X, block, batch)
    else:
        descend(Plain(0), packed, X, block, batch)


cdef inline void descend(
    Routing routing, PackedTrees packed, Matrix X, const Block* block, Batch* batch
) noexcept nogil:
    """In each round, take a few quick steps and one sure one, and drop those that have arrived."""
    cdef const PackedNode* nodes = packed.nodes
    cdef Walker* walkers = batch.walkers
    cdef Walker walker
    cdef uint32_t side, child
    cdef Py_ssize_t i, n_kept, n_walking = batch.n_pairs, n_steps = packed.first_steps
    while n_walking:
        for i in range(N_LANES - 1):
            walkers[n_walking + i] = walkers[0]
        for i in range((n_walking + N_LANES - 1) // N_LANES):
            step(routing, nodes, walkers + i * N_LANES, n_steps)
        n_kept, n_steps = 0, LATER_STEPS
        for i in range(n_walking):
            walker = walkers[i]
            side = side_at(routing, nodes, walker.handle, walker.row)
            if unlikely(side >= UNSURE):
                side = exact_side(packed, X, block, batch, walker)
            child = node_at(nodes, walker.handle).child[side]
            batch.exits[walker.pair] = walker.handle + side
            walkers[n_kept] = Walker(walker.row, child, walker.pair)
            n_kept += child != walker.handle
        n_walking = n_kept


cdef inline void step(
    Routing routing, const PackedNode* nodes, Walker* walkers, Py_ssize_t n_steps
) noexcept nogil:
    """Move eight in step, so that their loads overlap. Each waits if unsure or at its last node."""
    cdef uint32_t handles[N_LANES]
    cdef const PackedNode* node
    cdef int32_t side
    cdef Py_ssize_t lane
    for lane in range(N_LANES):
        handles[lane] = walkers[lane].handle
    for _ in range(n_steps):
        for lane in range(N_LANES):
            node = node_at(nodes, handles[lane])
            if Routing is Plain:
                handles[lane] = by_order(
                    walkers[lane].row[node.feature], node.threshold, node.child[0], handles[lane],
                    node.child[1],
                )
            else:
                side = side_at(routing, nodes, handles[lane], walkers[lane].row)
                handles[lane] = by_order(side, 1, node.child[0], node.child[1], handles[lane])
    for lane in range(N_LANES):
        walkers[lane].handle = handles[lane]


cdef inline uint32_t side_at(
    Routing routing, const PackedNode* nodes, uint32_t handle, const int32_t* row
) noexcept nogil:
    """0 for left, 1 for right, or at least UNSURE."""
    cdef const PackedNode* node = node_at(nodes, handle)
    cdef int32_t value, side, is_mask, is_ranked, level, compared, threshold = node.threshold
    cdef const RankTable* table
    if Routing is Plain:
        value = row[node.feature]
        return UNSURE if unlikely(value == threshold) else value > threshold
    else:
        value, is_mask = row[node.feature & (IS_RANKED - 1)], node.feature >= IS_MASK
        if Routing is WithRanks:
            is_ranked = -(node.feature & IS_RANKED != 0)  # all ones, or none
            table = &routing.tables[(threshold & is_ranked) >> 16]
            level = level_of(value, table.unseen)
            compared = is_ranked & (threshold & ~0xFFFF | table.ranks[level]) | ~is_ranked & value
        else:
            level, compared = level_of(value, rounded(LAST_BIT)), value
        side = is_mask & threshold >> (level & LAST_BIT) | ~is_mask & (compared > threshold)
        side |= UNSURE * ((value == threshold) | (threshold == UNKNOWN))
        return by_order(value, UNKNOWN, side, routing.missing_sides[handle >> 1], 0)


cdef inline int level_of(int32_t value, uint32_t highest) noexcept nogil:
    """Undo the rounding of a level's code. Unseen levels, which are negative, get the highest."""
    cdef uint32_t bits = min(<uint32_t>value, highest)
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
