"""Try a random threshold for each of a node's features, eight at a time: one in each *lane*.

The draws, and so the splits, are those of trying one feature after another. But the lanes share
each pass over the rows, and their look-ups overlap.
"""

cimport cython
from libc.stdint cimport INT32_MAX
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport Codes, Column
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport Range
from graftwood.growth.scoring.best_split cimport start_scan
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Gini, Kernel, Squares, TwoClasses, may_reach, stats_width,
)
from graftwood.growth.scoring.node cimport BLOCKS, ENTROPY, GINI, SQUARES, TWO_CLASSES, Node
from graftwood.growth.search.features cimport note_constant
from graftwood.growth.search.strategy cimport RANDOM_LANES, count
from graftwood.growth.search.thresholds cimport draw_split, draw_threshold
from graftwood.growth.search.workspace cimport begin_scan, evaluate, needs_counts
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.simd cimport (
    add_if_left, bit_length, cloned_int, inlined_int, inlined_void, unaligned, widen_spans,
)

cdef enum:
    N_LANES = 8
    MAX_LOOKED_UP = 12      # the values of so few rows are quicker to compare than to search for
    MAX_SUMMED_WIDTH = 8    # wider statistics fill vectors by themselves


cdef struct Lanes:
    Py_ssize_t count, n_rows
    uint32_t* codes         # N_LANES for each row of the node, and then room for one lane's
    Draw* draws
    const Column* columns[N_LANES]
    int32_t low[N_LANES]
    int32_t high[N_LANES]
    int32_t cuts[N_LANES]   # rows with codes up to these go left
    bint varies[N_LANES]


@cython.final
cdef class RandomSplitter:
    def __init__(self, RankedMatrix table, FeaturePool pool, Workspace work, draws_ranks):
        self.table, self.pool, self.work, self.draws_ranks = table, pool, work, draws_ranks
        self.draw_buffer, self.codes, self.sums = Buffer(), Buffer(), Buffer()

    cdef int search(self, SampleRange here, uint64_t* random) except -1 nogil:
        """Try all the pool's candidates, and return whether any of them varies."""
        count(self.work.strategy, RANDOM_LANES)
        self.draws = <Draw*>reserve(self.draw_buffer, self.pool.n_candidates * sizeof(Draw))
        return search(self, here, random)


