"""Walk each row down each tree, a block of rows at a time."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, reserve
from graftwood.tree.arrivals cimport record, start_sums, write_means
from graftwood.tree.descent cimport MAX_PAIRS, Batch, Block, Walker, find_exits
from graftwood.tree.level_slots cimport fill_bits, fill_ranks
from graftwood.tree.matrix cimport INT8
from graftwood.tree.packed cimport MAX_NARROW, N_RANKED_TREES, PackedNode

cdef enum:
    MIN_BLOCK_BYTES = 1 << 18
    MAX_BLOCK_BYTES = 1 << 23
    RUN_BLOCK_BYTES = 1 << 15
    # Rounding this many slots takes as long as a step takes longer in place: on bytes, or not.
    BYTES_PER_STEP = 2
    SLOTS_PER_STEP = 16
    # Rows are reordered within spans of X that stay in the cache.
    SPAN_BYTES = 1 << 24
    MIN_SPAN_ROWS = 512     # fewer gain too little


cdef int walk_rows(PackedTrees packed, Matrix X, Task task, Output output) except -1:
    # A row that has many more slots than its paths have splits is read in place.
    cdef Py_ssize_t n_trees = task.stop_tree - task.first_tree
    cdef double per_step = BYTES_PER_STEP if X.cell_type >= INT8 else SLOTS_PER_STEP
    cdef bint is_rounded = (
        X.is_sparse or packed.n_slots > packed.n_value_slots
        or packed.n_slots <= per_step * packed.path_length * n_trees / packed.n_trees
    )
    cdef Py_ssize_t start = 0, width = output.width, n_slots = packed.n_slots if is_rounded else 0
    cdef Py_ssize_t size = min(block_rows(packed, X, n_slots, width), task.n_rows)
    cdef Buffer buffer = Buffer()
    cdef double* sums = <double*>reserve(buffer, size * (8 * width + 4 * n_slots))
    cdef Block block = Block(NULL, NULL, sums, size, False)
    if is_rounded:
        block.values = <int32_t*>(sums + size * width)
    cdef Watch watch = Watch(0, 0)
    with nogil:
        if X.is_sparse:
            memset(block.values, 0, 4 * size * n_slots)
        while start < task.n_rows:
            block.rows, block.size = task.rows + start, min(size, task.n_rows - start)
            if is_rounded:
                block.has_unknowns = X.round_rows(packed, block.rows, block.size, block.values)
                fill_bits(packed, block.values, block.size)
            start_sums(&block, output, task.first_tree > 0)
            route_block(packed, X, &block, task, output, &watch)
            write_means(&block, output)
            X.clear_rows(packed, block.rows, block.size, block.values)
            start += block.size
    return 0


cdef int group_rows(PackedTrees packed, Matrix X, Task task) except -1:
    """Reorder the task's rows, which are consecutive, by their leaf in the first tree.

    Rows that end near each other in one tree tend to in the rest. Taken together, they share cache
    lines, lanes wait less for one another, and a sieve can skip more.
    """
    cdef Py_ssize_t start, span = max(SPAN_BYTES // (8 * X.n_features), MIN_SPAN_ROWS)
    for start in range(0, task.n_rows - MIN_SPAN_ROWS + 1, span):
        group_span(packed, X, task.rows + start, min(span, task.n_rows - start))
    return 0


cdef int group_span(PackedTrees packed, Matrix X, int32_t* rows, Py_ssize_t n) except -1:
    cdef Py_ssize_t i, first = rows[0]
    cdef double groups_per_leaf = min(1.0, (n - 1.0) / (packed.trees[0].n_splits + 1))
    cdef Buffer buffer = Buffer()
    cdef int32_t* groups = <int32_t*>reserve(buffer, 4 * (2 * n + 1))
    cdef int32_t* starts = groups + n
    walk_rows(packed, X, Task(rows, n, 0, 1, NULL, 0), Output(groups, NULL, 0, 1, NULL, first, n))
    memset(starts, 0, 4 * (n + 1))
    for i in range(n):
        groups[i] = <int32_t>(groups[i] * groups_per_leaf)
        starts[groups[i] + 1] += 1
    for i in range(n):
        starts[i + 1] += starts[i]
    for i in range(n):
        rows[starts[groups[i]]] = first + i
        starts[groups[i]] += 1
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


cdef int route_block(
    PackedTrees packed, Matrix X, const Block* block, Task task, Output output, Watch* watch
) except -1 nogil:
    cdef Py_ssize_t tree, place
    cdef const uint8_t* skipped = task.skipped
    cdef Batch batch
    batch.n_pairs = 0
    for tree in range(task.first_tree, task.stop_tree):
        if packed.n_tables and tree % N_RANKED_TREES == 0:
            run(packed, X, block, &batch, output)
        fill_ranks(packed, tree, block.values, block.size)
        if skipped != NULL:
            skipped = task.skipped + tree * task.skipped_stride
        place = 0
        while place < block.size:
            place = add_pairs(packed, X, &batch, tree, place, block, skipped)
            if batch.n_pairs == MAX_PAIRS:
                run(packed, X, block, &batch, output)
                poll(watch, 100 * MAX_PAIRS)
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
    find_exits(packed, X, block, batch)
    record(packed, block, batch, output)
    batch.n_pairs = 0
