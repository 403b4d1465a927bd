# Find the best threshold on rank codes, exactly, while sorting very few rows.
#
# 1. `fill` sums the rows into bins of neighbouring codes. If each bin has one code, the edges
#    between bins are all the candidates that there are.
# 2. Otherwise `bound_bins` evaluates the edges, and bounds what a split inside each bin could gain.
# 3. When every feature has had its turn, `open_bins` sorts and scans the bins that could still win.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t

from graftwood.criteria.base cimport N_ROWS
from graftwood.growth.data.ranked_matrix cimport Codes
from graftwood.growth.data.sorting cimport Key, Sorter, code_of, range_of, sort
from graftwood.growth.scoring.bins cimport Bins, bin_of, count_bins, sum_bins
from graftwood.growth.scoring.kernels cimport (
    Blocks, Kernel, Squares, TwoClasses, gain_bound, may_reach, stats_width,
)
from graftwood.growth.scoring.node cimport SLACK_IN_TOLERANCES, Node
from graftwood.growth.search.sorted_scan cimport scan_sorted
from graftwood.growth.search.strategy cimport MAX_BINS
from graftwood.growth.search.workspace cimport Workspace, begin_scan, evaluate, needs_counts
from graftwood.interrupts cimport poll
from graftwood.memory cimport Buffer, reserve
from graftwood.simd cimport add_fours


cdef struct Histogram:
    Bins bins
    double* stats       # entry b sums the bins before b; the last entry sums them all
    int32_t* counts     # likewise for the numbers of rows, or NULL
    double* bounds      # the most that a split inside each bin could gain
    double best_bound
    int32_t scan
    int direction


cdef inline Py_ssize_t fill(
    const Kernel* kernel, Workspace work, const Codes* codes, int shift, double* memory,
    Histogram* histogram,
) noexcept nogil:
    """Return how many doubles of `memory` the histogram keeps."""
    cdef Py_ssize_t i, width = stats_width(kernel, work.node)
    # The lowest code, often a crowd of zeros, gets a bin to itself. The subtraction may wrap.
    cdef uint32_t low = codes.span.low + 1 - (1u << shift)
    cdef Py_ssize_t n_bins = (<uint32_t>(codes.span.high - low) >> shift) + 1
    cdef Bins bins = Bins(codes.codes, low, shift, n_bins)
    cdef double* stats = memory + 2 * (n_bins + 1)
    cdef int32_t* counts = <int32_t*>memory if needs_counts(kernel, work) else NULL
    histogram[0] = Histogram(
        bins, stats, counts, memory + n_bins + 1, -INFINITY, work.best.scan, work.blocks.direction
    )
    for i in range(width):
        stats[i] = 0
    if Kernel is Blocks:
        work.blocks.fill_bins(bins, stats + width)
    else:
        sum_bins(kernel, work.node, bins, stats + width)
    accumulate(kernel, stats + width, n_bins, width)
    if counts != NULL:
        counts[0] = 0
        count_bins(bins, work.node.n_rows, counts + 1)
        for i in range(n_bins):
            counts[i + 1] += counts[i]
    return (n_bins + 1) * (width + 2)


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
    elif Kernel is Blocks:
        add_fours(stats + width, stats, stats + width, stats + width, (n_bins - 1) * width)
    else:
        for i in range(width, n_bins * width):
            stats[i] += stats[i - width]


cdef inline Py_ssize_t rows_before(
    const Kernel* kernel, const Node* node, const Histogram* histogram, Py_ssize_t edge
) noexcept nogil:
    if Kernel is Blocks:
        return <Py_ssize_t>histogram.stats[edge * node.width + N_ROWS]
    else:
        return 0 if histogram.counts == NULL else histogram.counts[edge]


cdef inline double least_useful_gain(Workspace work) noexcept nogil:
    """With generous slack, so that rounding in a bound never prunes the winner."""
    return work.best.gain - SLACK_IN_TOLERANCES * work.node.tolerance


