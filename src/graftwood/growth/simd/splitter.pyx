"""Search several features of a node at once, each in one lane of an AVX2 vector.

This only strikes out candidates that lose, and saves the contest a sweep of the one that wins.
Categories and missing values are *irregular*, and are left to the splitter.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport Column, code_at
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport avx2, code_of
from graftwood.growth.scoring.node cimport GINI, SQUARES, Node
from graftwood.growth.search.features cimport note_constant
from graftwood.growth.search.presorted cimport list_of
from graftwood.growth.simd.scan cimport Four, Leaders, Listed, Packed, sweep_four
from graftwood.growth.simd.sort cimport POSITION_BITS, pack, sort_lanes
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.simd cimport (
    Longs, Reals, Words, above, all_longs, all_reals, avx2_void, equal, longs, top_bits, widen,
)

cdef enum:
    MAX_EXACT_WEIGHT = 8192     # its fourth power is a whole number that a double can hold

cdef Py_ssize_t most_rows = 1 << POSITION_BITS


def pack_up_to(Py_ssize_t n_rows):
    """Set the most rows that are sorted in lanes, and return the old limit. For tests."""
    global most_rows
    most_rows, n_rows = min(n_rows, 1 << POSITION_BITS), most_rows
    return n_rows


cdef struct Race:
    const double* tallies   # as `sweep_four` takes them
    Stretch here
    int32_t* features       # the candidates that get a lane
    bint any_irregular
    Leaders leaders


@cython.final
cdef class Lanes:
    def __init__(self, RankedMatrix table, FeaturePool pool, Contest contest, settings):
        self.table, self.pool, self.contest = table, pool, contest
        # Best-first growth compares gains between nodes, so their last bits would show.
        is_barred = not avx2 or table.is_sparse or settings.random_splits or settings.max_leaves
        if not is_barred and contest.loader.method in (GINI, SQUARES):
            self.max_rows = most_rows if table.n_rows < 1 << (32 - POSITION_BITS) else 1
        self.keys, self.tallies, self.counts = Buffer(), Buffer(), Buffer()
        self.features, self.irregular = Buffer(), Buffer()
        reserve(self.keys, (self.max_rows + 9) * sizeof(Words))
        reserve(self.features, (table.n_features + 8) * sizeof(int32_t))
        reserve(self.irregular, table.n_features)

    cdef int shortlist(self, Key* lists, Stretch here) except -1 nogil:
        """Cut the pool's candidates down to `winner` and the irregular ones, where that pays."""
        cdef const Node* node = self.contest.node
        self.winner, self.any_varies = Winner(-1, 0, -INFINITY), False
        if self.max_rows == 0 or self.contest.limits.min_weight > 0:
            return 0
        if node.n_rows == 2 and part_pair(self, node):
            return 0
        if lists == NULL and not pays_to_sort(self, node):
            return 0
        cdef Race race
        race.tallies, race.here, race.any_irregular = node.tallies, here, False
        if node.method != SQUARES and not tally_classes(self, node, &race):
            return 0
        run(self, lists, &race)
        return poll(&self.contest.watch, node.n_rows * self.table.n_features)


cdef inline bint part_pair(Lanes self, const Node* node) noexcept nogil:
    """Two rows split on the first feature that tells them apart. Return whether one was found."""
    cdef const Column* column
    cdef uint32_t a, b
    cdef int32_t feature
    if 64 * min(node.samples[0].weight, node.samples[1].weight) < node.weight:
        return False    # rounding could set two equal gains apart, as it would on other paths
    for feature in self.pool.candidates[:self.pool.n_candidates]:
        column = &self.table.columns[feature]
        a, b = code_at(column, node.samples[0].row), code_at(column, node.samples[1].row)
        if column.is_categorical:  # which would lose the tie
            continue
        if max(a, b) == column.missing_code:
            return False
        if a != b:
            self.winner, self.any_varies = Winner(feature, min(a, b), node.cost), True
            self.pool.candidates[0], self.pool.n_candidates = feature, 1
            return True
    return False


