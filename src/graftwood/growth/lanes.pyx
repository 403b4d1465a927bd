"""Search several features of a node at once, each in one lane of an AVX2 vector.

This only strikes out candidates that lose, and saves the contest a sweep of the one that wins.
Categories and missing values are *irregular*, and are left to the splitter.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memset

from graftwood.growth.features cimport note_constant
from graftwood.growth.network cimport sort_lanes
from graftwood.growth.node cimport GINI, SQUARES, Node
from graftwood.growth.presorted cimport list_of
from graftwood.growth.samples cimport Sample
from graftwood.growth.sorting cimport avx2, code_of, position_of
from graftwood.growth.table cimport Column
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.simd cimport (
    Longs, Reals, Words, above, all_reals, all_words, avx2_void, choose, equal, firsts, higher,
    longs, mix_1, mix_2, mix_4, nan_if, pairs, reals, seconds, top_bits, widen, word_at,
    zero_unless,
)

cdef enum:
    # A packed key is a code, with the position that it came from in these lowest bits.
    POSITION_BITS = 10
    MAX_EXACT_WEIGHT = 8192     # its fourth power is a whole number that a double can hold

cdef Py_ssize_t most_rows = 1 << POSITION_BITS


def pack_up_to(Py_ssize_t n_rows):
    """Set the most rows that are sorted in lanes, and return the old limit. For tests."""
    global most_rows
    most_rows, n_rows = min(n_rows, 1 << POSITION_BITS), most_rows
    return n_rows


# The sorted rows of four features come in one of two forms.

cdef struct Listed:
    const Key* keys[4]

cdef struct Packed:
    const uint32_t* keys    # side by side, in rows of eight

ctypedef fused Four:
    Listed
    Packed


cdef struct Race:
    # The rows: a weight and a sum for each, `stride` apart.
    const double* tallies
    Py_ssize_t stride
    # The best cut so far in each lane: its gain plus noise, and its place among the candidates
    # above its code.
    double bars[4]
    uint64_t cuts[4]
    bint any_irregular


@cython.final
cdef class Lanes:
    def __init__(self, CodedTable table, FeaturePool pool, Contest contest, settings):
        self.table, self.pool, self.contest = table, pool, contest
        # Best-first growth compares gains between nodes, so their last bits would show.
        is_barred = not avx2 or table.is_sparse or settings.random_splits or settings.max_leaves
        if not is_barred and contest.loader.method in (GINI, SQUARES):
            self.max_rows = most_rows if table.n_rows < 1 << (32 - POSITION_BITS) else 1
        self.keys, self.tallies, self.counts = Buffer(), Buffer(), Buffer()
        self.places, self.irregular = Buffer(), Buffer()
        reserve(self.keys, (self.max_rows + 9) * sizeof(Words))
        reserve(self.places, (table.n_features + 8) * sizeof(int32_t))
        reserve(self.irregular, table.n_features)

    cdef int shortlist(self, Key* lists, Stretch here) except -1 nogil:
        """Cut the pool's candidates down to `winner` and the irregular ones, where that pays."""
        cdef const Node* node = self.contest.node
        self.winner.feature, self.any_varies = -1, False
        if self.max_rows == 0 or self.contest.limits.min_weight > 0:
            return 0
        if lists == NULL and not pays_to_sort(self, node):
            return 0
        cdef Race race
        race.tallies, race.stride, race.any_irregular = node.tallies, 3, False
        if node.method != SQUARES and not tally_classes(self, node, &race):
            return 0
        run(self, lists, here, &race)
        return poll(&self.contest.watch, 4 * node.n_rows)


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
    cdef bint are_whole = True
    if node.method == GINI:
        if node.weight > MAX_EXACT_WEIGHT:
            return False
        reserve(self.counts, 4 * node.width * sizeof(double))
        for i in range(node.n_rows):
            are_whole &= samples[i].weight == <int>samples[i].weight
    else:
        factors = &node.residuals[0]
    for i in range(node.n_rows):
        tallies[2 * i], tallies[2 * i + 1] = (
            samples[i].weight, samples[i].weight * factors[samples[i].label]
        )
    race.tallies, race.stride = tallies, 2
    return are_whole


