"""Find a good subset of a categorical feature's levels to send left.

With one numeric response or two classes, a best subset is a prefix of the levels in order of their
mean (Fisher, 1958; Breiman et al., 1984). Otherwise, or if the leaf limits rule that prefix out,
all subsets of a few levels are tried, and many levels are ordered by each statistic in turn.
"""

cimport cython
from libc.stdlib cimport qsort
from libc.string cimport memset

from graftwood.growth.data.sorting cimport Key, Range, code_of, position_of, sort_codes
from graftwood.growth.scoring.best_split cimport evaluate, needs_counts, reset, start_scan
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Gini, Kernel, Squares, TwoClasses, may_reach, residual, stats_weight,
    stats_width,
)
from graftwood.growth.scoring.node cimport ENTROPY, GINI, SQUARES, TWO_CLASSES, Node
from graftwood.growth.search.bins cimport N_COPIES, count_bins, sum_bins
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.randomness cimport random_below

cdef enum:
    MAX_EXHAUSTIVE = 10
    MAX_ORDERINGS = 16


cdef struct Ranked:
    double mean
    Py_ssize_t level


@cython.final
cdef class CategoricalSearch:
    def __init__(self, Scanner scanner):
        self.scanner, self.best = scanner, scanner.best
        self.level_buffer, self.slot_buffer, self.stats_buffer = Buffer(), Buffer(), Buffer()
        self.places, self.row_places, self.ranking = Buffer(), Buffer(), Buffer()

    cdef int search(
        self, const Codes* codes, double needed, double level_cost, uint64_t* random
    ) except -1 nogil:
        """Run a fresh contest, and mark the levels by its winner. With `random`, draw a subset.

        There may be no winner if no gain can reach `needed`, plus `level_cost` for each level.
        """
        cdef int method = self.best.node.method
        assign_slots(self, codes)
        if method == TWO_CLASSES:
            return search(<const TwoClasses*>NULL, self, needed, level_cost, random)
        if method == SQUARES:
            return search(<const Squares*>NULL, self, needed, level_cost, random)
        if method == GINI:
            return search(<const Gini*>NULL, self, needed, level_cost, random)
        if method == ENTROPY:
            return search(<const Entropy*>NULL, self, needed, level_cost, random)
        return search(<const Blocks*>NULL, self, needed, level_cost, random)


cdef inline int assign_slots(CategoricalSearch self, const Codes* codes) except -1 nogil:
    """Give each level a slot, at a cost that does not grow with the levels that are absent."""
    cdef Py_ssize_t i, n_rows = codes.n_codes, n_slots = codes.span.high - codes.span.low + 1
    cdef Level* levels = <Level*>reserve(self.level_buffer, n_slots * sizeof(Level))
    cdef const Key* keys = self.scanner.keys
    self.levels = levels
    if n_slots <= 4 * n_rows and not self.best.loader.needs_rows:
        for i in range(n_slots):
            levels[i].code = codes.span.low + i
        self.slots = Bins(codes.codes, codes.span.low, 0, n_slots)
        return 0
    cdef uint32_t* slots = <uint32_t*>reserve(self.slot_buffer, n_rows * sizeof(uint32_t))
    sort_codes(codes.codes, NULL, n_rows, codes.span, self.scanner.keys, self.scanner.spare_keys)
    n_slots = 0
    for i in range(n_rows):
        n_slots += i == 0 or code_of(keys[i]) != code_of(keys[i - 1])
        levels[n_slots - 1].code, slots[position_of(keys[i])] = code_of(keys[i]), n_slots - 1
    self.slots = Bins(slots, 0, 0, n_slots)
    return 0


cdef int search(
    const Kernel* kernel, CategoricalSearch self, double needed, double level_cost, uint64_t* random
) except -1 nogil:
    cdef Py_ssize_t k, width = stats_width(kernel, self.best.node)
    sum_levels(kernel, self)
    reset(self.best)
    if Kernel is TwoClasses or Kernel is Squares:
        if gain_of_all_levels(kernel, self) < needed + level_cost * self.n_levels:
            return 0
    cdef Ranked* order = <Ranked*>reserve(self.ranking, self.n_levels * sizeof(Ranked))
    if random != NULL:
        for k in range(self.n_levels):
            order[k].level = k
            swap(order, k, random_below(random, k + 1))
        k = 1 + random_below(random, self.n_levels - 1)
        return try_prefixes(kernel, self, order, k, k)
    if Kernel is not Blocks and (width == 2 or Kernel is Squares) or self.n_levels == 2:
        try_ordering(kernel, self, order, min(1, width - 1))
        if not self.best.refused_a_better or not 2 < self.n_levels <= MAX_EXHAUSTIVE:
            return 0
    if self.n_levels <= MAX_EXHAUSTIVE:
        return try_all_subsets(kernel, self)
    if Kernel is Blocks:
        # A tally starts with the weight, and ends with the sum of y, which must be tried.
        for k in range(min(width - 1, MAX_ORDERINGS)):
            try_ordering(kernel, self, order, width - 1 - k)
    else:
        k = -1
        for _ in range(min(width, MAX_ORDERINGS)):
            k = next_heaviest(self.best.node, k)
            try_ordering(kernel, self, order, k)
    return 0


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
    """Tally the rows by slot, and keep the levels that have any."""
    cdef const Node* node = self.best.node
    cdef Py_ssize_t i, n_levels = 0, n_slots = self.slots.count, width = stats_width(kernel, node)
    cdef double* stats = <double*>reserve(
        self.stats_buffer, N_COPIES * n_slots * width * sizeof(double)
    )
    cdef int32_t* counts = <int32_t*>reserve(self.places, n_slots * sizeof(int32_t))
    cdef bint is_counted = needs_counts(self.best)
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
    return self.stats + self.levels[level].slot * stats_width(kernel, self.best.node)


