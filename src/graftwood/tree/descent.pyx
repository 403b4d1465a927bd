"""The inner loop of prediction. descent.pxd describes it."""

from libc.stdint cimport INT32_MAX, int8_t, uint8_t

from graftwood.simd cimport by_order
from graftwood.tree.matrix cimport INT8, CellType, read
from graftwood.tree.packed cimport UNKNOWN, PackedNode, PackedTree, Source, node_at, rounded

cdef extern from * nogil:
    bint unlikely(bint)  # Cython's own hint to the C compiler


cdef struct Plain:
    char unused

cdef struct WithMissing:
    const int8_t* missing_offsets

cdef struct WithMasks:
    const int8_t* missing_offsets

cdef struct InPlace:
    const int8_t* missing_offsets
    const int32_t* features
    Py_ssize_t stride
    CellType cell_type

cdef struct InBytes:
    const int32_t* features
    Py_ssize_t stride
    const int32_t* rounded  # for each byte

ctypedef fused Routing:
    Plain
    WithMissing
    WithMasks
    InPlace
    InBytes


cdef struct Comparison:
    int32_t value, threshold


cdef int32_t ROUNDED_BYTES[512]  # signed, and then unsigned
cdef int byte
for byte in range(256):
    ROUNDED_BYTES[byte], ROUNDED_BYTES[256 + byte] = rounded(<int8_t>byte), rounded(byte)


cdef void find_exits(
    PackedTrees packed, Matrix X, const Block* block, Batch* batch
) noexcept nogil:
    cdef const int8_t* offsets = packed.missing_offsets
    cdef const int32_t* bytes = &ROUNDED_BYTES[256 * (X.cell_type != INT8)]
    if block.values == NULL and X.cell_type >= INT8:
        descend(InBytes(packed.features, X.stride, bytes), packed, X, block, batch)
    elif block.values == NULL:
        descend(InPlace(offsets, packed.features, X.stride, X.cell_type), packed, X, block, batch)
    elif packed.n_bit_slots:
        descend(WithMasks(offsets), packed, X, block, batch)
    elif block.has_unknowns:
        descend(WithMissing(offsets), packed, X, block, batch)
    else:
        descend(Plain(0), packed, X, block, batch)


cdef inline void descend(
    Routing routing, PackedTrees packed, Matrix X, const Block* block, Batch* batch
) noexcept nogil:
    """In each round, take a few quick steps and one sure one, and drop those that have arrived."""
    cdef const PackedNode* nodes = packed.nodes
    cdef Walker* walkers = batch.walkers
    cdef Walker walker
    cdef Comparison test
    cdef uint32_t side, child
    cdef Py_ssize_t i, n_kept, n_walking = batch.n_pairs, n_steps = packed.first_steps
    if packed.leans_left:
        follow_runs(routing, packed, X, block, batch)
        return
    while n_walking:
        for i in range(N_LANES - 1):
            walkers[n_walking + i] = walkers[0]
        for i in range((n_walking + N_LANES - 1) // N_LANES):
            step(routing, nodes, walkers + i * N_LANES, n_steps)
        n_kept, n_steps = 0, packed.later_steps
        for i in range(n_walking):
            walker = walkers[i]
            test = comparison(routing, nodes, walker.handle, walker.row)
            side = test.value > test.threshold
            if unlikely(test.value == test.threshold):
                side = exact_side(packed, X, block, batch, walker)
            child = node_at(nodes, walker.handle).child[side]
            batch.exits[walker.pair] = walker.handle + side
            walkers[n_kept] = Walker(walker.row, child, walker.pair)
            n_kept += child != walker.handle
        n_walking = n_kept


cdef inline void follow_runs(
    Routing routing, PackedTrees packed, Matrix X, const Block* block, Batch* batch
) noexcept nogil:
    """Rows that are mostly zeros go left at nearly every split, to the next node in memory.

    The processor predicts that, and reads far ahead without waiting for each comparison.
    """
    cdef const PackedNode* nodes = packed.nodes
    cdef Walker walker
    cdef Comparison test
    cdef uint32_t side, child
    for walker in batch.walkers[:batch.n_pairs]:
        while True:
            test = comparison(routing, nodes, walker.handle, walker.row)
            while test.value < test.threshold:
                if node_at(nodes, walker.handle).child[0] == walker.handle:
                    break
                walker.handle += 2
                test = comparison(routing, nodes, walker.handle, walker.row)
            side = test.value > test.threshold
            if unlikely(test.value == test.threshold):
                side = exact_side(packed, X, block, batch, walker)
            child = node_at(nodes, walker.handle).child[side]
            if child == walker.handle:
                break
            walker.handle = child
        batch.exits[walker.pair] = walker.handle + side


cdef inline void step(
    Routing routing, const PackedNode* nodes, Walker* walkers, Py_ssize_t n_steps
) noexcept nogil:
    """Move eight in step, so that their loads overlap. Each waits if unsure or at its last node."""
    cdef uint32_t handles[N_LANES]
    cdef const PackedNode* node
    cdef Comparison test
    cdef Py_ssize_t lane
    for lane in range(N_LANES):
        handles[lane] = walkers[lane].handle
    for _ in range(n_steps):
        for lane in range(N_LANES):
            node = node_at(nodes, handles[lane])
            test = comparison(routing, nodes, handles[lane], walkers[lane].row)
            handles[lane] = by_order(
                test.value, test.threshold, node.child[0], handles[lane], node.child[1]
            )
    for lane in range(N_LANES):
        walkers[lane].handle = handles[lane]


cdef inline Comparison comparison(
    Routing routing, const PackedNode* nodes, uint32_t handle, const int32_t* row
) noexcept nogil:
    cdef const PackedNode* node = node_at(nodes, handle)
    cdef int32_t cell, value, is_mask, threshold = node.threshold
    cdef const char* address
    if Routing is InBytes or Routing is InPlace:
        address = <const char*>row + routing.features[node.slot] * routing.stride
    if Routing is InBytes:
        value = routing.rounded[<uint8_t>address[0]]
    elif Routing is InPlace:
        value = cell = rounded(read(address, routing.cell_type))
    elif Routing is WithMasks:
        cell, is_mask = row[node.slot & INT32_MAX], node.slot >> 31  # all ones, or none
        value, threshold = cell & (threshold | ~is_mask), (threshold & ~is_mask) - is_mask
    else:
        value = cell = row[node.slot]
    if Routing is not Plain and Routing is not InBytes:
        value = by_order(cell, UNKNOWN, value, threshold + routing.missing_offsets[handle >> 1], 0)
    return Comparison(value, threshold)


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
