"""Find a good subset of a categorical feature's levels to send left.

With one numeric response or two classes, a best subset is a prefix of the levels in order of their
mean (Fisher, 1958; Breiman et al., 1984). Otherwise, or if the leaf limits rule that prefix out,
all subsets of a few levels are tried, and many levels are ordered by each statistic in turn. A
criterion's own `level_key` takes the place of all that, and absolute error knows its best subset.
"""

cimport cython
from libc.stdlib cimport qsort
from libc.string cimport memset

from graftwood.criteria.base cimport N_ROWS, SUMS, Summary, summary_of
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport Key, Range, code_of, position_of, sort
from graftwood.growth.scoring.bins cimport N_COPIES, bin_of, count_bins, sum_bins
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Gini, Kernel, Squares, TwoClasses, may_reach, residual, stats_weight,
    stats_width,
)
from graftwood.growth.scoring.node cimport (
    ENTROPY, GINI, SLACK_IN_TOLERANCES, SQUARES, TWO_CLASSES, Node, checked,
)
from graftwood.growth.search.strategy cimport (
    ALL_SUBSETS, KNOWN_SUBSET, MAX_EXHAUSTIVE_LEVELS, MAX_LEVEL_ORDERINGS, ORDERED_LEVELS, count,
    sorts_levels,
)
from graftwood.growth.search.workspace cimport begin_scan, evaluate, needs_counts, start_search
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.randomness cimport random_below
from graftwood.simd cimport bit_length

cdef enum:
    # What to order levels by, in place of the mean of a statistic.
    BY_MEAN_OF_Y = -1
    BY_LEVEL_KEY = -2


cdef struct Ranked:
    double key
    Py_ssize_t level


@cython.final
cdef class CategoricalSearch:
    def __init__(self, Scanner scanner):
        self.scanner, self.work, self.sorter = scanner, scanner.work, Sorter()
        self.level_buffer, self.slot_buffer, self.stats_buffer = Buffer(), Buffer(), Buffer()
        self.places, self.row_places, self.ranking = Buffer(), Buffer(), Buffer()
        self.subset_stats = Buffer()

    cdef int search(self, const Codes* codes, double needed, uint64_t* random) except -1 nogil:
        """Start a fresh search, and mark the levels by its best. With `random`, draw a subset.

        There may be no best if no gain can reach `needed`.
        """
        cdef int method = self.work.node.method
        assign_slots(self, codes)
        if method == TWO_CLASSES:
            return search(<const TwoClasses*>NULL, self, needed, random)
        if method == SQUARES:
            return search(<const Squares*>NULL, self, needed, random)
        if method == GINI:
            return search(<const Gini*>NULL, self, needed, random)
        if method == ENTROPY:
            return search(<const Entropy*>NULL, self, needed, random)
        return search(<const Blocks*>NULL, self, needed, random)


cdef inline int assign_slots(CategoricalSearch self, const Codes* codes) except -1 nogil:
    """Give each level a slot, at a cost that does not grow with the levels that are absent."""
    cdef Py_ssize_t i, n_rows = codes.n_codes, n_slots = codes.span.high - codes.span.low + 1
    cdef Level* levels = <Level*>reserve(self.level_buffer, n_slots * sizeof(Level))
    self.levels = levels
    if not sorts_levels(self.work.strategy, n_slots):
        for i in range(n_slots):
            levels[i].code = codes.span.low + i
        self.slots = Bins(codes.codes, codes.span.low, 0, n_slots)
        return 0
    cdef uint32_t* slots = <uint32_t*>reserve(self.slot_buffer, n_rows * sizeof(uint32_t))
    cdef const Key* keys = sort(self.sorter, codes.codes, NULL, n_rows, codes.span)
    n_slots = 0
    for i in range(n_rows):
        n_slots += i == 0 or code_of(keys[i]) != code_of(keys[i - 1])
        levels[n_slots - 1].code, slots[position_of(keys[i])] = code_of(keys[i]), n_slots - 1
    self.slots = Bins(slots, 0, 0, n_slots)
    return 0


