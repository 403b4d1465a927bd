"""Score candidates by any criterion. They wait in a block, and one call scores them all."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy, memset

from graftwood.criteria.base cimport Block, Summary, Traits, summary_of
from graftwood.criteria.blocks cimport has_raised, this_thread
from graftwood.growth.data.sorting cimport avx2, code_of, position_of
from graftwood.growth.scoring.best_split cimport try_update
from graftwood.growth.scoring.bins cimport sum_bins, sum_equal
from graftwood.growth.scoring.constraints cimport is_monotonic
from graftwood.growth.scoring.kernels cimport Blocks, add_row, take_from_total
from graftwood.growth.scoring.node cimport ROUNDING, checked
from graftwood.growth.scoring.row_table cimport MAX_NARROW_WIDTH
from graftwood.growth.scoring.sparse_gini cimport estimate_gains
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.simd cimport add_fours, cloned_int, cloned_void, greatest, inlined_int, inlined_void

cdef enum:
    # A block should stay in the nearest cache; with NumPy, calls cost more than misses.
    MAX_CANDIDATES = 256
    BLOCK_DOUBLES = 1 << 11
    NUMPY_BLOCK_DOUBLES = 1 << 15
    MIN_CANDIDATES = 16


cdef struct Steps:
    # What moves to the left side in turn: sorted rows, or with no keys, bins of one code each.
    const Key* keys
    uint32_t lowest_code
    const double* stats
    Py_ssize_t count


@cython.final
cdef class BlockScorer:
    def __init__(self, NodeLoader loader):
        self.loader, self.node = loader, &loader.node
        self.numbers, self.cut_buffer, self.row_buffer = Buffer(), Buffer(), Buffer()
        self.ceilings = Buffer()

    cdef int prepare(self) except -1:
        """Make room for the statistics of the loader's criterion."""
        cdef Py_ssize_t width = self.loader.width
        self.size, self.gain_is_due, self.thread = 0, False, this_thread()
        self.capacity = min(MAX_CANDIDATES, BLOCK_DOUBLES // width)
        if self.loader.traits.holds_gil:
            self.capacity = NUMPY_BLOCK_DOUBLES // width
        if self.capacity < MIN_CANDIDATES or self.loader.n_statistics == 0:  # which is slow
            self.capacity = MIN_CANDIDATES
        self.capacity -= self.capacity % 4
        self.scores_in_vectors = width <= MAX_NARROW_WIDTH and not self.loader.traits.reads_rows
        self.cuts = <Cut*>reserve(self.cut_buffer, self.capacity * sizeof(Cut))
        self.lefts = <double*>reserve(self.numbers, (self.capacity + 3) * (width + 1) * 8)
        self.running = self.lefts + self.capacity * width
        self.right, self.best_left = self.running + width, self.running + 2 * width
        self.scores = self.running + 3 * width
        return 0

    cdef int order_rows(self, const Key* keys) except -1 nogil:
        """Show the criterion the node's rows in the order of the keys."""
        cdef const Node* node = self.node
        cdef int32_t* rows = <int32_t*>reserve(self.row_buffer, node.n_rows * sizeof(int32_t))
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            rows[i] = node.rows[position_of(keys[i])]
        self.rows = rows
        cdef Summary summary = summary_of(node.total, rows)
        self.loader.criterion.start_scan(&summary)
        return 0

    cdef int add_sorted(self, const Key* keys, Py_ssize_t n, const double* before) except -1 nogil:
        """Add the thresholds between sorted rows. `before` sums the rows below them, or is NULL."""
        if self.node.stats == NULL:
            return add_sparse_rows(self, keys, n, before)
        return add_thresholds(self, keys, 0, self.node.stats, n - 1, before)

    cdef int add_bins(self, Bins bins, double* memory) except -1 nogil:
        """Add the thresholds between bins of one code each, whose histogram `memory` can hold."""
        sum_wide_bins(self.node, &bins, memory)
        return add_thresholds(self, NULL, bins.low, memory, bins.count - 1, NULL)

    cdef int add_two_codes(self, const Codes* codes, uint32_t rarer) except -1 nogil:
        return add_one_side(self, codes, rarer)

    cdef void fill_bins(self, Bins bins, double* out) noexcept nogil:
        sum_wide_bins(self.node, &bins, out)

    cdef int flush(self) except -1 nogil:
        """Score the waiting candidates, and keep the best."""
        if self.direction or self.limits.min_weight > 0:
            drop_disallowed(self)
        cdef Py_ssize_t size = self.size
        if size == 0:
            return 0
        self.size = 0
        if self.scores_in_vectors:  # of which a whole one costs less than a part
            while size % 4:
                copy_fours(self.lefts, self.lefts + size * self.node.width, self.node.width)
                self.cuts[size], size = self.cuts[0], size + 1
        score(self, self.lefts, self.lefts, size, self.loader.traits.has_proxy, self.scores)
        cdef double top = checked(self.loader.criterion, greatest(avx2, self.scores, size))
        if top >= self.best.score - self.best.tolerance and top > -INFINITY:
            keep_best(self, size, top)
        # With no statistics, the criterion may read every row.
        return poll(&self.watch, size * (self.loader.n_statistics or self.node.n_rows))

    cdef int finish(self) except -1 nogil:
        """Flush, and work out the best candidate's gain, which can be costly."""
        self.flush()
        if self.gain_is_due:
            self.best.gain, self.gain_is_due = gain_between(self, self.best_left, self.best_left), 0
        return 0

    cdef int bound_gains(self, const double* stats, Py_ssize_t n, double* out) except -1 nogil:
        """The most that a split can gain if its left side is between entries i and i + 1."""
        cdef Py_ssize_t i, width = self.node.width
        score(self, stats, stats + width, n, False, out)
        for i in range(n):
            if out[i] == -INFINITY:  # a side is empty
                out[i] = gain_between(self, stats + i * width, stats + (i + 1) * width)
            else:
                out[i] = checked(self.loader.criterion, out[i] + self.node.cost)
        return 0


# Each of the next three tells the compiler the common widths, whose sums stay in registers.

cdef cloned_void sum_wide_bins(const Node* loaded, const Bins* bins, double* out) noexcept nogil:
    cdef Node node = loaded[0]
    if node.width == 4:
        node.width = 4
        sum_bins(<const Blocks*>NULL, &node, bins[0], out)
    elif node.width == 8:
        node.width = 8
        sum_bins(<const Blocks*>NULL, &node, bins[0], out)
    else:
        sum_bins(<const Blocks*>NULL, &node, bins[0], out)


cdef cloned_int add_one_side(BlockScorer self, const Codes* codes, uint32_t rarer) except -1 nogil:
    cdef Node node = self.node[0]
    cdef double* out = self.running
    cdef double[4] narrow = [0, 0, 0, 0]
    if node.width == 4:
        node.width = 4
        sum_equal(<const Blocks*>NULL, &node, codes.codes, rarer, narrow)
        copy_fours(narrow, out, 4)
    else:
        memset(out, 0, node.width * sizeof(double))
        sum_equal(<const Blocks*>NULL, &node, codes.codes, rarer, out)
    if rarer != codes.span.low:
        take_from_total(<const Blocks*>NULL, &node, out)
    return add_candidate(self, out, codes.span.low)


cdef cloned_int add_thresholds(
    BlockScorer self, const Key* keys, uint32_t lowest_code, const double* stats, Py_ssize_t count,
    const double* before,
) except -1 nogil:
    cdef Steps steps = Steps(keys, lowest_code, stats, count)  # as an argument, it would stall
    if self.node.width == 4:
        return add_steps(self, steps, before, 4)
    if self.node.width == 8:
        return add_steps(self, steps, before, 8)
    if self.node.width == 12:
        return add_steps(self, steps, before, 12)
    return add_steps(self, steps, before, self.node.width)


cdef inline inlined_void start_running(
    BlockScorer self, const double* before, Py_ssize_t width
) noexcept nogil:
    if before == NULL:
        memset(self.running, 0, width * sizeof(double))
    else:
        copy_fours(before, self.running, width)


cdef inline inlined_int add_steps(
    BlockScorer self, Steps steps, const double* before, Py_ssize_t width
) except -1 nogil:
    cdef Py_ssize_t start = 0, stop
    start_running(self, before, width)
    while start < steps.count:
        stop = min(steps.count, start + self.capacity - self.size)
        if steps.keys == NULL:
            add_some(self, steps, start, stop, width, False, True)
        elif self.limits.min_rows:
            add_some(self, steps, start, stop, width, True, True)
        else:
            add_some(self, steps, start, stop, width, True, False)
        start = stop
        if 8 * self.size > 7 * self.capacity:
            self.flush()
    return 0


cdef cloned_int add_sparse_rows(
    BlockScorer self, const Key* keys, Py_ssize_t n, const double* before
) except -1 nogil:
    """A candidate costs far more than a row, so Gini puts forward only those that could win."""
    cdef Py_ssize_t i
    cdef double* ceilings = NULL
    cdef double needed = 0
    if self.loader.is_gini and 1e-100 < self.node.weight < 1e100:  # so that squares fit
        ceilings = <double*>reserve(self.ceilings, n * sizeof(double))
        start_running(self, before, self.node.width)
        estimate_gains(
            self.node, self.limits, self.loader.y.shape[1], keys, n, self.running, ceilings,
            &self.sure_gain,
        )
        needed = self.sure_gain
        while n > 1 and ceilings[n - 2] < needed:
            n -= 1
    if n > 1:
        start_running(self, before, self.node.width)
    for i in range(n - 1):
        add_row(<const Blocks*>NULL, self.node, position_of(keys[i]), self.running)
        if code_of(keys[i]) != code_of(keys[i + 1]) and (ceilings == NULL or ceilings[i] >= needed):
            add_candidate(self, self.running, code_of(keys[i]))
    return 0


cdef inline inlined_void add_some(
    BlockScorer self, Steps steps, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t width,
    bint by_keys, bint counts_rows,
) noexcept nogil:
    """Every step is written, and only thresholds are kept, so that no branch is needed."""
    cdef double registers[MAX_NARROW_WIDTH]
    cdef double* running = &registers[0] if width <= MAX_NARROW_WIDTH else self.running
    cdef Py_ssize_t i, size = self.size, n_left = <Py_ssize_t>self.running[N_ROWS]
    cdef Py_ssize_t is_kept, fewest = self.limits.min_rows, most = self.node.n_rows - fewest
    cdef const double* step
    cdef double* lefts = self.lefts
    cdef Cut* cuts = self.cuts
    cdef Cut cut = Cut(0, self.best.scan)
    copy_fours(self.running, running, width)
    for i in range(start, stop):
        if by_keys:
            step = steps.stats + position_of(steps.keys[i]) * width
            cut.code, n_left = code_of(steps.keys[i]), n_left + 1
            is_kept = cut.code != code_of(steps.keys[i + 1])
        else:
            step, cut.code = steps.stats + i * width, steps.lowest_code + i
            is_kept, n_left = step[N_ROWS] > 0, n_left + <Py_ssize_t>step[N_ROWS]
        add_fours(step, running, running, lefts + size * width, width)
        cuts[size] = cut
        size += is_kept & (not counts_rows or (fewest <= n_left) & (n_left <= most))
    copy_fours(running, self.running, width)
    self.size = size


cdef inline int score(
    BlockScorer self, const double* left, const double* not_right, Py_ssize_t size, bint by_proxy,
    double* out,
) except -1 nogil:
    cdef Block block = Block(
        size, self.node.width, left, not_right, self.node.total, self.rows, by_proxy, self.right,
        out,
    )
    self.loader.criterion._score_block(<void*>self.loader.criterion, &block)
    return -has_raised(self.thread)


cdef cloned_int keep_best(BlockScorer self, Py_ssize_t size, double top) except -1 nogil:
    cdef BestSplit* best = self.best
    cdef const Traits* traits = self.loader.traits
    # A proxy's units are unknown, so its own size has to stand in for the node's cost.
    cdef double tolerance = ROUNDING * min(fabs(top), DBL_MAX)
    best.tolerance = tolerance if traits.has_proxy else max(tolerance, self.node.tolerance)
    cdef double earlier_gain = best.gain
    cdef Py_ssize_t found = earliest(self, size, max(top, best.score) - best.tolerance)
    if found == size or not try_update(best, self.scores[found], self.cuts[found]):
        return 0
    if not traits.has_proxy:
        best.gain += self.node.cost
    elif not traits.is_split_score:
        self.gain_is_due, best.gain = True, earlier_gain  # which bounds may still be held to
        memcpy(self.best_left, self.lefts + found * self.node.width, 8 * self.node.width)
    return 0


cdef inline Py_ssize_t earliest(BlockScorer self, Py_ssize_t size, double needed) noexcept nogil:
    """The index of the earliest cut that has this score, or `size`. Both loops make vectors."""
    cdef int64_t cut, least = INT64_MAX, found = 0
    cdef Py_ssize_t i
    for i in range(size):
        memcpy(&cut, self.cuts + i, 8)
        least = min(least, cut | (INT64_MAX if self.scores[i] < needed else 0))
    for i in range(size):
        memcpy(&cut, self.cuts + i, 8)
        found = max(found, size - i if cut == least else 0)
    return size - found


cdef inline Summary right_side(BlockScorer self, const double* not_right) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(self.node.width):
        self.right[k] = self.node.total[k] - not_right[k]
    return summary_of(self.right, self.rows + <Py_ssize_t>not_right[N_ROWS])


cdef double gain_between(
    BlockScorer self, const double* before, const double* after
) except? -1 nogil:
    """The gain of a split with `before` on the left, and all but `after` on the right."""
    cdef Summary left = summary_of(before, self.rows), right = right_side(self, after)
    cdef double result = self.node.cost
    if left.n_rows:
        result -= left.weight * self.loader.criterion.impurity(&left)
    if right.n_rows and right.weight > 0:
        result -= right.weight * self.loader.criterion.impurity(&right)
    return checked(self.loader.criterion, result)


cdef int drop_disallowed(BlockScorer self) except -1 nogil:
    cdef Py_ssize_t i, n_kept = 0, width = self.node.width
    cdef Summary left, right
    for i in range(self.size):
        left = summary_of(self.lefts + i * width, self.rows)
        if not is_large_enough(self.limits, self.node, left.weight, left.n_rows):
            continue
        if self.direction:
            right = right_side(self, self.lefts + i * width)
            if not right.weight > 0 or not is_monotonic(
                self.limits, self.direction, self.loader.predicted(&left),
                self.loader.predicted(&right),
            ):
                continue
        if n_kept < i:
            memcpy(self.lefts + n_kept * width, self.lefts + i * width, width * sizeof(double))
        self.cuts[n_kept], n_kept = self.cuts[i], n_kept + 1
    self.size = n_kept
    return 0