cdef inline int evaluate_edge(
    const Kernel* kernel, Workspace work, const Node* node, const Histogram* histogram,
    Py_ssize_t edge,
) except -1 nogil:
    """Evaluate the split that sends the bins before `edge` left."""
    cdef const double* left = histogram.stats + edge * stats_width(kernel, node)
    cdef Py_ssize_t n_left = rows_before(kernel, node, histogram, edge)
    if Kernel is Blocks and n_left == rows_before(kernel, node, histogram, edge - 1):
        return 0
    if may_reach(kernel, node, left, work.best.min_score):
        evaluate(
            kernel, work, node, left, n_left,
            histogram.bins.low + (edge << histogram.bins.shift) - 1,
        )
    return 0


cdef inline int evaluate_edges(
    const Kernel* kernel, Workspace work, const Histogram* histogram
) except -1 nogil:
    cdef Node node = work.node[0]
    cdef Py_ssize_t edge
    for edge in range(1, histogram.bins.count):
        evaluate_edge(kernel, work, &node, histogram, edge)
    return 0


cdef inline int bound_bins(
    const Kernel* kernel, Workspace work, Histogram* histogram
) except -1 nogil:
    cdef Node node = work.node[0]
    cdef Py_ssize_t b, width = stats_width(kernel, &node), n_bins = histogram.bins.count
    cdef const double* stats = histogram.stats
    cdef double* bounds = histogram.bounds
    if Kernel is Blocks:
        work.blocks.bound_gains(stats, n_bins, bounds)
    else:
        for b in range(n_bins):
            bounds[b] = gain_bound(kernel, &node, stats + b * width, stats + (b + 1) * width)
    # A bin's bound holds for its edges too, so only promising bins need theirs scored.
    cdef double needed = least_useful_gain(work)
    for b in range(n_bins):
        if bounds[b] < needed:
            continue
        if work.limits.min_rows and work.limits.min_rows > min(
            rows_before(kernel, &node, histogram, b + 1),
            node.n_rows - rows_before(kernel, &node, histogram, b),
        ):
            bounds[b] = -INFINITY
        elif b + 1 < n_bins:
            evaluate_edge(kernel, work, &node, histogram, b + 1)
            needed = least_useful_gain(work)
        if b:
            histogram.best_bound = max(histogram.best_bound, bounds[b])
    bounds[0] = -INFINITY  # it has one code, and so no threshold inside
    return work.blocks.finish() if Kernel is Blocks else 0


cdef inline int open_bins(
    const Kernel* kernel, Workspace work, Histogram histogram, Sorter sorter, Buffer scratch
) except -1 nogil:
    cdef Py_ssize_t i, b, start = 0, n_open = 0, n_rows = work.node.n_rows
    cdef double needed = least_useful_gain(work)
    cdef Bins bins = histogram.bins
    cdef uint32_t* codes = <uint32_t*>reserve(scratch, 2 * (n_rows + 1) * sizeof(uint32_t))
    cdef int32_t* positions = <int32_t*>codes + n_rows
    cdef uint8_t is_open[MAX_BINS + 2]
    for b in range(bins.count):
        is_open[b] = histogram.bounds[b] >= needed
    for i in range(n_rows):
        positions[n_open] = i
        n_open += is_open[bin_of(&bins, bins.codes[i])]
    if n_open < 2:
        return 0
    for i in range(n_open):
        codes[i] = bins.codes[positions[i]]
    cdef const Key* keys = sort(sorter, codes, positions, n_open, range_of(codes, n_open))
    begin_scan(work, histogram.scan, histogram.direction)
    while start < n_open:
        b, i = bin_of(&bins, code_of(keys[start])), start + 1
        while i < n_open and bin_of(&bins, code_of(keys[i])) == b:
            i += 1
        scan_sorted(
            kernel, work, keys + start, i - start,
            histogram.stats + b * stats_width(kernel, work.node),
            rows_before(kernel, work.node, &histogram, b),
        )
        start = i
    if Kernel is Blocks:
        work.blocks.finish()
    return poll(&work.watch, n_rows)