cdef int search(
    const Kernel* kernel, CategoricalSearch self, double needed, uint64_t* random
) except -1 nogil:
    cdef Py_ssize_t k, width = stats_width(kernel, self.work.node)
    sum_levels(kernel, self)
    start_search(self.work)
    if Kernel is TwoClasses or Kernel is Squares:
        if gain_of_all_levels(kernel, self) < needed:
            return 0
    cdef Ranked* order = <Ranked*>reserve(self.ranking, self.n_levels * sizeof(Ranked))
    if random != NULL:
        for k in range(self.n_levels):
            order[k].level = k
            swap(order, k, random_below(random, k + 1))
        k = 1 + random_below(random, self.n_levels - 1)
        return try_prefixes(kernel, self, order, k, k)
    cdef bint is_few = 2 < self.n_levels <= MAX_EXHAUSTIVE_LEVELS
    if Kernel is Blocks:
        if self.work.loader.traits.has_level_key:
            return try_ordering(kernel, self, order, BY_LEVEL_KEY)
        if self.n_levels == 2:
            return try_ordering(kernel, self, order, BY_MEAN_OF_Y)
        if self.work.loader.traits.reads_rows and try_known_subset(self, order):
            return 0
    elif width == 2 or Kernel is Squares or self.n_levels == 2:
        try_ordering(kernel, self, order, 1)
        if not (is_few and self.work.best.refused_a_better):
            return 0
    if is_few:
        return try_all_subsets(kernel, self)
    if Kernel is Blocks:
        try_ordering(kernel, self, order, BY_MEAN_OF_Y)
        width = self.work.loader.n_statistics
        for k in range(min(width, MAX_LEVEL_ORDERINGS - 1)):
            try_ordering(kernel, self, order, SUMS + width - 1 - k)
    else:
        k = -1
        for _ in range(min(width, MAX_LEVEL_ORDERINGS)):
            k = next_heaviest(self.work.node, k)
            try_ordering(kernel, self, order, k)
    return 0


cdef bint try_known_subset(CategoricalSearch self, Ranked* order) except -1 nogil:
    """Return whether the criterion knows the best subset, and the leaf limits allow it."""
    cdef const Blocks* kernel = NULL
    cdef Py_ssize_t i, n_left = 0, n_levels = self.n_levels, n_rows = self.work.node.n_rows
    cdef Summary* levels = <Summary*>reserve(self.subset_stats, n_levels * (sizeof(Summary) + 8))
    cdef double* keys = <double*>(levels + n_levels)
    cdef int32_t* rows = <int32_t*>reserve(self.row_places, n_rows * sizeof(int32_t))
    for i in range(n_rows):  # by level, from `assign_slots`
        rows[i] = self.work.node.rows[position_of((<Key*>self.sorter.keys.data)[i])]
    for i in range(n_levels):
        levels[i] = summary_of(stats_of(kernel, self, i), rows)
        rows += levels[i].n_rows
    if not self.work.loader.criterion._divide_levels(levels, n_levels, keys):
        return False
    for i in range(n_levels):
        order[i].level = i
        if keys[i] < 0:
            swap(order, i, n_left)
            n_left += 1
    n_left = min(max(n_left, 1), n_levels - 1)  # if no subset gains, any will do
    count(self.work.strategy, KNOWN_SUBSET)
    try_prefixes(kernel, self, order, n_left, n_left)
    return self.work.best.cut.scan >= 0


cdef Py_ssize_t next_heaviest(const Node* node, Py_ssize_t last) noexcept nogil:
    """The class that follows `last` in falling order of weight; the first, after -1."""
    cdef const double* total = node.total
    cdef Py_ssize_t k, found = -1
    for k in range(node.width):
        if last < 0 or total[k] < total[last] or total[k] == total[last] and k > last:
            if found < 0 or total[k] > total[found]:
                found = k
    return found