cdef cloned_int search(RandomSplitter self, SampleRange here, uint64_t* random) except -1 nogil:
    cdef const Node* node = self.work.node
    cdef Py_ssize_t first = 0
    cdef const int32_t* features
    cdef bint any_varies = False
    cdef Lanes lanes
    lanes.n_rows = node.n_rows
    lanes.codes = <uint32_t*>reserve(self.codes, (N_LANES + 1) * (node.n_rows + 1) * 4)
    while first < self.pool.n_candidates:
        lanes.count, lanes.draws = min(self.pool.n_candidates - first, N_LANES), self.draws + first
        features = self.pool.candidates + first
        if lanes.count <= N_LANES // 2:
            gather(self, features, &lanes, N_LANES // 2)
            any_varies |= draw(self, features, &lanes, here, random)
            find_cuts(&lanes, N_LANES // 2)
        else:
            gather(self, features, &lanes, N_LANES)
            any_varies |= draw(self, features, &lanes, here, random)
            find_cuts(&lanes, N_LANES)
        if node.method == SQUARES:
            score(<const Squares*>NULL, self, &lanes, first)
        elif node.method == TWO_CLASSES:
            score(<const TwoClasses*>NULL, self, &lanes, first)
        elif node.method == GINI:
            score(<const Gini*>NULL, self, &lanes, first)
        elif node.method == ENTROPY:
            score(<const Entropy*>NULL, self, &lanes, first)
        elif node.width <= MAX_SUMMED_WIDTH:
            score(<const Blocks*>NULL, self, &lanes, first)
        else:
            score_wide(self, &lanes, first)
        poll(&self.work.watch, N_LANES * node.n_rows * node.width)
        first += N_LANES
    if node.method == BLOCKS:
        self.work.blocks.finish()
    return any_varies


cdef inline inlined_void gather(
    RandomSplitter self, const int32_t* features, Lanes* lanes, Py_ssize_t n_lanes
) noexcept nogil:
    """Read the lanes' codes, and their spans. Spare lanes repeat the last feature."""
    cdef const Sample* samples = self.work.node.samples
    cdef size_t offset, stride = self.table.columns[0].code_stride
    cdef const char* cells[N_LANES]
    cdef uint32_t masks[N_LANES]
    cdef int32_t low[N_LANES]
    cdef int32_t high[N_LANES]
    cdef uint32_t* codes = lanes.codes
    cdef Py_ssize_t i, lane, n_rows = lanes.n_rows
    for lane in range(N_LANES):
        low[lane], high[lane], masks[lane] = INT32_MAX, 0, 0
    for lane in range(n_lanes):
        lanes.columns[lane] = &self.table.columns[features[min(lane, lanes.count - 1)]]
        cells[lane], masks[lane] = lanes.columns[lane].codes, lanes.columns[lane].code_mask
    for i in range(n_rows):
        offset = samples[i].row * stride
        for lane in range(n_lanes):
            codes[N_LANES * i + lane] = unaligned(cells[lane] + offset)
    # A vector that was written a lane at a time is slow to read at once, so this has its own loop.
    for i in range(n_rows):
        widen_spans(codes + N_LANES * i, masks, low, high)
    lanes.low, lanes.high = low, high


cdef inline inlined_int draw(
    RandomSplitter self, const int32_t* features, Lanes* lanes, SampleRange here, uint64_t* random
) noexcept nogil:
    """Return whether any lane varies."""
    cdef bint any_varies = False
    cdef Py_ssize_t lane
    cdef Range span
    for lane in range(lanes.count):
        span = Range(lanes.low[lane], lanes.high[lane])
        lanes.varies[lane] = span.low != span.high
        any_varies |= lanes.varies[lane]
        if not lanes.varies[lane]:
            note_constant(self.pool, features[lane], here, True)
            lanes.draws[lane].threshold = 0
        elif self.draws_ranks or span.high == lanes.columns[lane].missing_code:
            draw_alone(self, lanes, lane, random)
        else:
            lanes.draws[lane] = Draw(draw_threshold(lanes.columns[lane], span, random), 0, 0, 0)
    return any_varies


cdef void draw_alone(
    RandomSplitter self, Lanes* lanes, Py_ssize_t lane, uint64_t* random
) noexcept nogil:
    """For a lane that needs more than its span. Missing rows that go left get the lowest code."""
    cdef Py_ssize_t i, n_rows = lanes.n_rows
    cdef Range span = Range(lanes.low[lane], lanes.high[lane])
    cdef Codes codes = Codes(lanes.codes + N_LANES * n_rows, n_rows, span, NULL)
    for i in range(n_rows):
        codes.codes[i] = lanes.codes[N_LANES * i + lane]
    lanes.draws[lane] = draw_split(lanes.columns[lane], &codes, n_rows, self.draws_ranks, random)
    for i in range(n_rows if lanes.draws[lane].missing_left else 0):
        lanes.codes[N_LANES * i + lane] = codes.codes[i] * (codes.codes[i] != span.high)


cdef inline inlined_void find_cuts(Lanes* lanes, Py_ssize_t n_lanes) noexcept nogil:
    """`last_code_below`, for all the lanes in step."""
    cdef const double* values[N_LANES]
    cdef double thresholds[N_LANES]
    cdef uint32_t cuts[N_LANES]
    cdef uint32_t n_left[N_LANES]
    cdef uint32_t code, half, widest = 0
    cdef Py_ssize_t i, lane
    for lane in range(n_lanes):
        values[lane] = lanes.columns[lane].values
        thresholds[lane] = lanes.draws[min(lane, lanes.count - 1)].threshold
        cuts[lane], n_left[lane] = lanes.low[lane], lanes.high[lane] - lanes.low[lane]
        widest |= n_left[lane]
    if lanes.n_rows <= MAX_LOOKED_UP:
        for i in range(lanes.n_rows):
            for lane in range(n_lanes):
                code = lanes.codes[N_LANES * i + lane]
                cuts[lane] = max(cuts[lane], code * (values[lane][code] <= thresholds[lane]))
    else:
        for _ in range(bit_length(widest)):
            for lane in range(n_lanes):
                half = n_left[lane] >> 1
                cuts[lane] += half * (values[lane][cuts[lane] + half] <= thresholds[lane])
                n_left[lane] -= half
    for lane in range(N_LANES):
        lanes.cuts[lane] = cuts[lane] if lane < n_lanes else 0
    for lane in range(lanes.count):
        lanes.draws[lane].code = lanes.cuts[lane]


cdef inline inlined_void sum_two(
    const Kernel* kernel, const Node* node, const Lanes* lanes, Py_ssize_t k, double* out
) noexcept nogil:
    """Sum statistics k and k + 1 over the left side of each lane."""
    cdef double first[N_LANES]
    cdef double second[N_LANES]
    cdef double a, b
    cdef Py_ssize_t i, width = stats_width(kernel, node)
    for i in range(N_LANES):
        first[i] = second[i] = 0
    for i in range(lanes.n_rows):
        if Kernel is TwoClasses:
            b = node.samples[i].weight * node.samples[i].label
            a = node.samples[i].weight - b
        else:
            a, b = node.stats[i * width + k], node.stats[i * width + k + 1]
        add_if_left(lanes.codes + N_LANES * i, lanes.cuts, a, first)
        add_if_left(lanes.codes + N_LANES * i, lanes.cuts, b, second)
    for i in range(N_LANES):
        out[N_LANES * k + i], out[N_LANES * (k + 1) + i] = first[i], second[i]


cdef inline inlined_int score(
    const Kernel* kernel, RandomSplitter self, const Lanes* lanes, Py_ssize_t first
) except -1 nogil:
    cdef const Node* node = self.work.node
    cdef Py_ssize_t i, k, lane, width = 2 if Kernel is Squares else stats_width(kernel, node)
    cdef double* sums = <double*>reserve(self.sums, N_LANES * (width + 1) * sizeof(double))
    cdef double* n_left = sums + N_LANES * width
    cdef double* left = self.work.left
    if Kernel is Gini or Kernel is Entropy:
        memset(sums, 0, N_LANES * width * sizeof(double))
        for i in range(node.n_rows):
            add_if_left(
                lanes.codes + N_LANES * i, lanes.cuts, node.samples[i].weight,
                sums + N_LANES * node.samples[i].label,
            )
    else:
        for k in range(0, width, 2):
            sum_two(kernel, node, lanes, k, sums)
    memset(n_left, 0, N_LANES * sizeof(double))
    for i in range(node.n_rows if needs_counts(kernel, self.work) else 0):
        add_if_left(lanes.codes + N_LANES * i, lanes.cuts, 1, n_left)
    for lane in range(lanes.count):
        if lanes.varies[lane]:
            for k in range(width):
                left[k] = sums[N_LANES * k + lane]
            if Kernel is Blocks:
                begin_candidate(self, first + lane)
            else:
                start_scan(&self.work.best, first + lane)
            if may_reach(kernel, node, left, self.work.best.min_score):
                evaluate(kernel, self.work, node, left, <Py_ssize_t>n_left[lane], 0)
    return 0


cdef inline inlined_int score_wide(
    RandomSplitter self, const Lanes* lanes, Py_ssize_t first
) except -1 nogil:
    """Sum each lane by itself, over its smaller side."""
    cdef Py_ssize_t i, lane, n_rows = lanes.n_rows
    cdef uint32_t n_right
    cdef Codes sides = Codes(lanes.codes + N_LANES * n_rows, n_rows, Range(0, 1), NULL)
    for lane in range(lanes.count):
        if lanes.varies[lane]:
            n_right = 0
            for i in range(n_rows):
                sides.codes[i] = lanes.codes[N_LANES * i + lane] > <uint32_t>lanes.cuts[lane]
                n_right += sides.codes[i]
            begin_candidate(self, first + lane)
            self.work.blocks.add_two_codes(&sides, 2 * n_right < n_rows)
    return 0


cdef inline int begin_candidate(RandomSplitter self, Py_ssize_t place) except -1 nogil:
    return begin_scan(self.work, place, self.work.monotonic_cst[self.pool.candidates[place]])
