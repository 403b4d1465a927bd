"""Find the best threshold on rank codes, exactly, while sorting very few rows.

A *scan* is one ordering of a node's rows, usually by one feature. A *tally* sums some rows.

1. `fill` stats the rows into bins of neighbouring codes. If each bin has one code, the
   edges between bins are all the candidates that there are.
2. `scan_edges` evaluates the edges, and bounds what a split inside each bin could gain.
3. When every scan has had its turn, `open_bins` picks the bins that could still win.
4. `scan_sorted` evaluates each threshold among their sorted rows.

Small nodes, and criteria with no bound, go straight to the last step.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from graftwood.growth.data.sorting cimport avx2, code_of, position_of, range_of, sort_codes
from graftwood.growth.scoring.best_split cimport evaluate, needs_counts, start_scan
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Gini, Kernel, Squares, TwoClasses, add_row, gain_bound, may_reach, stats_width,
)
from graftwood.growth.scoring.node cimport BATCHED, ENTROPY, GINI, SQUARES, TWO_CLASSES, Node
from graftwood.growth.search.bins cimport N_COPIES, bin_of, count_bins, sum_bins
from graftwood.growth.search.sorted_scan cimport scan_node, scan_sorted
from graftwood.growth.simd.sums cimport simd_sum
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.simd cimport bit_length

cdef enum:
    MAX_BINS = 1024
    HISTOGRAM_DOUBLES = 1 << 17

cdef Py_ssize_t max_sorted = 32


def sort_up_to(Py_ssize_t n_rows):
    """Set the size of node that is sorted outright, and return the old one. For tests."""
    global max_sorted
    max_sorted, n_rows = n_rows, max_sorted
    return n_rows


@cython.final
cdef class Scanner:
    def __init__(self, BestSplit best, Py_ssize_t n_rows):
        self.best = best
        self.key_buffer, self.histograms, self.running = Buffer(), Buffer(), Buffer()
        self.keys = <Key*>reserve(self.key_buffer, 3 * (n_rows + 1) * sizeof(Key))
        self.spare_keys = self.keys + n_rows + 1

    cdef int search(self, const Codes* codes) except -1 nogil:
        """Search the contest's current scan. Its codes must stay put until `finish`."""
        return dispatch(self, codes, NULL)

    cdef int search_sorted(self, const Key* keys) except -1 nogil:
        return dispatch(self, NULL, keys)

    cdef int finish(self) except -1 nogil:
        """Evaluate the candidates that are still waiting."""
        dispatch(self, NULL, NULL)
        return self.best.flush()


cdef inline int dispatch(Scanner self, const Codes* codes, const Key* keys) except -1 nogil:
    cdef int method = self.best.node.method
    if method == TWO_CLASSES:
        return work(<const TwoClasses*>NULL, self, codes, keys)
    if method == SQUARES:
        return work(<const Squares*>NULL, self, codes, keys)
    if method == GINI:
        return work(<const Gini*>NULL, self, codes, keys)
    if method == ENTROPY:
        return work(<const Entropy*>NULL, self, codes, keys)
    return work(<const Blocks*>NULL, self, codes, keys)


cdef inline int work(
    const Kernel* kernel, Scanner self, const Codes* codes, const Key* keys
) except -1 nogil:
    if codes != NULL:
        return search(kernel, self, codes)
    if keys != NULL:
        return scan_node(kernel, self.best, keys)
    return open_waiting(kernel, self)


