"""Search several features of a node at once, each in one lane of an AVX2 vector.

For Gini and squared error, this strikes out the candidates that lose, and saves a scan of the one
that wins. For other criteria it only sorts. Categories, missing values and packed bits are
*irregular*, and are left to the node's splitter.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport Column, code_at
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport code_of
from graftwood.growth.scoring.node cimport BLOCKS, GINI, SQUARES, Node
from graftwood.growth.search.features cimport note_constant
from graftwood.growth.search.presorted cimport list_of
from graftwood.growth.search.strategy cimport (
    PAIR, SIMD_SCAN, can_be_sorted, choose_sorted_in_lanes, count, pays_to_scan_lanes,
)
from graftwood.growth.simd.scan cimport LaneBests, Listed, Packed, SortedLanes, scan_lanes
from graftwood.growth.simd.sort cimport POSITION_BITS, pack, sort_lanes
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.simd cimport (
    Longs, Reals, Words, above, all_longs, all_reals, avx2_void, equal, longs, top_bits, widen,
)

cdef enum:
    MAX_EXACT_WEIGHT = 8192     # its fourth power is a whole number that a double can hold


cdef struct SimdState:
    const double* stats   # as `scan_lanes` takes them
    SampleRange here
    int32_t* features       # the candidates that get a lane
    bint any_irregular
    LaneBests bests


@cython.final
cdef class SimdSplitter:
    def __init__(self, RankedMatrix table, FeaturePool pool, Workspace work):
        self.table, self.pool, self.work = table, pool, work
        self.keys, self.one_list, self.stats, self.counts = Buffer(), Buffer(), Buffer(), Buffer()
        self.features, self.irregular = Buffer(), Buffer()
        self.winner = Winner(-1, 0, -INFINITY)
        reserve(self.keys, (work.strategy.max_simd_rows + 9) * sizeof(Words))
        reserve(self.one_list, work.strategy.max_simd_rows * sizeof(Key))
        reserve(self.features, (table.n_features + 8) * sizeof(int32_t))
        reserve(self.irregular, table.n_features)

    cdef int shortlist(self, Key* lists, SampleRange here) except -1 nogil:
        """Cut the pool's candidates down to `winner` and the irregular ones, where that pays."""
        cdef const Node* node = self.work.node
        self.winner, self.any_varies = Winner(-1, 0, -INFINITY), False
        self.n_to_sort = self.n_taken = 0
        if node.method == BLOCKS and lists == NULL:
            self.n_to_sort = choose_sorted_in_lanes(
                self.work.strategy, self.table.columns, self.pool.candidates,
                self.pool.n_candidates, <int32_t*>self.features.data,
            )
        if not self.work.strategy.scans_lanes or self.work.limits.min_weight > 0:
            return 0
        if node.n_rows == 2 and part_pair(self, node):
            count(self.work.strategy, PAIR)
            return 0
        if lists == NULL and not pays_to_scan_lanes(
            self.work.strategy, self.table.columns, self.pool.candidates, self.pool.n_candidates
        ):
            return 0
        cdef SimdState state
        state.stats, state.here, state.any_irregular = node.stats, here, False
        if node.method != SQUARES and not class_stats(self, node, &state):
            return 0
        count(self.work.strategy, SIMD_SCAN)
        run(self, lists, &state)
        return poll(&self.work.watch, node.n_rows * self.table.n_features)

    cdef const Key* next_sorted(self) noexcept nogil:
        """The node's rows in order of the next candidate that `sorts_in_lanes`."""
        take_lane(self, <Key*>self.one_list.data)
        return <Key*>self.one_list.data


cdef avx2_void take_lane(SimdSplitter self, Key* out) noexcept nogil:
    cdef int32_t* features = <int32_t*>self.features.data
    cdef Py_ssize_t i, lane = self.n_taken % 8
    if lane == 0:
        for i in range(self.n_to_sort, self.n_to_sort + 8):
            features[i] = features[0]
        sort_features(self, features + self.n_taken, self.n_to_sort - self.n_taken)
    cdef const uint32_t* keys = packed_keys(self) + lane
    for i in range(self.work.node.n_rows):
        out[i] = <Key>(keys[8 * i] >> POSITION_BITS) << 32 | keys[8 * i] & (1 << POSITION_BITS) - 1
    self.n_taken += 1


