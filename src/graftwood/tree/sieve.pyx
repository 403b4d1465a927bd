"""Prediction by sets of rows. sieve.pxd describes it."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport reserve
from graftwood.simd cimport bit_length, cloned_void
from graftwood.tree.arrivals cimport Sifted, record, start_sums, write_means
from graftwood.tree.descent cimport Block
from graftwood.tree.matrix cimport read
from graftwood.tree.rules cimport MISSING_LEFT, Rule

import numpy as np

cdef extern from *:
    ctypedef uint16_t* Unshared "uint16_t* __restrict"  # words that no other argument points at

cdef enum:
    MAX_PATH = 256
    EVERY_ROW = 0   # the places on a path that stand in for the root's ancestors
    NO_ROW = 1
    ROOT = 2
    MIN_SKIPPED = 32    # fewer splits are passed in less time than a test for rows takes
    N_SEARCHES = 8  # that run in step, so that their loads overlap

cdef uint64_t SCRAMBLER = 0x9E3779B97F4A7C15


cdef struct RowSet:
    uint16_t words[N_WORDS]     # row r is bit r // N_WORDS of word r % N_WORDS


cdef struct Sets:
    # Those of one block of rows.
    RowSet* bits        # of the rows' leaves
    RowSet* beyond      # for each place on the path
    RowSet* missing     # for each feature that has cuts
    RowSet* not_above   # neighbouring cuts with no row between them share one
    uint16_t* of_cut    # an index into `not_above`
    size_t to_known     # from there to the same set without the rows that lack the value


@cython.final
cdef class Sieve:
    def __init__(self, PackedTrees packed, trees):
        self.split_buffer = Buffer()
        self.splits = <SieveSplit*>reserve(self.split_buffer, packed.n_nodes * sizeof(SieveSplit))
        cdef const uint32_t[::1] places = sort_cuts(self, *find_cuts(packed, self.splits))
        self.max_sets = (np.minimum(np.diff(self.first_cuts), SIEVE_ROWS) + 1).sum()
        self.is_usable = self.max_sets <= 1 << N_BITS
        cdef Py_ssize_t i
        for i, tree in enumerate(trees):
            self.is_usable &= tree.n_leaves <= 1 << N_BITS and link_splits(
                tree.is_split, packed.trees[i].rules, &places[0], splits_of(self, packed, i)
            )


cdef inline SieveSplit* splits_of(Sieve sieve, PackedTrees packed, Py_ssize_t tree) noexcept nogil:
    return sieve.splits + packed.trees[tree].root // 2


cdef tuple find_cuts(PackedTrees packed, SieveSplit* splits):
    """Number the cuts as they are met, with a hash table. Return their features and thresholds."""
    cdef int n_bits = bit_length(2 * packed.n_nodes)
    cdef uint32_t[::1] table = np.zeros(<size_t>1 << n_bits, np.uint32)  # numbers, plus 1
    features, thresholds = np.empty(packed.n_nodes, np.int32), np.empty(packed.n_nodes)
    cdef int32_t[::1] feature = features
    cdef double[::1] threshold = thresholds
    cdef Py_ssize_t i, slot, cut, n_cuts = 0
    cdef uint64_t key
    cdef Rule rule
    for tree in packed.trees[:packed.n_trees]:
        for i in range(tree.n_splits):
            rule = tree.rules[i]
            memcpy(&key, &rule.threshold, sizeof(key))
            slot = ((key ^ key >> 32) * SCRAMBLER + rule.feature) * SCRAMBLER >> (64 - n_bits)
            while True:
                cut = <Py_ssize_t>table[slot] - 1
                if cut < 0:
                    cut, table[slot], n_cuts = n_cuts, n_cuts + 1, n_cuts + 1
                    feature[cut], threshold[cut] = rule.feature, rule.threshold
                    break
                if feature[cut] == rule.feature and threshold[cut] == rule.threshold:
                    break
                slot = (slot + 1) & (table.shape[0] - 1)
            splits[tree.root // 2 + i].cut = cut
    return features[:n_cuts], thresholds[:n_cuts]


def sort_cuts(Sieve sieve, features, thresholds):
    """Give the sieve its cuts in order, and return the place of each."""
    counts = np.bincount(features)
    used = np.flatnonzero(counts)
    thresholds = np.append(thresholds, np.full(len(used), np.inf))
    features = np.append(features, used).astype(np.min_scalar_type(len(counts)))  # sorted by radix
    order = thresholds.argsort()
    order = order[features[order].argsort(kind="stable")]
    sieve.features, sieve.cuts = used, thresholds[order]
    sieve.first_cuts = np.append(0, np.cumsum(counts[used] + 1))
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order))
    return places


cdef bint link_splits(
    const uint8_t[::1] is_split, const Rule* rules, const uint32_t* places, SieveSplit* splits
) noexcept:
    """Return whether the tree is shallow enough."""
    cdef SieveSplit* path[MAX_PATH]
    cdef SieveSplit* split
    cdef Py_ssize_t node, i = 0, leaf = 0, own = ROOT, left = EVERY_ROW, right = NO_ROW
    for node in range(is_split.shape[0]):
        if is_split[node]:
            if own == MAX_PATH:
                return False
            path[own] = split = &splits[i]
            split.cut = 2 * places[split.cut] + (not rules[i].flags & MISSING_LEFT)
            split.own, split.left, split.right, split.bits = own, left, right, gray_code(leaf)
            own, right, i = own + 1, own, i + 1
            continue
        for split in path[right + 1:own]:  # whose subtrees end at this leaf
            split.n_splits = splits + i - split
            split.bits ^= gray_code(leaf)
        leaf += 1
        if right != NO_ROW:
            path[right].bit = bit_length(leaf & -leaf) - 1
            own, left, right = right + 1, right, path[right].right
    return True


cdef inline Py_ssize_t gray_code(Py_ssize_t number) noexcept:
    return number ^ (number >> 1)


cdef int sift_rows(Sieve sieve, PackedTrees packed, Matrix X, Task task, Output output) except -1:
    cdef Buffer set_buffer = Buffer(), sum_buffer = Buffer()
    cdef Sets sets = lay_out(sieve, set_buffer)
    cdef double* sums = <double*>reserve(sum_buffer, SIEVE_ROWS * output.width * sizeof(double))
    cdef Block block = Block(NULL, task.rows, sums, 0, False)
    cdef Sifted sifted = Sifted(0, 0, <const uint16_t*>sets.bits)
    cdef Py_ssize_t tree, n_splits, n_left = task.n_rows
    cdef Watch watch = Watch(0, 0)
    with nogil:
        while n_left:
            block.size = sifted.n_pairs = min(n_left, <Py_ssize_t>SIEVE_ROWS)
            fill_sets(sieve, &sets, X, block.rows, block.size)
            start_sums(&block, output, task.first_tree > 0)
            for tree in range(task.first_tree, task.stop_tree):
                n_splits, sifted.tree = packed.trees[tree].n_splits, tree
                find_leaves(splits_of(sieve, packed, tree), n_splits, sets)
                record(packed, &block, &sifted, output)
                poll(&watch, n_splits + SIEVE_ROWS)
            write_means(&block, output)
            block.rows, n_left = block.rows + block.size, n_left - block.size
    return 0


cdef Sets lay_out(Sieve sieve, Buffer buffer) except *:
    cdef Py_ssize_t n_sets = N_BITS + MAX_PATH + len(sieve.features) + 2 * sieve.max_sets
    cdef Sets sets
    sets.bits = <RowSet*>reserve(buffer, n_sets * sizeof(RowSet) + 2 * len(sieve.cuts))
    sets.beyond = sets.bits + N_BITS
    sets.missing = sets.beyond + MAX_PATH
    sets.not_above = sets.missing + len(sieve.features)
    sets.of_cut, sets.to_known = <uint16_t*>(sets.bits + n_sets), 0
    memset(&sets.beyond[EVERY_ROW], 255, sizeof(RowSet))
    memset(&sets.beyond[NO_ROW], 0, sizeof(RowSet))
    return sets


cdef void fill_sets(
    Sieve sieve, Sets* sets, Matrix X, const int32_t* rows, Py_ssize_t n_rows
) noexcept nogil:
    cdef double values[SIEVE_ROWS]
    cdef Py_ssize_t j, i, first, n_cuts, n_sets = 0
    cdef const char* cells
    cdef bint any_missing = False
    memset(values, 0, sizeof(values))
    memset(sets.missing, 0, sieve.features.shape[0] * sizeof(RowSet))
    for j in range(sieve.features.shape[0]):
        cells = X.cells + sieve.features[j] * X.stride
        for i in range(n_rows):
            values[i] = read(cells + rows[i] * X.row_stride, X.cell_type)
            if isnan(values[i]):
                add_row(&sets.missing[j], i)
                any_missing = True
        first, n_cuts = sieve.first_cuts[j], sieve.first_cuts[j + 1] - sieve.first_cuts[j]
        fill_feature(
            &sieve.cuts[first], n_cuts, values, n_rows, sets.of_cut + first, sets.not_above, n_sets
        )
        n_sets = sets.of_cut[first + n_cuts - 1] + 1
    sets.to_known, first = n_sets * any_missing, 0
    for j in range(sieve.features.shape[0] * any_missing):
        n_sets = sets.of_cut[sieve.first_cuts[j + 1] - 1] + 1
        for i in range(first, n_sets):
            subtract(&sets.not_above[i], &sets.missing[j], sets.not_above[sets.to_known + i].words)
        first = n_sets


cdef cloned_void fill_feature(
    const double* cuts, Py_ssize_t n_cuts, const double* values, Py_ssize_t n_rows,
    uint16_t* of_cut, RowSet* not_above, Py_ssize_t first_set,
) noexcept nogil:
    """Put each row in the set of the lowest cut that it is not above, and then in all the later."""
    cdef uint32_t lowest[SIEVE_ROWS]
    cdef Py_ssize_t i, word, last_set = first_set
    for i in range((n_rows + N_SEARCHES - 1) // N_SEARCHES):
        search(cuts, n_cuts, values + i * N_SEARCHES, lowest + i * N_SEARCHES)
    memset(of_cut, 0, n_cuts * sizeof(uint16_t))
    for i in range(n_rows):
        of_cut[lowest[i]] = 1
    for i in range(n_cuts):
        last_set += of_cut[i]
        of_cut[i] = last_set
    memset(not_above + first_set, 0, (last_set + 1 - first_set) * sizeof(RowSet))
    for i in range(n_rows):
        add_row(&not_above[of_cut[lowest[i]]], i)
    for i in range(first_set, last_set):
        for word in range(N_WORDS):
            not_above[i + 1].words[word] |= not_above[i].words[word]


cdef inline void search(
    const double* cuts, size_t n_cuts, const double* values, uint32_t* lowest
) noexcept nogil:
    """A missing value is above no cut."""
    cdef const double* found[N_SEARCHES]
    cdef const double* middle
    cdef size_t lane, half
    for lane in range(N_SEARCHES):
        found[lane] = cuts
    while n_cuts > 1:
        half = n_cuts >> 1
        for lane in range(N_SEARCHES):
            middle = found[lane] + half
            found[lane] = middle if values[lane] > middle[-1] else found[lane]
        n_cuts -= half
    for lane in range(N_SEARCHES):
        lowest[lane] = found[lane] - cuts


cdef inline void add_row(RowSet* rows, size_t row) noexcept nogil:
    rows.words[row % N_WORDS] |= 1 << row // N_WORDS


cdef inline void subtract(const RowSet* rows, const RowSet* others, Unshared rest) noexcept nogil:
    cdef Py_ssize_t word
    for word in range(N_WORDS):
        rest[word] = rows.words[word] & ~others.words[word]


cdef cloned_void find_leaves(
    const SieveSplit* split, Py_ssize_t n_splits, Sets sets
) noexcept nogil:
    """Afterwards, the words of `sets.bits` are the leaves of the rows, in order."""
    cdef RowSet* bits = sets.bits
    cdef const SieveSplit* stop = split + n_splits
    cdef const RowSet* left
    cdef const RowSet* right
    cdef Py_ssize_t i, word
    memset(bits, 0, N_BITS * sizeof(RowSet))
    while split < stop:
        left, right = sets.beyond + split.left, sets.beyond + split.right
        if split.n_splits >= MIN_SKIPPED and are_same(left, right):  # so no row comes here
            flip(right, split.bits, bits)
            split += split.n_splits
            continue
        pass_split(
            left, right,
            sets.not_above + sets.of_cut[split.cut >> 1] + (split.cut & 1) * sets.to_known,
            sets.beyond[split.own].words, bits[split.bit].words,
        )
        split += 1
    for i in reversed(range(N_BITS - 1)):  # from the Gray code to binary
        for word in range(N_WORDS):
            bits[i].words[word] ^= bits[i + 1].words[word]
    swap_corners(bits, 8, 0x00FF)
    swap_corners(bits, 4, 0x0F0F)
    swap_corners(bits, 2, 0x3333)
    swap_corners(bits, 1, 0x5555)


cdef inline bint are_same(const RowSet* first, const RowSet* second) noexcept nogil:
    cdef Py_ssize_t word
    cdef uint16_t differences = 0
    for word in range(N_WORDS):
        differences |= first.words[word] ^ second.words[word]
    return not differences


cdef inline void flip(const RowSet* rows, size_t which, RowSet* bits) noexcept nogil:
    cdef Py_ssize_t i, word
    while which:
        i = bit_length(which) - 1
        which ^= 1 << i
        for word in range(N_WORDS):
            bits[i].words[word] ^= rows.words[word]


cdef inline void pass_split(
    const RowSet* left, const RowSet* right, const RowSet* not_above, Unshared beyond, Unshared bit
) noexcept nogil:
    cdef Py_ssize_t word
    for word in range(N_WORDS):
        beyond[word] = right.words[word] | (left.words[word] & ~not_above.words[word])
        bit[word] ^= beyond[word]


cdef inline void swap_corners(RowSet* bits, Py_ssize_t size, uint16_t mask) noexcept nogil:
    """A word of each set makes a square of bits. This is one stage in transposing every square."""
    cdef Py_ssize_t i, word
    cdef uint16_t change
    for i in range(N_BITS):
        if not i & size:
            for word in range(N_WORDS):
                change = ((bits[i].words[word] >> size) ^ bits[i + size].words[word]) & mask
                bits[i].words[word] ^= change << size
                bits[i + size].words[word] ^= change