cdef int search(const Kernel* kernel, Scanner self, const Codes* codes) except -1 nogil:
    cdef const Node* node = self.best.node
    cdef Py_ssize_t width = stats_width(kernel, node), spread = codes.span.high - codes.span.low
    cdef Py_ssize_t n_bins = max(2, min(MAX_BINS, HISTOGRAM_DOUBLES // (8 * width)))
    # A bin costs as much as `width` rows, while Gini's scan is no slower with more classes.
    cdef Py_ssize_t n_sorted = max_sorted * (2 * width if node.method == GINI else 1)
    if codes.positions != NULL:
        return scan_sparse(kernel, self, codes)
    if Kernel is TwoClasses or Kernel is Squares:
        if spread == 1 and avx2 and not needs_counts(self.best):
            return evaluate_two_codes(kernel, self.best, codes)
    if not self.best.loader.needs_rows:
        if spread < n_bins and (spread - 1) * width <= 3 * node.n_rows:
            return scan_bins(kernel, self, codes, 0)
        if node.n_rows > n_sorted and node.method != BATCHED:
            # The square root balances the cost of bounding bins with that of opening them.
            n_bins = min(n_bins, <Py_ssize_t>(2.5 * sqrt(node.n_rows)) << (width > 2))
            return scan_bins(kernel, self, codes, bit_length(spread // n_bins))
    sort_codes(codes.codes, NULL, node.n_rows, codes.span, self.keys, self.spare_keys)
    return scan_node(kernel, self.best, self.keys)


cdef inline int evaluate_two_codes(
    const Kernel* kernel, BestSplit best, const Codes* codes
) except -1 nogil:
    """Two codes make one candidate, whose left side can be summed in registers."""
    cdef const Node* node = best.node
    cdef double left[2]
    if Kernel is TwoClasses:
        simd_sum(<double*>node.samples, 2, True, codes.codes, codes.span.low, node.n_rows, left)
    else:
        simd_sum(node.stats, 3, False, codes.codes, codes.span.low, node.n_rows, left)
    return evaluate(kernel, best, node, left, 0, codes.span.low)


cdef int scan_bins(
    const Kernel* kernel, Scanner self, const Codes* codes, int shift
) except -1 nogil:
    cdef const Node* node = self.best.node
    cdef Py_ssize_t width = stats_width(kernel, node)
    # The lowest code, often a crowd of zeros, gets a bin to itself. The subtraction may wrap.
    cdef uint32_t low = codes.span.low + 1 - (1u << shift)
    cdef Py_ssize_t n_bins = (<uint32_t>(codes.span.high - low) >> shift) + 1
    cdef Py_ssize_t n_doubles = (n_bins + 1) * (width + 2)
    # The room is the same for all of a node's scans, so waiting histograms never move.
    cdef double* memory = <double*>reserve(
        self.histograms, (3 * HISTOGRAM_DOUBLES + 8 * N_COPIES * (width + 2)) * sizeof(double)
    ) + self.n_doubles
    cdef Histogram* histogram = &self.waiting[self.n_waiting]
    histogram[0] = Histogram(
        Bins(codes.codes, low, shift, n_bins), memory + 2 * (n_bins + 1),
        <int32_t*>memory, memory + n_bins + 1, -INFINITY, self.best.scan,
        self.best.direction,
    )
    if not needs_counts(self.best):
        histogram.counts = NULL
    fill(kernel, node, histogram)
    if shift == 0:
        return scan_all_edges(kernel, self.best, histogram)
    scan_edges(kernel, self.best, histogram)
    if histogram.best_bound >= least_useful_gain(self.best):
        self.n_waiting += 1
        self.n_doubles += n_doubles
        if self.n_waiting == MAX_WAITING or self.n_doubles > HISTOGRAM_DOUBLES:
            open_waiting(kernel, self)
    return 0


cdef inline void fill(const Kernel* kernel, const Node* node, Histogram* histogram) noexcept nogil:
    cdef Py_ssize_t i, width = stats_width(kernel, node)
    for i in range(width):
        histogram.stats[i] = 0
    sum_bins(kernel, node, histogram.bins, histogram.stats + width)
    accumulate(kernel, histogram.stats + width, histogram.bins.count, width)
    if histogram.counts != NULL:
        histogram.counts[0] = 0
        count_bins(histogram.bins, node.n_rows, histogram.counts + 1)
        for i in range(histogram.bins.count):
            histogram.counts[i + 1] += histogram.counts[i]


cdef inline void accumulate(
    const Kernel* kernel, double* stats, Py_ssize_t n_bins, Py_ssize_t width
) noexcept nogil:
    cdef double running[3]
    cdef Py_ssize_t i, k
    if Kernel is TwoClasses or Kernel is Squares:
        running[0] = running[1] = running[2] = 0
        for i in range(n_bins):
            for k in range(width):
                running[k] += stats[i * width + k]
                stats[i * width + k] = running[k]
    else:
        for i in range(width, n_bins * width):
            stats[i] += stats[i - width]


cdef inline Py_ssize_t rows_before(const Histogram* histogram, Py_ssize_t bin) noexcept nogil:
    return 0 if histogram.counts == NULL else histogram.counts[bin]


cdef inline double least_useful_gain(BestSplit best) noexcept nogil:
    """With generous slack, so that rounding in a bound never prunes the winner."""
    return best.candidate.gain - 100 * best.node.tolerance


cdef inline int evaluate_edge(
    const Kernel* kernel, BestSplit best, const Node* node, const Histogram* histogram,
    Py_ssize_t edge,
) except -1 nogil:
    """Evaluate the split that sends the bins before `edge` left."""
    cdef const double* left = histogram.stats + edge * stats_width(kernel, node)
    if Kernel is Blocks and histogram.counts[edge] == histogram.counts[edge - 1]:
        return 0
    if may_reach(kernel, node, left, best.min_score):
        evaluate(
            kernel, best, node, left, rows_before(histogram, edge),
            histogram.bins.low + (edge << histogram.bins.shift) - 1,
        )
    return 0


cdef inline int scan_all_edges(
    const Kernel* kernel, BestSplit best, const Histogram* histogram
) except -1 nogil:
    cdef Node node = best.node[0]
    cdef Py_ssize_t edge
    for edge in range(1, histogram.bins.count):
        evaluate_edge(kernel, best, &node, histogram, edge)
    return best.settle() if Kernel is Blocks else 0


cdef inline int scan_edges(
    const Kernel* kernel, BestSplit best, Histogram* histogram
) except -1 nogil:
    cdef Node node = best.node[0]
    cdef Py_ssize_t bin, width = stats_width(kernel, &node), n_bins = histogram.bins.count
    cdef const double* stats = histogram.stats
    cdef const int32_t* counts = histogram.counts
    cdef double* bounds = histogram.bounds
    for bin in range(n_bins):
        if Kernel is Blocks:
            bounds[bin] = -INFINITY
            if counts[bin + 1] > counts[bin]:
                bounds[bin] = best.virtual_gain(
                    stats + bin * width, counts[bin],
                    stats + (bin + 1) * width, counts[bin + 1],
                )
        else:
            bounds[bin] = gain_bound(
                kernel, &node, stats + bin * width, stats + (bin + 1) * width
            )
    # A bin's bound holds for its edges too, so only promising bins need theirs scored.
    cdef double needed = least_useful_gain(best)
    for bin in range(n_bins):
        if bounds[bin] < needed:
            continue
        if counts != NULL and (
            min(counts[bin + 1], node.n_rows - counts[bin]) < best.limits.min_rows
        ):
            bounds[bin] = -INFINITY
        elif bin + 1 < n_bins:
            evaluate_edge(kernel, best, &node, histogram, bin + 1)
            if Kernel is Blocks:
                best.settle()
            needed = least_useful_gain(best)
        if bin:
            histogram.best_bound = max(histogram.best_bound, bounds[bin])
    bounds[0] = -INFINITY  # it has one code, and so no threshold inside
    return 0


cdef int open_waiting(const Kernel* kernel, Scanner self) except -1 nogil:
    cdef Py_ssize_t i, n_waiting = self.n_waiting
    self.n_waiting = self.n_doubles = 0
    # Later scans had a higher bar to pass, so they are likelier to win and to prune the rest.
    for i in reversed(range(n_waiting)):
        if self.waiting[i].best_bound >= least_useful_gain(self.best):
            start_scan(self.best, self.waiting[i].scan, self.waiting[i].direction)
            open_bins(kernel, self, self.waiting[i])
    return 0


cdef int open_bins(const Kernel* kernel, Scanner self, Histogram histogram) except -1 nogil:
    cdef Py_ssize_t i, bin, start = 0, n_open = 0, n_rows = self.best.node.n_rows
    cdef double needed = least_useful_gain(self.best)
    cdef Bins bins = histogram.bins
    cdef uint32_t* codes = <uint32_t*>(self.spare_keys + n_rows)
    cdef int32_t* positions = <int32_t*>codes + n_rows
    cdef uint8_t is_open[MAX_BINS + 2]
    for bin in range(bins.count):
        is_open[bin] = histogram.bounds[bin] >= needed
    for i in range(n_rows):
        positions[n_open] = i
        n_open += is_open[bin_of(&bins, bins.codes[i])]
    if n_open < 2:
        return 0
    for i in range(n_open):
        codes[i] = bins.codes[positions[i]]
    sort_codes(codes, positions, n_open, range_of(codes, n_open), self.keys, self.spare_keys)
    while start < n_open:
        bin, i = bin_of(&bins, code_of(self.keys[start])), start + 1
        while i < n_open and bin_of(&bins, code_of(self.keys[i])) == bin:
            i += 1
        scan_sorted(
            kernel, self.best, self.keys + start, i - start,
            histogram.stats + bin * stats_width(kernel, self.best.node),
            rows_before(&histogram, bin),
        )
        start = i
    return poll(&self.best.watch, n_rows)


cdef int scan_sparse(const Kernel* kernel, Scanner self, const Codes* codes) except -1 nogil:
    """Scan the stored cells alone. The rows without one are whatever is left of the total."""
    cdef const Node* node = self.best.node
    cdef Py_ssize_t i, n_stored = codes.n_codes - 1, width = stats_width(kernel, node)
    cdef Py_ssize_t n_below = 0, n_not_above
    cdef uint32_t others = codes.codes[n_stored]
    cdef const Key* keys = self.keys
    cdef double* left = <double*>reserve(self.running, width * sizeof(double))
    sort_codes(codes.codes, codes.positions, n_stored, codes.span, self.keys, self.spare_keys)
    memset(left, 0, width * sizeof(double))
    while n_below < n_stored and code_of(keys[n_below]) < others:
        add_row(kernel, node, position_of(keys[n_below]), left)
        n_below += 1
    if n_below:
        scan_sorted(kernel, self.best, keys, n_below, NULL, 0)
        evaluate(kernel, self.best, node, left, n_below, code_of(keys[n_below - 1]))
    n_not_above = n_stored
    memset(left, 0, width * sizeof(double))
    while n_not_above and code_of(keys[n_not_above - 1]) > others:
        n_not_above -= 1
        add_row(kernel, node, position_of(keys[n_not_above]), left)
    cdef Py_ssize_t n_above = n_stored - n_not_above
    if n_above:
        for i in range(width):
            left[i] = node.total[i] - left[i]
            if Kernel is not Squares and Kernel is not Blocks:
                left[i] = max(left[i], 0)
        evaluate(kernel, self.best, node, left, node.n_rows - n_above, others)
        scan_sorted(kernel, self.best, keys + n_not_above, n_above, left, node.n_rows - n_above)
    return self.best.settle()
