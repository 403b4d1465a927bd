"""Search many two-valued features, such as one-hot columns, by their rarer values alone.

Each row keeps a bit for each such feature, set where it has the rarer value. One visit to a row
then serves all the candidates, and the work is in proportion to the bits that are set.
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport Column, RankedMatrix
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.scoring.best_split cimport IN_A_BATCH, scan_number
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Gini, Kernel, Squares, TwoClasses, add_row, may_reach, stats_width,
    take_from_total,
)
from graftwood.growth.scoring.node cimport ENTROPY, GINI, SQUARES, TWO_CLASSES, Node
from graftwood.growth.search.features cimport leave_untried, note_constant
from graftwood.growth.search.strategy cimport PACKED_BITS, count, is_binary
from graftwood.growth.search.workspace cimport begin_scan, evaluate, needs_counts
from graftwood.memory cimport reserve
from graftwood.simd cimport cloned_void, inlined_void, lowest_bit

import numpy as np


@cython.final
cdef class BinarySearch:
    def __init__(self, RankedMatrix table, FeaturePool pool, Workspace work):
        self.work, self.pool, self.stats_buffer, self.hits = work, pool, Buffer(), Buffer()
        cdef Py_ssize_t feature, slot = 0, n_set = 0, n_slots = work.strategy.n_packed
        if n_slots == 0:
            return
        cdef Py_ssize_t n_words = (n_slots + 63) // 64
        self.slots = np.full(table.n_features, -1, np.int32)
        self.rarer_codes, self.counts = np.empty(n_slots, np.uint8), np.empty(n_slots, np.int32)
        self.varying = np.empty(n_slots, np.int32)
        self.rows = np.zeros((n_words, table.n_rows), np.uint64)
        self.wanted, self.words = np.zeros(n_words, np.uint64), np.empty(n_words + 1, np.int32)
        reserve(self.hits, 2 * ROWS_AT_A_TIME * sizeof(Hits))
        for feature in range(table.n_features):
            if is_binary(&table.columns[feature]):
                self.slots[feature] = slot
                n_set += pack_column(self, table.columns[feature], slot)
                slot += 1
        work.strategy.note_packed_share(n_set / <double>(n_slots * table.n_rows))

    cdef int search(self, SampleRange here) except -1 nogil:
        """Try the pool's untried binary candidates, and return whether any of them varies."""
        cdef int method = self.work.node.method
        if method == TWO_CLASSES:
            return try_bits(<const TwoClasses*>NULL, self, here)
        if method == SQUARES:
            return try_bits(<const Squares*>NULL, self, here)
        if method == GINI:
            return try_bits(<const Gini*>NULL, self, here)
        if method == ENTROPY:
            return try_bits(<const Entropy*>NULL, self, here)
        return try_bits(<const Blocks*>NULL, self, here)

    cdef bint rows_differ(self) noexcept nogil:
        """Whether any binary feature varies in the node."""
        cdef const Sample* samples = self.work.node.samples
        cdef Py_ssize_t i, word
        for i in range(1, self.work.node.n_rows):
            for word in range(self.rows.shape[0]):
                if self.rows[word, samples[i].row] != self.rows[word, samples[0].row]:
                    return True
        return False


cdef Py_ssize_t pack_column(BinarySearch self, Column column, Py_ssize_t slot) noexcept nogil:
    """Return how many rows have the rarer value."""
    cdef Py_ssize_t row, n_high, n_rows = self.rows.shape[1]
    cdef uint64_t* word = &self.rows[slot >> 6, 0]
    if column.code_stride == 1:  # this tells the compiler
        n_high = set_bits(<const uint8_t*>column.codes, 1, n_rows, slot & 63, word)
    else:
        n_high = set_bits(<const uint8_t*>column.codes, column.code_stride, n_rows, slot & 63, word)
    self.rarer_codes[slot] = 2 * n_high < n_rows
    for row in range(0 if self.rarer_codes[slot] else n_rows):
        word[row] ^= 1ULL << (slot & 63)
    return min(n_high, n_rows - n_high)


cdef inline Py_ssize_t set_bits(
    const uint8_t* codes, Py_ssize_t stride, Py_ssize_t n_rows, int bit, uint64_t* words
) noexcept nogil:
    cdef Py_ssize_t row, n_set = 0
    for row in range(n_rows):
        words[row] |= <uint64_t>codes[row * stride] << bit
        n_set += codes[row * stride]
    return n_set


cdef inline void clear(double* stats, Py_ssize_t width) noexcept nogil:
    """Short widths take no call."""
    if width <= 4:
        stats[0] = stats[width >> 1] = stats[(width - 1) >> 1] = stats[width - 1] = 0
    else:
        memset(stats, 0, width * sizeof(double))


cdef cloned_void sum_block_rows(BinarySearch self, Node node, Py_ssize_t n_words) noexcept nogil:
    # This tells the compiler the common widths.
    if node.width == 4:
        node.width = 4
        sum_rows(<const Blocks*>NULL, self, node, n_words, False)
    elif node.width == 8:
        node.width = 8
        sum_rows(<const Blocks*>NULL, self, node, n_words, False)
    else:
        sum_rows(<const Blocks*>NULL, self, node, n_words, False)