cdef inline uint32_t* packed_keys(SimdSplitter self) noexcept nogil:
    return <uint32_t*>((<size_t>self.keys.data + 31) & ~<size_t>31)


cdef inline avx2_void sort_features(
    SimdSplitter self, const int32_t* features, Py_ssize_t n_lanes
) noexcept nogil:
    cdef const Node* node = self.work.node
    if n_lanes <= 4:
        pack(self.table.columns, features, 4, node.samples, node.n_rows, <Words*>packed_keys(self))
    else:
        pack(self.table.columns, features, 8, node.samples, node.n_rows, <Words*>packed_keys(self))
    sort_lanes(<Words*>packed_keys(self), node.n_rows)


cdef inline bint part_pair(SimdSplitter self, const Node* node) noexcept nogil:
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


cdef inline int class_stats(SimdSplitter self, const Node* node, SimdState* state) except -1 nogil:
    """Return False if rounding would spoil the running sums."""
    cdef double* stats = <double*>reserve(self.stats, 2 * node.n_rows * sizeof(double))
    cdef const Sample* samples = node.samples
    cdef const double* factors = node.total
    cdef Py_ssize_t i
    if node.method == GINI:
        if node.weight > MAX_EXACT_WEIGHT or not self.work.loader.has_whole_weights:
            return False
        reserve(self.counts, 4 * node.width * sizeof(double))
    else:
        factors = &node.residuals[0]
    for i in range(node.n_rows):
        stats[2 * i], stats[2 * i + 1] = (
            samples[i].weight, samples[i].weight * factors[samples[i].label]
        )
    state.stats = stats
    return True


cdef avx2_void run(SimdSplitter self, Key* lists, SimdState* state) noexcept nogil:
    cdef const Node* node = self.work.node
    cdef Py_ssize_t i, n_features = self.pool.n_candidates
    state.features = self.pool.candidates
    cdef bint has_irregular = self.table.has_categories or self.table.n_incomplete
    if lists != NULL or has_irregular or self.work.strategy.uses_bits:
        state.features = <int32_t*>self.features.data
        n_features = choose_regular(self, lists, state)
    for i in range(3):  # spare lanes repeat the last feature, and lose the tie
        state.features[n_features + i] = state.features[max(n_features - 1, 0)]
    (<Reals*>state.bests.min_gains)[0] = all_reals(-INFINITY)
    (<Longs*>state.bests.cuts)[0] = all_longs(UINT64_MAX)
    # Ties go to the earlier candidate, so a split with pure sides ends the search.
    cdef Reals unbeatable = all_reals(node.cost)
    i = 0
    while i < n_features and not top_bits(above((<Reals*>state.bests.min_gains)[0], unbeatable)):
        if lists != NULL:
            search_listed(self, lists, i, state)
            i += 4
        else:
            search_packed(self, i, min(n_features - i, 8), state)
            i += 8
    keep_winner(self, state)


cdef inline Py_ssize_t choose_regular(
    SimdSplitter self, Key* lists, SimdState* state
) noexcept nogil:
    cdef Py_ssize_t feature, n_chosen = 0, n_rows = self.work.node.n_rows
    cdef const Key* keys
    cdef bint is_chosen
    for feature in self.pool.candidates[:self.pool.n_candidates]:
        is_chosen = can_be_sorted(self.work.strategy, &self.table.columns[feature])
        note_irregular(self, state, feature, not is_chosen)
        if lists != NULL and is_chosen:
            keys = list_of(lists, n_rows, feature)
            is_chosen = admit(self, state, feature, code_of(keys[0]), code_of(keys[n_rows - 1]))
        state.features[n_chosen] = feature
        n_chosen += is_chosen
    return n_chosen


cdef inline void note_irregular(
    SimdSplitter self, SimdState* state, Py_ssize_t feature, bint is_so
) noexcept nogil:
    (<uint8_t*>self.irregular.data)[feature] = is_so
    state.any_irregular |= is_so


cdef inline bint admit(
    SimdSplitter self, SimdState* state, Py_ssize_t feature, uint32_t low, uint32_t high
) noexcept nogil:
    """Take note of a feature's range of codes, and return whether its lane is to be searched."""
    cdef bint is_searched = low != high
    note_constant(self.pool, feature, state.here, not is_searched)
    if self.table.n_incomplete and high == self.table.columns[feature].missing_code:
        note_irregular(self, state, feature, True)
        return False
    self.any_varies |= is_searched
    return is_searched


