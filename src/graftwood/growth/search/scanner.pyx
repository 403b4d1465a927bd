"""Find the best threshold on rank codes, exactly, while sorting very few rows.

A *trial* is one ordering of a node's rows, usually by one feature. A *tally* sums some rows.

1. `fill` tallies the rows into buckets of neighbouring codes. If each bucket has one code, the
   edges between buckets are all the candidates that there are.
2. `scan_edges` offers the edges, and bounds what a split inside each bucket could gain.
3. When every trial has had its turn, `open_buckets` picks the buckets that could still win.
4. `sweep` offers each threshold among their sorted rows.

Small nodes, and criteria with no bound, go straight to the last step.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from graftwood.growth.data.sorting cimport avx2, code_of, position_of, range_of, sort_codes
from graftwood.growth.scoring.best_split cimport needs_counts, offer, start_trial
from graftwood.growth.scoring.kernels cimport (
    Entropy, Gini, Kernel, Squares, TwoClasses, Virtual, add_row, gain_bound, may_reach,
    tally_width,
)
from graftwood.growth.scoring.node cimport BATCHED, ENTROPY, GINI, SQUARES, TWO_CLASSES, Node
from graftwood.growth.search.bins cimport N_COPIES, bucket_of, count_buckets, tally_buckets
from graftwood.growth.search.sorted_scan cimport sweep, sweep_node
from graftwood.growth.simd.sums cimport sum_fours
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.simd cimport bit_length

cdef enum:
    MAX_BUCKETS = 1024
    HISTOGRAM_DOUBLES = 1 << 17

cdef Py_ssize_t max_sorted = 32


def sort_up_to(Py_ssize_t n_rows):
    """Set the size of node that is sorted outright, and return the old one. For tests."""
    global max_sorted
    max_sorted, n_rows = n_rows, max_sorted
    return n_rows


@cython.final
cdef class Scanner:
    def __init__(self, Contest contest, Py_ssize_t n_rows):
        self.contest = contest
        self.key_buffer, self.histograms, self.running = Buffer(), Buffer(), Buffer()
        self.keys = <Key*>reserve(self.key_buffer, 3 * (n_rows + 1) * sizeof(Key))
        self.spare_keys = self.keys + n_rows + 1

    cdef int search(self, const Codes* codes) except -1 nogil:
        """Search the contest's current trial. Its codes must stay put until `finish`."""
        return dispatch(self, codes, NULL)

    cdef int search_sorted(self, const Key* keys) except -1 nogil:
        return dispatch(self, NULL, keys)

    cdef int finish(self) except -1 nogil:
        """Offer the candidates that are still waiting."""
        dispatch(self, NULL, NULL)
        return self.contest.flush()


cdef inline int dispatch(Scanner self, const Codes* codes, const Key* keys) except -1 nogil:
    cdef int method = self.contest.node.method
    if method == TWO_CLASSES:
        return work(<const TwoClasses*>NULL, self, codes, keys)
    if method == SQUARES:
        return work(<const Squares*>NULL, self, codes, keys)
    if method == GINI:
        return work(<const Gini*>NULL, self, codes, keys)
    if method == ENTROPY:
        return work(<const Entropy*>NULL, self, codes, keys)
    return work(<const Virtual*>NULL, self, codes, keys)


cdef inline int work(
    const Kernel* kernel, Scanner self, const Codes* codes, const Key* keys
) except -1 nogil:
    if codes != NULL:
        return search(kernel, self, codes)
    if keys != NULL:
        return sweep_node(kernel, self.contest, keys)
    return open_waiting(kernel, self)


