"""Search several features of a node at once, each in one lane of an AVX2 vector.

A feature with few values is summed into bins. Any other has a presorted list, or is sorted here.
Categories and missing values are left untried. For a criterion that cannot be scanned in lanes,
this only sorts.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport Column, code_at
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport code_of
from graftwood.growth.scoring.best_split cimport (
    IN_A_BATCH, Cut, scan_number, start_scan, try_update,
)
from graftwood.growth.scoring.block_scorer cimport add_candidate
from graftwood.growth.scoring.kernels cimport Blocks, Gini, Kernel, Squares, TwoClasses
from graftwood.growth.scoring.node cimport BLOCKS, GINI, SQUARES, TWO_CLASSES, Node
from graftwood.growth.search.features cimport leave_untried, note_constant
from graftwood.growth.search.presorted cimport list_of
from graftwood.growth.search.strategy cimport (
    PAIR, SIMD_BINS, SIMD_SCAN, can_be_sorted, can_scan_rows, choose_sorted_in_lanes,
    count, has_only_finer, is_symmetric, most_lane_values, pays_to_sort_lanes,
)
from graftwood.growth.search.workspace cimport needs_counts
from graftwood.growth.simd.bins cimport Cells, fill_bins, vectors_per_bin
from graftwood.growth.simd.candidates cimport add_lanes
from graftwood.growth.simd.lanes cimport (
    Binned, Lanes, Listed, Packed, SortedLanes, code_in, position_in, read_lanes,
)
from graftwood.growth.simd.scan cimport (
    LaneBests, merge_lanes, scan_bins, scan_rows, start_lanes,
)
from graftwood.growth.simd.sort cimport sort_lanes
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.simd cimport Reals, Words, above, all_reals, avx2_int, avx2_void, longs, top_bits


@cython.final
cdef class SimdSplitter:
    def __init__(self, RankedMatrix table, FeaturePool pool, Workspace work):
        self.table, self.pool, self.work = table, pool, work
        self.codes, self.bins, self.one_list = Buffer(), Buffer(), Buffer()
        self.class_stats, self.counts, self.place_buffer = Buffer(), Buffer(), Buffer()
        reserve(self.codes, (work.strategy.max_simd_rows + 8) * sizeof(Words))
        reserve(self.one_list, work.strategy.max_simd_rows * sizeof(Key))
        self.places = <int32_t*>reserve(self.place_buffer, 3 * table.n_features * sizeof(int32_t))

    cdef int search(self, Key* lists, SampleRange here) except -1 nogil:
        """Try those candidates for which lanes pay, and return whether any of them varies."""
        cdef const Node* node = self.work.node
        self.here, self.stats, self.any_varies = here, NULL, False
        self.n_to_sort = self.n_taken = 0
        if not self.work.strategy.scans_lanes or self.work.limits.min_weight > 0:
            if node.method == BLOCKS and lists == NULL:
                self.n_to_sort = choose_sorted_in_lanes(
                    self.work.strategy, self.table.columns, self.pool.candidates,
                    self.pool.n_candidates, self.places,
                )
        elif node.n_rows == 2:
            part_pair(self, node)
        else:
            dispatch(self, lists)
        return self.any_varies

    cdef const Key* next_sorted(self) noexcept nogil:
        """The node's rows in order of the next candidate that `sorts_in_lanes`."""
        take_lane(self, <Key*>self.one_list.data)
        return <Key*>self.one_list.data


cdef avx2_void take_lane(SimdSplitter self, Key* out) noexcept nogil:
    cdef Py_ssize_t i, lane = self.n_taken % 8
    cdef Lanes lanes
    if lane == 0:
        read(self, self.places + self.n_taken, self.n_to_sort - self.n_taken, &lanes)
        sort_lanes(&lanes, self.work.node.n_rows)
    cdef Packed eight = Packed(<uint32_t*>self.codes.data)
    for i in range(self.work.node.n_rows):
        out[i] = <Key>code_in(eight, i, lane) << 32 | position_in(eight, i, lane)
    self.n_taken += 1


cdef inline avx2_void read(
    SimdSplitter self, const int32_t* places, Py_ssize_t n_places, Lanes* lanes
) noexcept nogil:
    cdef Py_ssize_t lane
    lanes.count, lanes.codes = min(n_places, 8), <Words*>self.codes.data
    for lane in range(8):
        lanes.features[lane] = self.pool.candidates[places[min(lane, n_places - 1)]]
    if n_places <= 4:
        read_lanes(self.table.columns, self.work.node, lanes, 4)
    else:
        read_lanes(self.table.columns, self.work.node, lanes, 8)