cdef inline bint pays_to_sort(Lanes self, const Node* node) noexcept nogil:
    """Buckets are quicker for many rows, the more so if classes or values are few."""
    if node.n_rows <= 64 or node.n_rows > self.max_rows:
        return node.n_rows <= self.max_rows
    if node.n_rows > 128 * (node.width if node.method == GINI else 2):
        return False
    cdef Py_ssize_t feature, n_fine = 0
    for feature in self.pool.candidates[:self.pool.n_candidates]:
        n_fine += self.table.columns[feature].missing_code * node.width > node.n_rows
    return 2 * n_fine > self.pool.n_candidates


cdef inline int tally_classes(Lanes self, const Node* node, Race* race) except -1 nogil:
    """Return False if rounding would spoil the running sums."""
    cdef double* tallies = <double*>reserve(self.tallies, 2 * node.n_rows * sizeof(double))
    cdef const Sample* samples = node.samples
    cdef const double* factors = node.total
    cdef Py_ssize_t i
    if node.method == GINI:
        if node.weight > MAX_EXACT_WEIGHT or not self.contest.loader.has_whole_weights:
            return False
        reserve(self.counts, 4 * node.width * sizeof(double))
    else:
        factors = &node.residuals[0]
    for i in range(node.n_rows):
        tallies[2 * i], tallies[2 * i + 1] = (
            samples[i].weight, samples[i].weight * factors[samples[i].label]
        )
    race.tallies = tallies
    return True


cdef avx2_void run(Lanes self, Key* lists, Race* race) noexcept nogil:
    cdef const Node* node = self.contest.node
    cdef Py_ssize_t i, n_features = self.pool.n_candidates
    race.features = self.pool.candidates
    if lists != NULL or self.table.has_categories or self.table.n_incomplete:
        race.features = <int32_t*>self.features.data
        n_features = choose_regular(self, lists, race)
    for i in range(3):  # spare lanes repeat the last feature, and lose the tie
        race.features[n_features + i] = race.features[max(n_features - 1, 0)]
    (<Reals*>race.leaders.bars)[0] = all_reals(-INFINITY)
    (<Longs*>race.leaders.cuts)[0] = all_longs(UINT64_MAX)
    # Ties go to the earlier candidate, so a split with pure sides ends the search.
    cdef Reals unbeatable = all_reals(node.cost)
    i = 0
    while i < n_features and not top_bits(above((<Reals*>race.leaders.bars)[0], unbeatable)):
        if lists != NULL:
            search_listed(self, lists, i, race)
            i += 4
        else:
            search_packed(self, i, min(n_features - i, 8), race)
            i += 8
    keep_winner(self, race)


cdef inline Py_ssize_t choose_regular(Lanes self, Key* lists, Race* race) noexcept nogil:
    cdef Py_ssize_t feature, n_chosen = 0, n_rows = self.contest.node.n_rows
    cdef const Key* keys
    cdef bint is_chosen
    for feature in self.pool.candidates[:self.pool.n_candidates]:
        is_chosen = not self.table.columns[feature].is_categorical
        note_irregular(self, race, feature, not is_chosen)
        if lists != NULL and is_chosen:
            keys = list_of(lists, n_rows, feature)
            is_chosen = admit(self, race, feature, code_of(keys[0]), code_of(keys[n_rows - 1]))
        race.features[n_chosen] = feature
        n_chosen += is_chosen
    return n_chosen


cdef inline void note_irregular(
    Lanes self, Race* race, Py_ssize_t feature, bint is_so
) noexcept nogil:
    (<uint8_t*>self.irregular.data)[feature] = is_so
    race.any_irregular |= is_so


cdef inline bint admit(
    Lanes self, Race* race, Py_ssize_t feature, uint32_t low, uint32_t high
) noexcept nogil:
    """Take note of a feature's range of codes, and return whether its lane is to be searched."""
    cdef bint is_searched = low != high
    note_constant(self.pool, feature, race.here, not is_searched)
    if self.table.n_incomplete and high == self.table.columns[feature].missing_code:
        note_irregular(self, race, feature, True)
        return False
    self.any_varies |= is_searched
    return is_searched


