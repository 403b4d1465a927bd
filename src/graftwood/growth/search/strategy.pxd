# Every choice of a path through the search. All paths find the same split, so only speed is at
# stake. The numbers were measured on AMD Zen 3 and Zen 5.

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t

from graftwood.criteria.base cimport Traits
from graftwood.growth.data.ranked_matrix cimport Codes, Column, RankedMatrix, is_far
from graftwood.growth.data.sorting cimport avx2
from graftwood.growth.scoring.bins cimport N_COPIES
from graftwood.growth.scoring.kernels cimport Blocks, Gini, Kernel, stats_width
from graftwood.growth.scoring.node cimport BLOCKS, GINI, Node, NodeLoader
from graftwood.simd cimport bit_length, count_ones, equal_bits


cpdef enum Path:
    # One numeric feature, by its codes in the node.
    RARER_CODE          # one sum over the rows that have the rarer of two codes
    EXACT_HISTOGRAM     # a bin for each code
    BOUNDED_HISTOGRAM   # coarse bins, of which only those that could win are sorted
    SORTED              # sort the node's rows, and try every threshold
    SPARSE              # sort the stored cells alone
    # Rows that are in order already.
    PRESORTED           # lists that were handed down from an ancestor
    SIMD_SORTED         # sorted by eight features at once
    # Several features at once, for Gini, squared error and criteria on a few sums.
    SIMD_SCAN           # of sorted rows
    SIMD_BINS           # a bin for each code
    PAIR                # two rows split on whatever tells them apart
    # Several features at once, for any criterion on sums.
    PACKED_BITS         # two-valued ones, by the rows that have their rarer values
    # Other kinds of candidate.
    CHOSEN_THRESHOLDS   # drawn at random, or given by a user's splitter
    RANDOM_LANES        # drawn at random, for eight features at once
    ORDERED_LEVELS
    ALL_SUBSETS
    KNOWN_SUBSET        # which the criterion works out for itself
    N_PATHS


cdef enum:
    MAX_BINS = 1024
    HISTOGRAM_DOUBLES = 1 << 17     # a histogram should stay in the second-level cache
    MAX_EXHAUSTIVE_LEVELS = 10
    MAX_LEVEL_ORDERINGS = 16

    # A bin costs about as much as this many rows, divided by the width of its statistics.
    KERNEL_ROWS_PER_BIN = 3
    BLOCK_ROWS_PER_BIN = 10
    BINS_PER_TWO_ROOTS = 5          # of the number of rows; twice as many for wide statistics
    ROWS_PER_SLOT = 4               # or a category's levels are sorted, to skip the absent ones
    ROWS_PER_STORED_CELL = 4        # or a sparse column is read as a dense one

    LANE_VECTORS_PER_ROW = 4        # of bins, are scanned in the time that sorting takes
    BIN_OVERHEAD = 4                # in vectors
    MAX_LANE_VECTORS = 1536         # stay in the nearest caches; so a bin's number fits a byte
    SIMD_ROWS_PER_CLASS = 128       # above this, a criterion's bound does better
    SIMD_ROWS_PER_FEATURE = 128     # a sorting network pays for more rows when its lanes are full
    MAX_UNLISTED_ROWS = 16          # the SIMD sort is quicker than handing lists down
    MIN_PRESORTED_LEVELS = 4        # or the sort would serve too few
    MAX_EXACT_WEIGHT = 8192         # its fourth power is a whole number that a double can hold
    MAX_COARSE_VALUES = 16          # for blocks, a feature with so few is never presorted,
    MAX_COARSE_LANE_VALUES = 32     # nor is one with so few if it can have bins in lanes


@cython.final
cdef class Strategy:
    cdef const Node* node
    cdef const Traits* traits
    cdef NodeLoader loader
    cdef Py_ssize_t max_sorted_rows     # that are sorted outright, with no histogram
    cdef Py_ssize_t max_simd_rows       # 0 if there is no SIMD
    cdef Py_ssize_t max_random_rows     # whose thresholds are drawn in lanes
    cdef Py_ssize_t min_listed_rows, max_listed_rows    # of a node that has presorted lists
    cdef Py_ssize_t list_room           # the most that `max_listed_rows` can be
    cdef bint may_scan_lanes, scans_lanes, uses_surrogates
    cdef Py_ssize_t max_unlisted_values     # a feature with so few is never presorted
    # In any feature. A category or a missing value counts as both none and very many.
    cdef Py_ssize_t fewest_values, most_values
    cdef Py_ssize_t n_packed            # two-valued features that are packed as bits, or 0
    cdef bint has_only_bits
    cdef bint uses_bits                 # for the candidates at hand
    cdef Py_ssize_t min_packed          # among them
    cdef object thresholds
    cdef Py_ssize_t counts[<int>N_PATHS]

    cdef int prepare(self) except -1
    cdef void note_packed_share(self, double share) noexcept
    cdef int report(self) except -1