cdef inline int sum_levels(const Kernel* kernel, CategoricalSearch self) except -1 nogil:
    """Sum the rows by slot, and keep the levels that have any."""
    cdef const Node* node = self.work.node
    cdef Py_ssize_t i, n_levels = 0, n_slots = self.slots.count, width = stats_width(kernel, node)
    cdef double* stats = <double*>reserve(
        self.stats_buffer, N_COPIES * n_slots * width * sizeof(double)
    )
    cdef int32_t* counts = <int32_t*>reserve(self.places, n_slots * sizeof(int32_t))
    cdef bint is_counted = needs_counts(kernel, self.work)
    cdef Level* levels = self.levels
    cdef double weight
    sum_bins(kernel, node, self.slots, stats)
    if is_counted:
        count_bins(self.slots, node.n_rows, counts)
    for i in range(n_slots):
        weight = stats_weight(kernel, node, stats + i * width)
        levels[n_levels] = Level(levels[i].code, counts[i] if is_counted else 0, weight, False, i)
        n_levels += weight > 0
    self.stats, self.n_levels = stats, n_levels
    return 0


cdef inline const double* stats_of(
    const Kernel* kernel, CategoricalSearch self, Py_ssize_t level
) noexcept nogil:
    return self.stats + self.levels[level].slot * stats_width(kernel, self.work.node)


cdef inline double gain_of_all_levels(const Kernel* kernel, CategoricalSearch self) noexcept nogil:
    """The gain of a child for each level, which no split in two can beat."""
    cdef const Node* node = self.work.node
    cdef double apart, total = 0
    cdef Py_ssize_t i
    for i in range(self.n_levels):
        apart = residual(kernel, node, stats_of(kernel, self, i)[0], stats_of(kernel, self, i)[1])
        total += apart * apart / self.levels[i].weight
    return total * node.gain_scale / node.weight + SLACK_IN_TOLERANCES * node.tolerance