cdef inline avx2_void search_listed(
    Lanes self, Key* lists, Py_ssize_t first, Race* race
) noexcept nogil:
    cdef Listed four
    cdef Py_ssize_t lane
    for lane in range(4):
        four.keys[lane] = list_of(lists, self.contest.node.n_rows, race.features[first + lane])
    search(self, &four, first, all_longs(32), race)


cdef inline avx2_void search_packed(
    Lanes self, Py_ssize_t start, Py_ssize_t n_lanes, Race* race
) noexcept nogil:
    cdef uint32_t* keys = <uint32_t*>((<size_t>self.keys.data + 31) & ~<size_t>31)
    cdef Py_ssize_t lane, first, n_rows = self.contest.node.n_rows
    cdef const Sample* samples = self.contest.node.samples
    cdef const uint32_t* last
    cdef uint64_t n_bits[4]
    cdef Longs shifts
    cdef unsigned are_constant
    cdef Packed four
    if n_lanes <= 4:
        pack(self.table.columns, race.features + start, 4, samples, n_rows, <Words*>keys)
    else:
        pack(self.table.columns, race.features + start, 8, samples, n_rows, <Words*>keys)
    sort_lanes(<Words*>keys, n_rows)
    for first in range(start, start + n_lanes, 4):
        four.keys = keys + first - start
        last = four.keys + 8 * (n_rows - 1)
        shifts = all_longs(POSITION_BITS)
        are_constant = top_bits(equal(widen(four.keys) >> shifts, widen(last) >> shifts))
        if self.table.n_incomplete:
            for lane in range(4):
                # With its codes shifted away, a lane has only ties.
                n_bits[lane] = POSITION_BITS + 32 * (not admit(
                    self, race, race.features[first + lane], four.keys[lane] >> POSITION_BITS,
                    last[lane] >> POSITION_BITS,
                ))
            shifts = longs(n_bits[0], n_bits[1], n_bits[2], n_bits[3])
        else:  # the same in fewer steps
            self.any_varies |= are_constant != 15
            for lane in range(4):
                note_constant(
                    self.pool, race.features[first + lane], race.here, are_constant >> lane & 1
                )
        if are_constant != 15:
            search(self, &four, first, shifts, race)


cdef inline avx2_void search(
    Lanes self, const Four* four, Py_ssize_t first, Longs shifts, Race* race
) noexcept nogil:
    cdef Longs places = (all_longs(first) + longs(0, 1, 2, 3)) << 32
    cdef double* counts = <double*>self.counts.data
    cdef int method = self.contest.node.method
    if method == GINI:
        memset(counts, 0, 4 * self.contest.node.width * sizeof(double))
        sweep_four(self.contest, four[0], places, shifts, race.tallies, 2, counts, &race.leaders)
    elif method == SQUARES:
        sweep_four(self.contest, four[0], places, shifts, race.tallies, 3, NULL, &race.leaders)
    else:
        sweep_four(self.contest, four[0], places, shifts, race.tallies, 2, NULL, &race.leaders)


cdef inline avx2_void keep_winner(Lanes self, const Race* race) noexcept nogil:
    """Of the lanes that tie for the best gain, the earliest feature wins."""
    cdef double noise = self.contest.node.noise
    cdef const double* bars = &race.leaders.bars[0]
    cdef double best = max(max(bars[0], bars[1]), max(bars[2], bars[3]))
    cdef Longs loses = above(all_reals(best - noise), (<Reals*>bars)[0])
    cdef uint64_t cuts[4]
    (<Longs*>cuts)[0] = (<Longs*>race.leaders.cuts)[0] | loses
    cdef uint64_t cut = min(min(cuts[0], cuts[1]), min(cuts[2], cuts[3]))
    cdef int32_t* candidates = self.pool.candidates
    cdef Py_ssize_t feature, n_kept = 0
    if cut != UINT64_MAX:
        self.winner = Winner(race.features[cut >> 32], <uint32_t>cut, best - noise)
    if race.any_irregular:
        for feature in candidates[:self.pool.n_candidates]:
            candidates[n_kept] = feature
            n_kept += (<uint8_t*>self.irregular.data)[feature] | (feature == self.winner.feature)
    else:
        candidates[0], n_kept = self.winner.feature, cut != UINT64_MAX
    self.pool.n_candidates = n_kept