cdef avx2_void run(Lanes self, Key* lists, Stretch here, Race* race) noexcept nogil:
    cdef const Node* node = self.contest.node
    cdef int32_t* candidates = self.pool.candidates
    cdef int32_t* places = <int32_t*>self.places.data
    cdef uint8_t* is_irregular = <uint8_t*>self.irregular.data
    cdef Py_ssize_t i, n_places = 0, n_rows = node.n_rows
    cdef const Key* keys
    cdef bint is_regular
    for i in range(self.pool.n_candidates):
        is_regular = not self.table.columns[candidates[i]].is_categorical
        is_irregular[i] = not is_regular
        race.any_irregular |= not is_regular
        if lists != NULL and is_regular:
            keys = list_of(lists, n_rows, candidates[i])
            is_regular = admit(self, race, here, i, code_of(keys[0]), code_of(keys[n_rows - 1]))
        places[n_places] = i
        n_places += is_regular
    (<Reals*>race.bars)[0] = all_reals(-INFINITY)
    (<Longs*>race.cuts)[0] = longs(UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX)
    for i in range(4):
        places[n_places + i] = places[max(n_places - 1, 0)]
    # Ties go to the earlier candidate, so a split with pure sides ends the search.
    cdef Reals unbeatable = all_reals(node.cost)
    i = 0
    while i < n_places and not top_bits(above((<Reals*>race.bars)[0], unbeatable)):
        if lists != NULL:
            search_listed(self, lists, places + i, race)
            i += 4
        else:
            search_packed(self, here, places + i, min(n_places - i, 8), race)
            i += 8
    keep_winner(self, race)


cdef inline bint admit(
    Lanes self, Race* race, Stretch here, Py_ssize_t place, uint32_t low, uint32_t high
) noexcept nogil:
    """Take note of a candidate's range of codes, and return whether its lane is to be searched."""
    cdef Py_ssize_t feature = self.pool.candidates[place]
    cdef bint is_irregular = high == self.table.columns[feature].missing_code
    cdef bint is_searched = (low != high) & (not is_irregular)
    note_constant(self.pool, feature, here, low == high)
    (<uint8_t*>self.irregular.data)[place] = is_irregular
    race.any_irregular |= is_irregular
    self.any_varies |= is_searched
    return is_searched


cdef inline avx2_void search_listed(
    Lanes self, Key* lists, const int32_t* places, Race* race
) noexcept nogil:
    cdef Listed four
    cdef Py_ssize_t lane
    for lane in range(4):
        four.keys[lane] = list_of(
            lists, self.contest.node.n_rows, self.pool.candidates[places[lane]]
        )
    search(self, &four, places, longs(32, 32, 32, 32), race)


cdef inline avx2_void search_packed(
    Lanes self, Stretch here, const int32_t* places, Py_ssize_t n_lanes, Race* race
) noexcept nogil:
    cdef const Node* node = self.contest.node
    cdef uint32_t* keys = <uint32_t*>((<size_t>self.keys.data + 31) & ~<size_t>31)
    cdef Py_ssize_t lane, first, n_rows = node.n_rows, last = 8 * (n_rows - 1)
    cdef uint64_t shifts[4]
    cdef bint is_searched, any_searched
    cdef Packed four
    if n_lanes <= 4:
        pack(self, places, 4, <Words*>keys)
    else:
        pack(self, places, 8, <Words*>keys)
    sort_lanes(<Words*>keys, n_rows)
    for first in range(0, n_lanes, 4):
        four.keys, any_searched = keys + first, False
        for lane in range(4):
            is_searched = admit(
                self, race, here, places[first + lane], four.keys[lane] >> POSITION_BITS,
                four.keys[last + lane] >> POSITION_BITS,
            )
            # With its codes shifted away, a lane has only ties.
            shifts[lane] = POSITION_BITS + 32 * (not is_searched)
            any_searched |= is_searched
        if any_searched:
            search(
                self, &four, places + first, longs(shifts[0], shifts[1], shifts[2], shifts[3]), race
            )


cdef inline avx2_void pack(
    Lanes self, const int32_t* places, Py_ssize_t n_lanes, Words* keys
) noexcept nogil:
    cdef const Sample* samples = self.contest.node.samples
    cdef const Column* column
    cdef const char* codes[8]
    cdef size_t offset, stride = self.table.columns[0].code_stride
    cdef Words words[8]
    cdef Words masks, positions = all_words(0)
    cdef Py_ssize_t i, lane
    for lane in range(n_lanes):
        column = &self.table.columns[self.pool.candidates[places[lane]]]
        codes[lane], words[lane] = column.codes, all_words(column.code_mask)
    mix(words, n_lanes, &masks)
    for i in range(self.contest.node.n_rows):
        offset = samples[i].row * stride
        for lane in range(n_lanes):
            words[lane] = word_at(codes[lane] + offset)
        mix(words, n_lanes, keys + i)
        keys[i] = (keys[i] & masks) << <uint32_t>POSITION_BITS | positions
        positions += all_words(1)


cdef inline avx2_void mix(const Words* words, Py_ssize_t n_lanes, Words* out) noexcept nogil:
    """Take each lane from its own vector."""
    cdef Words mixed = mix_2(mix_1(words[0], words[1]), mix_1(words[2], words[3]))
    if n_lanes > 4:
        mixed = mix_4(mixed, mix_2(mix_1(words[4], words[5]), mix_1(words[6], words[7])))
    out[0] = mixed