cdef inline avx2_void search_listed(
    SimdSplitter self, Key* lists, Py_ssize_t first, SimdState* state
) noexcept nogil:
    cdef Listed four
    cdef Py_ssize_t lane
    for lane in range(4):
        four.keys[lane] = list_of(lists, self.work.node.n_rows, state.features[first + lane])
    search(self, &four, first, all_longs(32), state)


cdef inline avx2_void search_packed(
    SimdSplitter self, Py_ssize_t start, Py_ssize_t n_lanes, SimdState* state
) noexcept nogil:
    cdef uint32_t* keys = packed_keys(self)
    cdef Py_ssize_t lane, first, n_rows = self.work.node.n_rows
    cdef const uint32_t* last
    cdef uint64_t n_bits[4]
    cdef Longs shifts
    cdef unsigned are_constant
    cdef Packed four
    sort_features(self, state.features + start, n_lanes)
    for first in range(start, start + n_lanes, 4):
        four.keys = keys + first - start
        last = four.keys + 8 * (n_rows - 1)
        shifts = all_longs(POSITION_BITS)
        are_constant = top_bits(equal(widen(four.keys) >> shifts, widen(last) >> shifts))
        if self.table.n_incomplete:
            for lane in range(4):
                # With its codes shifted away, a lane has only ties.
                n_bits[lane] = POSITION_BITS + 32 * (not admit(
                    self, state, state.features[first + lane], four.keys[lane] >> POSITION_BITS,
                    last[lane] >> POSITION_BITS,
                ))
            shifts = longs(n_bits[0], n_bits[1], n_bits[2], n_bits[3])
        else:  # the same in fewer steps
            self.any_varies |= are_constant != 15
            for lane in range(4):
                note_constant(
                    self.pool, state.features[first + lane], state.here, are_constant >> lane & 1
                )
        if are_constant != 15:
            search(self, &four, first, shifts, state)


cdef inline avx2_void search(
    SimdSplitter self, const SortedLanes* four, Py_ssize_t first, Longs shifts, SimdState* state
) noexcept nogil:
    cdef Longs places = (all_longs(first) + longs(0, 1, 2, 3)) << 32
    cdef double* counts = <double*>self.counts.data
    cdef int method = self.work.node.method
    if method == GINI:
        memset(counts, 0, 4 * self.work.node.width * sizeof(double))
        scan_lanes(self.work, four[0], places, shifts, state.stats, 2, counts, &state.bests)
    elif method == SQUARES:
        scan_lanes(self.work, four[0], places, shifts, state.stats, 3, NULL, &state.bests)
    else:
        scan_lanes(self.work, four[0], places, shifts, state.stats, 2, NULL, &state.bests)


cdef inline avx2_void keep_winner(SimdSplitter self, const SimdState* state) noexcept nogil:
    """Of the lanes that tie for the best gain, the earliest feature wins."""
    cdef double tolerance = self.work.node.tolerance
    cdef const double* min_gains = &state.bests.min_gains[0]
    cdef double best = max(max(min_gains[0], min_gains[1]), max(min_gains[2], min_gains[3]))
    cdef Longs loses = above(all_reals(best - tolerance), (<Reals*>min_gains)[0])
    cdef uint64_t cuts[4]
    (<Longs*>cuts)[0] = (<Longs*>state.bests.cuts)[0] | loses
    cdef uint64_t cut = min(min(cuts[0], cuts[1]), min(cuts[2], cuts[3]))
    cdef int32_t* candidates = self.pool.candidates
    cdef Py_ssize_t feature, n_kept = 0
    if cut != UINT64_MAX:
        self.winner = Winner(state.features[cut >> 32], <uint32_t>cut, best - tolerance)
    if state.any_irregular:
        for feature in candidates[:self.pool.n_candidates]:
            candidates[n_kept] = feature
            n_kept += (<uint8_t*>self.irregular.data)[feature] | (feature == self.winner.feature)
    else:
        candidates[0], n_kept = self.winner.feature, cut != UINT64_MAX
    self.pool.n_candidates = n_kept