cdef inline void swap(Ranked* order, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    order[i], order[j] = order[j], order[i]


cdef int compare(const void* a, const void* b) noexcept nogil:
    cdef Ranked first = (<const Ranked*>a)[0], second = (<const Ranked*>b)[0]
    if first.key != second.key:
        return -1 if first.key < second.key else 1
    return -1 if first.level < second.level else 1


cdef int try_ordering(
    const Kernel* kernel, CategoricalSearch self, Ranked* order, Py_ssize_t statistic
) except -1 nogil:
    cdef Py_ssize_t i, j
    cdef const Sample* samples = self.work.node.samples
    cdef double* sums_of_y = NULL
    cdef const int32_t* rows = self.work.node.rows
    if statistic == BY_LEVEL_KEY and self.work.loader.traits.reads_rows:
        self.work.blocks.order_rows(<Key*>self.sorter.keys.data)  # by level, from `assign_slots`
        rows = self.work.blocks.rows
    count(self.work.strategy, ORDERED_LEVELS)
    if statistic == BY_MEAN_OF_Y:
        sums_of_y = <double*>reserve(self.subset_stats, self.slots.count * sizeof(double))
        memset(sums_of_y, 0, self.slots.count * sizeof(double))
        for i in range(self.work.node.n_rows):
            sums_of_y[bin_of(&self.slots, self.slots.codes[i])] += (
                samples[i].weight * self.work.loader.y[samples[i].row, 0]
            )
    for i in range(self.n_levels):
        order[i] = Ranked(0, i)
        if statistic >= 0:
            order[i].key = stats_of(kernel, self, i)[statistic] / self.levels[i].weight
        elif statistic == BY_MEAN_OF_Y:
            order[i].key = sums_of_y[self.levels[i].slot] / self.levels[i].weight
        else:
            order[i].key = level_key(self, stats_of(kernel, self, i), rows)
            rows += <Py_ssize_t>stats_of(kernel, self, i)[N_ROWS]
    if self.n_levels > 32:
        qsort(order, self.n_levels, sizeof(Ranked), compare)
    else:
        for i in range(1, self.n_levels):
            j = i
            while j and order[j].key < order[j - 1].key:
                swap(order, j, j - 1)
                j -= 1
    return try_prefixes(kernel, self, order, 1, self.n_levels - 1)


cdef double level_key(
    CategoricalSearch self, const double* stats, const int32_t* rows
) except? -1 nogil:
    cdef Summary summary = summary_of(stats, rows)
    return checked(self.work.loader.criterion, self.work.loader.criterion.level_key(&summary))


cdef int try_prefixes(
    const Kernel* kernel, CategoricalSearch self, const Ranked* order, Py_ssize_t shortest,
    Py_ssize_t longest,
) except -1 nogil:
    """Evaluate the prefixes of an ordering as one scan, in which a level's code is its place."""
    cdef const Node* node = self.work.node
    cdef Py_ssize_t i, n_left = 0
    cdef int32_t scan = self.work.best.cut.scan + 1
    cdef uint32_t* places = <uint32_t*>self.places.data
    cdef double* left = empty_stats(kernel, self)
    begin_scan(self.work, scan, 0)
    if self.work.loader.traits.reads_rows:
        for i in range(self.n_levels):
            places[self.levels[order[i].level].slot] = min(max(i, shortest - 1), longest)
        scan_rows(self, places, Range(shortest - 1, longest))
    else:
        for i in range(longest):
            n_left += add_level(kernel, self, order[i].level, left, left)
            if i + 1 >= shortest and may_reach(kernel, node, left, self.work.best.min_score):
                evaluate(kernel, self.work, node, left, n_left, i)
        if Kernel is Blocks:
            self.work.blocks.finish()
    if self.work.best.cut.scan == scan:
        for i in range(self.n_levels):
            self.levels[order[i].level].goes_left = i <= self.work.best.cut.code
    return poll(&self.work.watch, self.n_levels * node.width)


cdef int try_all_subsets(const Kernel* kernel, CategoricalSearch self) except -1 nogil:
    """Each subset is a scan, numbered by its bits. The last level stays on the right."""
    cdef Py_ssize_t i, subset, first_scan = self.work.best.cut.scan + 1
    cdef uint32_t* places = <uint32_t*>self.places.data
    # Each subset's statistics are those of an earlier one, and one more level's.
    cdef Py_ssize_t width = stats_width(kernel, self.work.node), last, earlier
    cdef double* sides = <double*>reserve(self.subset_stats, (8 * width) << (self.n_levels - 1))
    cdef Py_ssize_t n_left[1 << (MAX_EXHAUSTIVE_LEVELS - 1)]
    memset(sides, 0, width * sizeof(double))
    n_left[0] = 0
    count(self.work.strategy, ALL_SUBSETS)
    for subset in range(1, 1 << (self.n_levels - 1)):
        begin_scan(self.work, first_scan + subset, 0)
        if self.work.loader.traits.reads_rows:
            for i in range(self.n_levels):
                places[self.levels[i].slot] = not subset >> i & 1
            scan_rows(self, places, Range(0, 1))
        else:
            last = bit_length(subset) - 1
            earlier = subset ^ 1 << last
            n_left[subset] = n_left[earlier] + add_level(
                kernel, self, last, sides + earlier * width, sides + subset * width
            )
            evaluate(kernel, self.work, self.work.node, sides + subset * width, n_left[subset], 0)
    if Kernel is Blocks:
        self.work.blocks.finish()
    subset = self.work.best.cut.scan - first_scan
    if subset > 0:
        for i in range(self.n_levels):
            self.levels[i].goes_left = subset >> i & 1
    return 0


cdef inline double* empty_stats(const Kernel* kernel, CategoricalSearch self) noexcept nogil:
    cdef Py_ssize_t width = stats_width(kernel, self.work.node)
    return <double*>memset(self.stats + self.slots.count * width, 0, width * sizeof(double))


cdef inline Py_ssize_t add_level(
    const Kernel* kernel, CategoricalSearch self, Py_ssize_t level, const double* side, double* out
) noexcept nogil:
    cdef const double* added = stats_of(kernel, self, level)
    cdef Py_ssize_t k
    for k in range(stats_width(kernel, self.work.node)):
        out[k] = side[k] + added[k]
    return self.levels[level].n_rows


cdef int scan_rows(CategoricalSearch self, const uint32_t* places, Range span) except -1 nogil:
    """For a criterion that reads rows: search them as if the places were a numeric feature."""
    cdef Py_ssize_t i, n_rows = self.work.node.n_rows
    cdef Codes codes = Codes(<uint32_t*>reserve(self.row_places, 4 * n_rows), n_rows, span, NULL)
    for i in range(codes.n_codes):
        codes.codes[i] = places[self.slots.codes[i]]
    return self.scanner.search(&codes, NULL)