cdef inline int part_pair(SimdSplitter self, const Node* node) except -1 nogil:
    """Two rows split on the first feature that tells them apart, if all such splits must tie."""
    cdef const Column* column
    cdef uint32_t a, b
    cdef Py_ssize_t place
    if node.method == BLOCKS:
        if not is_symmetric(self.work.strategy):
            return 0
    elif 64 * min(node.samples[0].weight, node.samples[1].weight) < node.weight:
        return 0        # rounding could set two equal gains apart, as it would on other paths
    for place in range(self.pool.n_candidates):
        column = &self.table.columns[self.pool.candidates[place]]
        a, b = code_at(column, node.samples[0].row), code_at(column, node.samples[1].row)
        if column.is_categorical:  # which would lose the tie
            continue
        if max(a, b) == column.missing_code:
            return 0
        if a != b:
            count(self.work.strategy, PAIR)
            self.any_varies, self.pool.n_untried = True, 0
            start_scan(&self.work.best, scan_number(place, IN_A_BATCH))
            if node.method == BLOCKS:
                return add_candidate(self.work.blocks, node.stats + (b < a) * node.width, min(a, b))
            try_update(&self.work.best, node.cost, Cut(min(a, b), self.work.best.scan))
            break
    return 0


cdef avx2_int dispatch(SimdSplitter self, Key* lists) except -1 nogil:
    cdef int method = self.work.node.method
    if method == SQUARES:
        return share_out(<const Squares*>NULL, self, lists)
    if method == TWO_CLASSES:
        return share_out(<const TwoClasses*>NULL, self, lists)
    if method == GINI:
        return share_out(<const Gini*>NULL, self, lists)
    return share_out(<const Blocks*>NULL, self, lists)


cdef inline avx2_int share_out(const Kernel* kernel, SimdSplitter self, Key* lists) except -1 nogil:
    """Sum the candidates that have few values into bins, and scan the others in order."""
    cdef const Node* node = self.work.node
    cdef const Column* column
    cdef Py_ssize_t place, n_candidates = self.pool.n_candidates
    cdef int32_t* regular = self.places
    cdef int32_t* coarse = regular + n_candidates
    cdef int32_t* fine = coarse + n_candidates
    cdef Py_ssize_t n_regular = 0, n_coarse = 0, n_fine = 0
    cdef uint32_t most_values = most_lane_values(self.work.strategy, self.table, lists != NULL)
    cdef bint are_all_fine = has_only_finer(self.work.strategy, most_values)
    self.pool.n_untried = 0
    if are_all_fine:  # so none will be left untried, and that list can serve
        fine = regular = self.pool.untried
        n_fine = n_regular = n_candidates
    for place in range(0 if are_all_fine else n_candidates):
        column = &self.table.columns[self.pool.candidates[place]]
        if not can_be_sorted(self.work.strategy, column):
            leave_untried(self.pool, place)
            continue
        regular[n_regular] = coarse[n_coarse] = fine[n_fine] = place
        n_regular += 1
        n_fine += (column.missing_code > most_values) | column.has_missing
        n_coarse = n_regular - n_fine
    if lists != NULL and can_scan_rows(self.work.strategy):
        search_listed(kernel, self, lists, fine, n_fine)
    elif n_fine and not pays_to_sort_lanes(self.work.strategy, n_fine):
        for place in fine[:n_fine]:
            leave_untried(self.pool, place)
    elif n_fine:
        if (n_regular + 3) // 4 == (n_fine + 3) // 4:  # the lanes have room for all
            fine, n_fine, n_coarse = regular, n_regular, 0
        search_packed(kernel, self, fine, n_fine)
    if n_coarse:
        search_bins(kernel, self, coarse, n_coarse)
    return poll(&self.work.watch, node.n_rows * n_fine)


cdef inline bint admit(
    SimdSplitter self, int32_t place, uint32_t low, uint32_t high
) noexcept nogil:
    """Take note of a candidate's range of codes, and return whether its lane is to be searched."""
    cdef int32_t feature = self.pool.candidates[place]
    note_constant(self.pool, feature, self.here, low == high)
    if self.table.n_incomplete and low < high == self.table.columns[feature].missing_code:
        leave_untried(self.pool, place)
        return False
    self.any_varies |= low != high
    return low != high


cdef inline avx2_int search_listed(
    const Kernel* kernel, SimdSplitter self, Key* lists, int32_t* places, Py_ssize_t n_places
) except -1 nogil:
    cdef Py_ssize_t place, first, lane, n_admitted = 0, n_rows = self.work.node.n_rows
    cdef const Key* keys
    cdef Listed four
    cdef LaneBests bests
    for place in places[:n_places]:
        keys, places[n_admitted] = list_of(lists, n_rows, self.pool.candidates[place]), place
        n_admitted += admit(self, place, code_of(keys[0]), code_of(keys[n_rows - 1]))
    start_lanes(&bests, self.work.node)
    for first in range(0, n_admitted, 4):
        for lane in range(4):
            place = places[min(first + lane, n_admitted - 1)]
            four.keys[lane] = list_of(lists, n_rows, self.pool.candidates[place])
        scan_sorted(kernel, self, &four, places + first, n_admitted - first, &bests)
    if Kernel is not Blocks:
        merge_lanes(&bests, &self.work.best)
    return 0