cdef struct Plan:
    Path path
    int shift   # of a code, to give its bin


cdef inline void count(Strategy self, Path path) noexcept nogil:
    self.counts[<int>path] += 1


cdef inline uint32_t rarer_code(const Codes* codes) noexcept nogil:
    """Of two, as a guess from the first rows."""
    cdef Py_ssize_t n_rows = min(codes.n_codes, 64)
    cdef int n_high = count_ones(equal_bits(avx2, codes.codes, n_rows, codes.span.high))
    return codes.span.high if 2 * n_high < n_rows else codes.span.low


cdef inline Plan plan_scan(const Kernel* kernel, Strategy self, const Codes* codes) noexcept nogil:
    """How to search one numeric feature whose rows are not in order."""
    cdef Py_ssize_t n_rows = self.node.n_rows, width = stats_width(kernel, self.node)
    cdef Py_ssize_t room, spread = codes.span.high - codes.span.low
    if codes.positions != NULL:
        return Plan(SPARSE, 0)
    if self.traits.reads_rows:
        return Plan(SORTED, 0)
    if spread == 1:
        return Plan(RARER_CODE, 0)
    if Kernel is Blocks:
        if not self.traits.has_bound or self.node.stats == NULL and self.loader.is_gini:
            room = min(BLOCK_ROWS_PER_BIN * n_rows, HISTOGRAM_DOUBLES - width)
            return Plan(EXACT_HISTOGRAM if spread * width <= room else SORTED, 0)
    cdef Py_ssize_t n_bins = max(2, min(MAX_BINS, HISTOGRAM_DOUBLES // (N_COPIES * width)))
    if spread < n_bins and (spread - 1) * width <= KERNEL_ROWS_PER_BIN * n_rows:
        return Plan(EXACT_HISTOGRAM, 0)
    cdef Py_ssize_t max_sorted_rows = self.max_sorted_rows
    if Kernel is Gini:  # a bin costs as much as `width` rows, but its sorted scan is no slower
        max_sorted_rows *= 2 * width
    if n_rows <= max_sorted_rows:
        return Plan(SORTED, 0)
    # The square root balances the cost of bounding bins with that of opening them.
    n_bins = min(n_bins, <Py_ssize_t>(BINS_PER_TWO_ROOTS * sqrt(n_rows) / 2) << (width > 2))
    cdef int shift = bit_length(spread // n_bins)
    return Plan(BOUNDED_HISTOGRAM if shift else EXACT_HISTOGRAM, shift)


cdef inline bint reads_as_dense(Strategy self, const Codes* stored) noexcept nogil:
    return ROWS_PER_STORED_CELL * stored.n_codes > self.node.n_rows or self.traits.reads_rows


cdef inline bint sorts_levels(Strategy self, Py_ssize_t n_slots) noexcept nogil:
    return n_slots > ROWS_PER_SLOT * self.node.n_rows or self.traits.reads_rows


cdef inline bint starts_lists(Strategy self, Py_ssize_t levels_left) noexcept nogil:
    return self.node.n_rows <= self.max_listed_rows and levels_left >= MIN_PRESORTED_LEVELS


cdef inline bint is_binary(const Column* column) noexcept nogil:
    return (column.missing_code == 2) & (not (column.has_missing | column.is_categorical))


cdef inline bint has_bits(Strategy self) noexcept nogil:
    return self.n_packed and not self.traits.reads_rows


cdef inline void choose_bits(
    Strategy self, const Column* columns, const int32_t* features, Py_ssize_t n_features
) noexcept nogil:
    """A few two-valued features are quicker to read one by one. Lists depend on the choice."""
    cdef Py_ssize_t feature, n_binary = 0
    if has_bits(self) and not self.list_room:
        for feature in features[:n_features]:
            n_binary += is_binary(&columns[feature])
        self.uses_bits = n_binary >= self.min_packed


cdef inline bint is_packed(Strategy self, const Column* column) noexcept nogil:
    return self.uses_bits and is_binary(column)


cdef inline bint can_be_sorted(Strategy self, const Column* column) noexcept nogil:
    """Whether the node's rows in order of this feature are all that its search needs."""
    return not (
        column.is_categorical or column.has_missing and self.uses_surrogates
        or is_packed(self, column)
    )


cdef inline bint keeps_list(Strategy self, const Column* column) noexcept nogil:
    return can_be_sorted(self, column) & (
        (column.missing_code > self.max_unlisted_values) | column.has_missing
    )


cdef inline bint can_scan_rows(Strategy self) noexcept nogil:
    """In lanes, Gini's running sums of squares are good only if they are exact."""
    return self.node.method != GINI or (
        self.loader.has_whole_weights and self.node.weight <= MAX_EXACT_WEIGHT
    )


cdef inline bint is_symmetric(Strategy self) noexcept nogil:
    """Whether a split surely scores as its mirror image does. A proxy could tell them apart."""
    return self.traits.has_bound or not self.traits.has_proxy


cdef inline bint bound_does_better(Strategy self) noexcept nogil:
    cdef Py_ssize_t n_classes = self.node.width if self.node.method == GINI else 2
    return self.traits.has_bound and self.node.n_rows > SIMD_ROWS_PER_CLASS * n_classes


cdef inline Py_ssize_t most_lane_values(
    Strategy self, RankedMatrix table, bint has_lists
) noexcept nogil:
    """A feature with more values is quicker to search by its rows than by bins in lanes."""
    if has_lists:
        return self.max_unlisted_values
    if is_far(table, self.node.n_rows):  # so codes are best read once, and kept for the partition
        return 0
    cdef Py_ssize_t budget = min(LANE_VECTORS_PER_ROW * self.node.n_rows, MAX_LANE_VECTORS)
    return <Py_ssize_t>(<float>budget / <float>(self.node.width + BIN_OVERHEAD))


cdef inline bint has_only_finer(Strategy self, Py_ssize_t n_values) noexcept nogil:
    """Whether every candidate is sure to get a lane, and has more values than this."""
    return n_values < self.fewest_values and not self.uses_bits


cdef inline bint pays_to_sort_lanes(Strategy self, Py_ssize_t n_features) noexcept nogil:
    cdef Py_ssize_t most = min(SIMD_ROWS_PER_FEATURE * n_features, self.max_simd_rows)
    return self.node.n_rows <= most and can_scan_rows(self) and not bound_does_better(self)


cdef inline bint draws_in_lanes(
    Strategy self, const Column* columns, const int32_t* features, Py_ssize_t n_features
) noexcept nogil:
    """Two rows need only the first feature that tells them apart."""
    if not 2 < self.node.n_rows <= self.max_random_rows or self.traits.reads_rows:
        return False
    cdef int32_t feature
    for feature in features[:n_features]:
        if not can_be_sorted(self, &columns[feature]):
            return False
    return n_features > 1


cdef inline bint sorts_in_lanes(Strategy self, const Column* column) noexcept nogil:
    cdef bint is_fine = 2 * column.missing_code > min(self.node.n_rows, MAX_BINS // 2)
    return can_be_sorted(self, column) and (self.traits.reads_rows or is_fine)


cdef inline Py_ssize_t choose_sorted_in_lanes(
    Strategy self, const Column* columns, const int32_t* features, Py_ssize_t n_features,
    int32_t* out,
) noexcept nogil:
    """For blocks, in a node with no lists: pick the places of features to sort side by side."""
    cdef Py_ssize_t place, n_chosen = 0, n_rows = self.node.n_rows
    if not 2 < n_rows <= self.max_simd_rows or bound_does_better(self):
        return 0
    for place in range(n_features):
        out[n_chosen] = place
        n_chosen += sorts_in_lanes(self, &columns[features[place]])
    return n_chosen * (n_rows <= SIMD_ROWS_PER_FEATURE * (n_chosen - 1) + MAX_UNLISTED_ROWS)