cdef inline double gain_of_all_levels(const Kernel* kernel, CategoricalSearch self) noexcept nogil:
    """The gain of a child for each level, which no split in two can beat."""
    cdef const Node* node = self.best.node
    cdef double apart, total = 0
    cdef Py_ssize_t i
    for i in range(self.n_levels):
        apart = residual(kernel, node, stats_of(kernel, self, i)[0], stats_of(kernel, self, i)[1])
        total += apart * apart / self.levels[i].weight
    return total * node.gain_scale / node.weight + 100 * node.tolerance


cdef inline void swap(Ranked* order, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    order[i], order[j] = order[j], order[i]


cdef int compare(const void* a, const void* b) noexcept nogil:
    cdef Ranked first = (<const Ranked*>a)[0], second = (<const Ranked*>b)[0]
    if first.mean != second.mean:
        return -1 if first.mean < second.mean else 1
    return -1 if first.level < second.level else 1


cdef int try_ordering(
    const Kernel* kernel, CategoricalSearch self, Ranked* order, Py_ssize_t statistic
) except -1 nogil:
    cdef Py_ssize_t i, j
    for i in range(self.n_levels):
        order[i] = Ranked(stats_of(kernel, self, i)[statistic] / self.levels[i].weight, i)
    if self.n_levels > 32:
        qsort(order, self.n_levels, sizeof(Ranked), compare)
    else:
        for i in range(1, self.n_levels):
            j = i
            while j and order[j].mean < order[j - 1].mean:
                swap(order, j, j - 1)
                j -= 1
    return try_prefixes(kernel, self, order, 1, self.n_levels - 1)


cdef int try_prefixes(
    const Kernel* kernel, CategoricalSearch self, const Ranked* order, Py_ssize_t shortest,
    Py_ssize_t longest,
) except -1 nogil:
    """Evaluate the prefixes of an ordering as one scan, in which a level's code is its place."""
    cdef const Node* node = self.best.node
    cdef Py_ssize_t i, n_left = 0
    cdef int32_t scan = self.best.candidate.cut.scan + 1
    cdef uint32_t* places = <uint32_t*>self.places.data
    cdef double* left = empty_stats(kernel, self)
    start_scan(self.best, scan, 0)
    if self.best.loader.needs_rows:
        for i in range(self.n_levels):
            places[self.levels[order[i].level].slot] = min(max(i, shortest - 1), longest)
        scan_rows(self, places, Range(shortest - 1, longest))
    else:
        for i in range(longest):
            n_left += add_level(kernel, self, order[i].level, left)
            if i + 1 >= shortest and may_reach(kernel, node, left, self.best.min_score):
                evaluate(kernel, self.best, node, left, n_left, i)
        conclude(kernel, self)
    if self.best.candidate.cut.scan == scan:
        for i in range(self.n_levels):
            self.levels[order[i].level].goes_left = i <= self.best.candidate.cut.code
    return poll(&self.best.watch, self.n_levels * node.width)


cdef int try_all_subsets(const Kernel* kernel, CategoricalSearch self) except -1 nogil:
    """Each subset is a scan, numbered by its bits. The last level stays on the right."""
    cdef Py_ssize_t i, n_left, subset, first_scan = self.best.candidate.cut.scan + 1
    cdef uint32_t* places = <uint32_t*>self.places.data
    cdef double* left
    for subset in range(1, 1 << (self.n_levels - 1)):
        start_scan(self.best, first_scan + subset, 0)
        if self.best.loader.needs_rows:
            for i in range(self.n_levels):
                places[self.levels[i].slot] = not subset >> i & 1
            scan_rows(self, places, Range(0, 1))
        else:
            left, n_left = empty_stats(kernel, self), 0
            for i in range(self.n_levels - 1):
                if subset >> i & 1:
                    n_left += add_level(kernel, self, i, left)
            evaluate(kernel, self.best, self.best.node, left, n_left, 0)
    conclude(kernel, self)
    subset = self.best.candidate.cut.scan - first_scan
    if subset > 0:
        for i in range(self.n_levels):
            self.levels[i].goes_left = subset >> i & 1
    return 0


cdef inline double* empty_stats(const Kernel* kernel, CategoricalSearch self) noexcept nogil:
    cdef Py_ssize_t width = stats_width(kernel, self.best.node)
    return <double*>memset(self.stats + self.slots.count * width, 0, width * sizeof(double))


cdef inline Py_ssize_t add_level(
    const Kernel* kernel, CategoricalSearch self, Py_ssize_t level, double* tally
) noexcept nogil:
    cdef const double* added = stats_of(kernel, self, level)
    cdef Py_ssize_t k
    for k in range(stats_width(kernel, self.best.node)):
        tally[k] += added[k]
    return self.levels[level].n_rows


cdef inline int conclude(const Kernel* kernel, CategoricalSearch self) except -1 nogil:
    if Kernel is Blocks:
        self.best.settle()
        self.best.flush()
    return 0


cdef int scan_rows(CategoricalSearch self, const uint32_t* places, Range span) except -1 nogil:
    """For a criterion that reads rows: search them as if the places were a numeric feature."""
    cdef Py_ssize_t i, n_rows = self.best.node.n_rows
    cdef Codes codes = Codes(<uint32_t*>reserve(self.row_places, 4 * n_rows), n_rows, span, NULL)
    for i in range(codes.n_codes):
        codes.codes[i] = places[self.slots.codes[i]]
    return self.scanner.search(&codes)