cdef inline avx2_int search_packed(
    const Kernel* kernel, SimdSplitter self, const int32_t* places, Py_ssize_t n_places
) except -1 nogil:
    cdef const Node* node = self.work.node
    cdef Py_ssize_t first, lane
    cdef unsigned is_searched, are_searched
    cdef Lanes lanes
    cdef Packed four
    cdef LaneBests bests
    start_lanes(&bests, node)
    for first in range(0, n_places, 8):
        read(self, places + first, n_places - first, &lanes)
        are_searched = 0
        for lane in range(lanes.count):
            is_searched = admit(self, places[first + lane], lanes.low[lane], lanes.high[lane])
            are_searched |= is_searched << lane
        for lane in range(8 if self.table.n_incomplete else 0):
            lanes.high[lane] *= are_searched >> lane & 1
        if are_searched:
            sort_lanes(&lanes, node.n_rows)
        for lane in range(0, 8, 4):
            if are_searched >> lane & 15:
                four.keys = <uint32_t*>lanes.codes + lane
                scan_sorted(kernel, self, &four, places + first + lane, lanes.count - lane, &bests)
        # Ties go to the earlier candidate, so a split with pure sides ends the search.
        if Kernel is not Blocks and top_bits(above(bests.min_gains, all_reals(node.cost))):
            break
    if Kernel is not Blocks:
        merge_lanes(&bests, &self.work.best)
    return 0


cdef inline avx2_int search_bins(
    const Kernel* kernel, SimdSplitter self, const int32_t* places, Py_ssize_t n_places
) except -1 nogil:
    cdef const Node* node = self.work.node
    cdef bint counts_rows = needs_counts(kernel, self.work)
    cdef const Column* column
    cdef Py_ssize_t first, lane, n_lanes, size
    cdef int32_t scans[4]
    cdef int32_t features[4]
    cdef unsigned vary
    cdef Cells cells
    cdef Binned four
    cdef LaneBests bests
    count(self.work.strategy, SIMD_BINS)
    start_lanes(&bests, node)
    cells.stride = self.table.columns[0].code_stride
    four.n_vectors = vectors_per_bin(kernel, node, counts_rows)
    for first in range(0, n_places, 4):
        n_lanes = cells.n_lanes = min(n_places - first, 4)
        four.n_bins = 0
        for lane in range(4):
            features[lane] = self.pool.candidates[places[first + min(lane, n_lanes - 1)]]
            column = &self.table.columns[features[lane]]
            cells.lanes[lane] = <const uint8_t*>column.codes
            four.n_bins = max(four.n_bins, column.missing_code)
        size = four.n_bins * four.n_vectors
        four.bins = <Reals*>reserve(self.bins, 2 * size * sizeof(Reals))
        fill_bins(kernel, node, &cells, four, counts_rows)
        number_scans(places + first, n_lanes, scans)
        if Kernel is Blocks:
            vary = add_lanes(self.work.blocks, four, scans, n_lanes)
        else:
            vary = scan_bins(
                kernel, node, four, longs(scans[0], scans[1], scans[2], scans[3]) << 32,
                self.work.limits.min_rows, &bests,
            )
        self.any_varies |= vary != 0
        for lane in range(n_lanes):
            note_constant(self.pool, features[lane], self.here, ~vary >> lane & 1)
        poll(&self.work.watch, n_lanes * node.n_rows + size)
    if Kernel is not Blocks:
        merge_lanes(&bests, &self.work.best)
    return 0


cdef inline void number_scans(const int32_t* places, Py_ssize_t n, int32_t* out) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(4):
        out[lane] = scan_number(places[min(lane, n - 1)], IN_A_BATCH)


cdef inline avx2_int scan_sorted(
    const Kernel* kernel, SimdSplitter self, const SortedLanes* four, const int32_t* places,
    Py_ssize_t n_lanes, LaneBests* bests,
) except -1 nogil:
    cdef const Node* node = self.work.node
    cdef int32_t scans[4]
    cdef double* counts = NULL
    count(self.work.strategy, SIMD_SCAN)
    number_scans(places, n_lanes, scans)
    if Kernel is Blocks:
        return add_lanes(self.work.blocks, four[0], scans, n_lanes)
    else:
        if self.stats == NULL:
            self.stats = node.stats if Kernel is Squares else class_stats(self, node)
        if Kernel is Gini:
            counts = <double*>reserve(self.counts, node.width * sizeof(Reals))
            memset(counts, 0, node.width * sizeof(Reals))
        scan_rows(
            kernel, node, four[0], longs(scans[0], scans[1], scans[2], scans[3]) << 32,
            self.work.limits.min_rows, self.stats, counts, bests,
        )
        return 0


cdef inline const double* class_stats(SimdSplitter self, const Node* node) except NULL nogil:
    cdef double* stats = <double*>reserve(self.class_stats, 2 * node.n_rows * sizeof(double))
    cdef const Sample* samples = node.samples
    cdef const double* factors = node.total if node.method == GINI else &node.residuals[0]
    cdef Py_ssize_t i
    for i in range(node.n_rows):
        stats[2 * i], stats[2 * i + 1] = (
            samples[i].weight, samples[i].weight * factors[samples[i].label]
        )
    return stats