cdef int search(const Kernel* kernel, Scanner self, const Codes* codes) except -1 nogil:
    cdef const Node* node = self.contest.node
    cdef Py_ssize_t width = tally_width(kernel, node), spread = codes.span.high - codes.span.low
    cdef Py_ssize_t n_buckets = max(2, min(MAX_BUCKETS, HISTOGRAM_DOUBLES // (8 * width)))
    # A bucket costs as much as `width` rows, while Gini's sweep is no slower with more classes.
    cdef Py_ssize_t n_sorted = max_sorted * (2 * width if node.method == GINI else 1)
    if codes.positions != NULL:
        return scan_sparse(kernel, self, codes)
    if Kernel is TwoClasses or Kernel is Squares:
        if spread == 1 and avx2 and not needs_counts(self.contest):
            return offer_lowest(kernel, self.contest, codes)
    if not self.contest.loader.needs_rows:
        if spread < n_buckets and (spread - 1) * width <= 3 * node.n_rows:
            return scan_buckets(kernel, self, codes, 0)
        if node.n_rows > n_sorted and node.method != BATCHED:
            # The square root balances the cost of bounding buckets with that of opening them.
            n_buckets = min(n_buckets, <Py_ssize_t>(2.5 * sqrt(node.n_rows)) << (width > 2))
            return scan_buckets(kernel, self, codes, bit_length(spread // n_buckets))
    sort_codes(codes.codes, NULL, node.n_rows, codes.span, self.keys, self.spare_keys)
    return sweep_node(kernel, self.contest, self.keys)


cdef inline int offer_lowest(
    const Kernel* kernel, Contest contest, const Codes* codes
) except -1 nogil:
    """Two codes make one candidate, whose left side can be summed in registers."""
    cdef const Node* node = contest.node
    cdef double left[2]
    if Kernel is TwoClasses:
        sum_fours(<double*>node.samples, 2, True, codes.codes, codes.span.low, node.n_rows, left)
    else:
        sum_fours(node.tallies, 3, False, codes.codes, codes.span.low, node.n_rows, left)
    return offer(kernel, contest, node, left, 0, codes.span.low)


cdef int scan_buckets(
    const Kernel* kernel, Scanner self, const Codes* codes, int shift
) except -1 nogil:
    cdef const Node* node = self.contest.node
    cdef Py_ssize_t width = tally_width(kernel, node)
    # The lowest code, often a crowd of zeros, gets a bucket to itself. The subtraction may wrap.
    cdef uint32_t low = codes.span.low + 1 - (1u << shift)
    cdef Py_ssize_t n_buckets = (<uint32_t>(codes.span.high - low) >> shift) + 1
    cdef Py_ssize_t n_doubles = (n_buckets + 1) * (width + 2)
    # The room is the same for all of a node's trials, so waiting histograms never move.
    cdef double* memory = <double*>reserve(
        self.histograms, (3 * HISTOGRAM_DOUBLES + 8 * N_COPIES * (width + 2)) * sizeof(double)
    ) + self.n_doubles
    cdef Histogram* histogram = &self.waiting[self.n_waiting]
    histogram[0] = Histogram(
        Buckets(codes.codes, low, shift, n_buckets), memory + 2 * (n_buckets + 1),
        <int32_t*>memory, memory + n_buckets + 1, -INFINITY, self.contest.trial,
        self.contest.direction,
    )
    if not needs_counts(self.contest):
        histogram.counts = NULL
    fill(kernel, node, histogram)
    if shift == 0:
        return scan_all_edges(kernel, self.contest, histogram)
    scan_edges(kernel, self.contest, histogram)
    if histogram.best_bound >= least_useful_gain(self.contest):
        self.n_waiting += 1
        self.n_doubles += n_doubles
        if self.n_waiting == MAX_WAITING or self.n_doubles > HISTOGRAM_DOUBLES:
            open_waiting(kernel, self)
    return 0


cdef inline void fill(const Kernel* kernel, const Node* node, Histogram* histogram) noexcept nogil:
    cdef Py_ssize_t i, width = tally_width(kernel, node)
    for i in range(width):
        histogram.tallies[i] = 0
    tally_buckets(kernel, node, histogram.buckets, histogram.tallies + width)
    accumulate(kernel, histogram.tallies + width, histogram.buckets.count, width)
    if histogram.counts != NULL:
        histogram.counts[0] = 0
        count_buckets(histogram.buckets, node.n_rows, histogram.counts + 1)
        for i in range(histogram.buckets.count):
            histogram.counts[i + 1] += histogram.counts[i]


cdef inline void accumulate(
    const Kernel* kernel, double* tallies, Py_ssize_t n_tallies, Py_ssize_t width
) noexcept nogil:
    cdef double running[3]
    cdef Py_ssize_t i, k
    if Kernel is TwoClasses or Kernel is Squares:
        running[0] = running[1] = running[2] = 0
        for i in range(n_tallies):
            for k in range(width):
                running[k] += tallies[i * width + k]
                tallies[i * width + k] = running[k]
    else:
        for i in range(width, n_tallies * width):
            tallies[i] += tallies[i - width]


cdef inline Py_ssize_t rows_before(const Histogram* histogram, Py_ssize_t bucket) noexcept nogil:
    return 0 if histogram.counts == NULL else histogram.counts[bucket]


cdef inline double least_useful_gain(Contest contest) noexcept nogil:
    """With generous slack, so that rounding in a bound never prunes the winner."""
    return contest.leader.gain - 100 * contest.node.noise


cdef inline int offer_edge(
    const Kernel* kernel, Contest contest, const Node* node, const Histogram* histogram,
    Py_ssize_t edge,
) except -1 nogil:
    """Offer the split that sends the buckets before `edge` left."""
    cdef const double* left = histogram.tallies + edge * tally_width(kernel, node)
    if Kernel is Virtual and histogram.counts[edge] == histogram.counts[edge - 1]:
        return 0
    if may_reach(kernel, node, left, contest.bar):
        offer(
            kernel, contest, node, left, rows_before(histogram, edge),
            histogram.buckets.low + (edge << histogram.buckets.shift) - 1,
        )
    return 0


cdef inline int scan_all_edges(
    const Kernel* kernel, Contest contest, const Histogram* histogram
) except -1 nogil:
    cdef Node node = contest.node[0]
    cdef Py_ssize_t edge
    for edge in range(1, histogram.buckets.count):
        offer_edge(kernel, contest, &node, histogram, edge)
    return contest.settle() if Kernel is Virtual else 0


cdef inline int scan_edges(
    const Kernel* kernel, Contest contest, Histogram* histogram
) except -1 nogil:
    cdef Node node = contest.node[0]
    cdef Py_ssize_t bucket, width = tally_width(kernel, &node), n_buckets = histogram.buckets.count
    cdef const double* tallies = histogram.tallies
    cdef const int32_t* counts = histogram.counts
    cdef double* bounds = histogram.bounds
    for bucket in range(n_buckets):
        if Kernel is Virtual:
            bounds[bucket] = -INFINITY
            if counts[bucket + 1] > counts[bucket]:
                bounds[bucket] = contest.virtual_gain(
                    tallies + bucket * width, counts[bucket],
                    tallies + (bucket + 1) * width, counts[bucket + 1],
                )
        else:
            bounds[bucket] = gain_bound(
                kernel, &node, tallies + bucket * width, tallies + (bucket + 1) * width
            )
    # A bucket's bound holds for its edges too, so only promising buckets need theirs scored.
    cdef double needed = least_useful_gain(contest)
    for bucket in range(n_buckets):
        if bounds[bucket] < needed:
            continue
        if counts != NULL and (
            min(counts[bucket + 1], node.n_rows - counts[bucket]) < contest.limits.min_rows
        ):
            bounds[bucket] = -INFINITY
        elif bucket + 1 < n_buckets:
            offer_edge(kernel, contest, &node, histogram, bucket + 1)
            if Kernel is Virtual:
                contest.settle()
            needed = least_useful_gain(contest)
        if bucket:
            histogram.best_bound = max(histogram.best_bound, bounds[bucket])
    bounds[0] = -INFINITY  # it has one code, and so no threshold inside
    return 0


cdef int open_waiting(const Kernel* kernel, Scanner self) except -1 nogil:
    cdef Py_ssize_t i, n_waiting = self.n_waiting
    self.n_waiting = self.n_doubles = 0
    # Later trials had a higher bar to pass, so they are likelier to win and to prune the rest.
    for i in reversed(range(n_waiting)):
        if self.waiting[i].best_bound >= least_useful_gain(self.contest):
            start_trial(self.contest, self.waiting[i].trial, self.waiting[i].direction)
            open_buckets(kernel, self, self.waiting[i])
    return 0


cdef int open_buckets(const Kernel* kernel, Scanner self, Histogram histogram) except -1 nogil:
    cdef Py_ssize_t i, bucket, start = 0, n_open = 0, n_rows = self.contest.node.n_rows
    cdef double needed = least_useful_gain(self.contest)
    cdef Buckets buckets = histogram.buckets
    cdef uint32_t* codes = <uint32_t*>(self.spare_keys + n_rows)
    cdef int32_t* positions = <int32_t*>codes + n_rows
    cdef uint8_t is_open[MAX_BUCKETS + 2]
    for bucket in range(buckets.count):
        is_open[bucket] = histogram.bounds[bucket] >= needed
    for i in range(n_rows):
        positions[n_open] = i
        n_open += is_open[bucket_of(&buckets, buckets.codes[i])]
    if n_open < 2:
        return 0
    for i in range(n_open):
        codes[i] = buckets.codes[positions[i]]
    sort_codes(codes, positions, n_open, range_of(codes, n_open), self.keys, self.spare_keys)
    while start < n_open:
        bucket, i = bucket_of(&buckets, code_of(self.keys[start])), start + 1
        while i < n_open and bucket_of(&buckets, code_of(self.keys[i])) == bucket:
            i += 1
        sweep(
            kernel, self.contest, self.keys + start, i - start,
            histogram.tallies + bucket * tally_width(kernel, self.contest.node),
            rows_before(&histogram, bucket),
        )
        start = i
    return poll(&self.contest.watch, n_rows)


cdef int scan_sparse(const Kernel* kernel, Scanner self, const Codes* codes) except -1 nogil:
    """Scan the stored cells alone. The rows without one are whatever is left of the total."""
    cdef const Node* node = self.contest.node
    cdef Py_ssize_t i, n_stored = codes.n_codes - 1, width = tally_width(kernel, node)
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
        sweep(kernel, self.contest, keys, n_below, NULL, 0)
        offer(kernel, self.contest, node, left, n_below, code_of(keys[n_below - 1]))
    n_not_above = n_stored
    memset(left, 0, width * sizeof(double))
    while n_not_above and code_of(keys[n_not_above - 1]) > others:
        n_not_above -= 1
        add_row(kernel, node, position_of(keys[n_not_above]), left)
    cdef Py_ssize_t n_above = n_stored - n_not_above
    if n_above:
        for i in range(width):
            left[i] = node.total[i] - left[i]
            if Kernel is not Squares and Kernel is not Virtual:
                left[i] = max(left[i], 0)
        offer(kernel, self.contest, node, left, node.n_rows - n_above, others)
        sweep(kernel, self.contest, keys + n_not_above, n_above, left, node.n_rows - n_above)
    return self.contest.settle()