cdef inline void sum_rows(
    const Kernel* kernel, BinarySearch self, Node node, Py_ssize_t n_words, bint counts_rows
) noexcept nogil:
    """List the words that have a wanted bit. Then take one bit of each in a round, so that no
    branch depends on how many a word has. `wanted` is left with the features that vary."""
    cdef Hits* hits = <Hits*>self.hits.data
    cdef const int32_t* words = &self.words[0]
    cdef const uint64_t* rows
    cdef Py_ssize_t i, word, start, stop, n_hits = 0
    cdef uint64_t bits, wanted, in_any, in_all
    for word in words[:n_words]:
        rows, wanted, in_any, in_all = &self.rows[word, 0], self.wanted[word], 0, ~0ULL
        stop = 0
        while stop < node.n_rows:
            start, stop = stop, min(stop + ROWS_AT_A_TIME, node.n_rows)
            for i in range(start, stop):
                bits = rows[node.samples[i].row] & wanted
                hits[n_hits], n_hits = Hits(bits, 64 * word << 32 | i), n_hits + (bits != 0)
                in_any, in_all = in_any | bits, in_all & bits
            if n_hits >= ROWS_AT_A_TIME:
                add_hits(kernel, self, &node, n_hits, counts_rows)
                n_hits = 0
        self.wanted[word] = in_any & ~in_all
    add_hits(kernel, self, &node, n_hits, counts_rows)


cdef inline inlined_void add_hits(
    const Kernel* kernel, BinarySearch self, const Node* node, Py_ssize_t n_hits, bint counts_rows
) noexcept nogil:
    cdef Hits* hits = <Hits*>self.hits.data
    cdef int32_t* counts = &self.counts[0]
    cdef double* stats = self.stats
    cdef Py_ssize_t i, slot, n_left
    cdef uint64_t bits, origin
    while n_hits:
        n_left = 0
        for i in range(n_hits):
            bits, origin = hits[i].bits, hits[i].origin
            slot, bits = (origin >> 32) + lowest_bit(bits), bits & (bits - 1)
            add_row(kernel, node, <uint32_t>origin, stats + slot * stats_width(kernel, node))
            if counts_rows:
                counts[slot] += 1
            hits[n_left], n_left = Hits(bits, origin), n_left + (bits != 0)
        n_hits = n_left


cdef inline int try_bits(const Kernel* kernel, BinarySearch self, SampleRange here) except -1 nogil:
    cdef const Node* node = self.work.node
    cdef const int32_t* candidates = self.pool.candidates
    cdef int32_t* untried = self.pool.untried
    cdef int32_t* varying = &self.varying[0]
    cdef Py_ssize_t place, slot, word, n_words = 0, n_varying = 0, n_untried = self.pool.n_untried
    cdef Py_ssize_t width = stats_width(kernel, node)
    self.stats = <double*>reserve(self.stats_buffer, self.counts.shape[0] * width * 8)
    for place in untried[:n_untried]:
        slot = self.slots[candidates[place]]
        if slot >= 0:
            self.words[n_words] = slot >> 6
            n_words += self.wanted[slot >> 6] == 0
            self.wanted[slot >> 6] |= 1ULL << (slot & 63)
            self.counts[slot] = 0
            clear(self.stats + slot * width, width)
    if n_words == 0:
        return False
    count(self.work.strategy, PACKED_BITS)
    if Kernel is Blocks:
        sum_block_rows(self, node[0], n_words)
    else:
        sum_rows(kernel, self, node[0], n_words, needs_counts(kernel, self.work))
    cdef bint is_flat
    self.pool.n_untried = 0
    for place in untried[:n_untried]:
        slot = self.slots[candidates[place]]
        if slot < 0:
            leave_untried(self.pool, place)
        else:
            is_flat = ~self.wanted[slot >> 6] >> (slot & 63) & 1
            note_constant(self.pool, candidates[place], here, is_flat)
            varying[n_varying], n_varying = place, n_varying + 1 - is_flat
    for word in range(n_words):
        self.wanted[self.words[word]] = 0
    for place in varying[:n_varying]:
        begin_scan(
            self.work, scan_number(place, IN_A_BATCH), self.work.monotonic_cst[candidates[place]]
        )
        evaluate_slot(kernel, self, self.slots[candidates[place]])
    return n_varying > 0


cdef inline int evaluate_slot(
    const Kernel* kernel, BinarySearch self, Py_ssize_t slot
) except -1 nogil:
    cdef const Node* node = self.work.node
    cdef double* left = self.stats + slot * stats_width(kernel, node)
    cdef Py_ssize_t n_left = self.counts[slot]
    if self.rarer_codes[slot]:
        take_from_total(kernel, node, left)
        n_left = node.n_rows - n_left
    if may_reach(kernel, node, left, self.work.best.min_score):
        evaluate(kernel, self.work, node, left, n_left, 0)
    return 0