cdef inline avx2_void search(
    Lanes self, const Four* four, const int32_t* places, Longs shifts, Race* race
) noexcept nogil:
    cdef Longs labels = longs(places[0], places[1], places[2], places[3]) << 32
    if self.contest.node.method == GINI:
        memset(self.counts.data, 0, 4 * self.contest.node.width * sizeof(double))
        sweep(self.contest, four[0], labels, shifts, 2, <double*>self.counts.data, race)
    elif race.stride == 2:
        sweep(self.contest, four[0], labels, shifts, 2, NULL, race)
    else:
        sweep(self.contest, four[0], labels, shifts, 3, NULL, race)


cdef inline avx2_void sweep(
    Contest contest, Four four, Longs places, Longs shifts, Py_ssize_t stride, double* counts,
    Race* race,
) noexcept nogil:
    """With `counts`, which hold each lane's class weights on the left, the gain is Gini's."""
    cdef const Node* node = contest.node
    cdef const Sample* samples = node.samples
    cdef const double* tallies = race.tallies
    cdef Py_ssize_t i, lane, min_rows = max(contest.limits.min_rows, 1)
    cdef size_t at[4]
    cdef double own[4]
    cdef double* count
    cdef Reals zero = all_reals(0), whole = all_reals(node.weight), noise = all_reals(node.noise)
    cdef Reals scale = all_reals(node.gain_scale), bars = (<Reals*>race.bars)[0]
    cdef Reals left = zero, sums = zero, squares = zero, all_squares = zero
    cdef Reals even, odd, weights, apart, balance, gains
    cdef Longs cuts = (<Longs*>race.cuts)[0], codes, following
    if counts != NULL:
        scale = all_reals(1 / node.weight)
        for i in range(node.width):
            all_squares += all_reals(node.total[i] * node.total[i])
    load_keys(four, 0, &codes)
    codes = codes >> shifts
    for i in range(node.n_rows - min_rows):
        for lane in range(4):
            at[lane] = position_in(four, i, lane)
        even = pairs(tallies + stride * at[0], tallies + stride * at[2])
        odd = pairs(tallies + stride * at[1], tallies + stride * at[3])
        weights = firsts(even, odd)
        left += weights
        sums += seconds(even, odd)
        if counts == NULL:
            apart = sums * sums
        else:
            for lane in range(4):
                count = counts + 4 * <size_t>samples[at[lane]].label + lane
                own[lane] = count[0]
                count[0] += samples[at[lane]].weight
            even = reals(own[0], own[1], own[2], own[3])
            squares += weights * (even + even + weights)
            apart = whole * whole * squares + left * (left * all_squares - (whole + whole) * sums)
        load_keys(four, i + 1, &following)
        following = following >> shifts
        if i + 1 >= min_rows:
            balance = left * (whole - left)
            gains = zero_unless(above(balance, zero), apart * scale / balance)
            gains = nan_if(equal(codes, following), gains)
            cuts = choose(above(gains, bars), places | codes, cuts)
            bars = higher(gains + noise, bars)
        codes = following
    (<Reals*>race.bars)[0] = bars
    (<Longs*>race.cuts)[0] = cuts


cdef inline avx2_void load_keys(Four four, Py_ssize_t i, Longs* out) noexcept nogil:
    if Four is Listed:
        out[0] = longs(four.keys[0][i], four.keys[1][i], four.keys[2][i], four.keys[3][i])
    else:
        out[0] = widen(four.keys + 8 * i)


cdef inline size_t position_in(Four four, Py_ssize_t i, Py_ssize_t lane) noexcept nogil:
    if Four is Listed:
        return position_of(four.keys[lane][i])
    else:
        return four.keys[8 * i + lane] & ((1 << POSITION_BITS) - 1)


cdef inline avx2_void keep_winner(Lanes self, const Race* race) noexcept nogil:
    cdef double noise = self.contest.node.noise
    cdef double best = max(max(race.bars[0], race.bars[1]), max(race.bars[2], race.bars[3]))
    cdef uint64_t cuts[4]
    (<Longs*>cuts)[0] = (<Longs*>race.cuts)[0] | above(
        all_reals(best - noise), (<Reals*>race.bars)[0]
    )
    cdef uint64_t cut = min(min(cuts[0], cuts[1]), min(cuts[2], cuts[3]))
    cdef int32_t* candidates = self.pool.candidates
    cdef Py_ssize_t i, n_kept = 0, place = cut >> 32
    if cut != UINT64_MAX:
        self.winner = Winner(candidates[place], <uint32_t>cut, best - noise)
    if race.any_irregular:
        for i in range(self.pool.n_candidates):
            candidates[n_kept] = candidates[i]
            n_kept += (<uint8_t*>self.irregular.data)[i] | (i == place)
    else:
        candidates[0], n_kept = self.winner.feature, cut != UINT64_MAX
    self.pool.n_candidates = n_kept
