"""Search many two-valued features, such as one-hot columns, by their rarer values alone.

Each row keeps a bit for each such feature, set where it has the rarer value. One visit to a row
then serves all the candidates, and the work is in proportion to the bits that are set.
"""

cimport cython
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport Column, RankedMatrix, code_at
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.scoring.best_split cimport IN_A_BATCH, scan_number
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Gini, Kernel, Squares, TwoClasses, add_row, may_reach, stats_width,
    take_from_total,
)
from graftwood.growth.scoring.node cimport ENTROPY, GINI, SQUARES, TWO_CLASSES, Node
from graftwood.growth.search.features cimport leave_untried, note_constant
from graftwood.growth.search.strategy cimport PACKED_BITS, count, is_binary
from graftwood.growth.search.workspace cimport begin_scan, evaluate
from graftwood.memory cimport reserve
from graftwood.simd cimport bit_length, cloned_void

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
        self.rows = np.zeros((table.n_rows, n_words), np.uint64)
        self.wanted, self.words = np.zeros(n_words, np.uint64), np.empty(n_words + 1, np.int32)
        reserve(self.hits, (MAX_HITS + n_words) * sizeof(Hits))
        cdef uint64_t[::1] word = np.zeros(table.n_rows, np.uint64)
        for feature in range(table.n_features):
            if is_binary(&table.columns[feature]):
                self.slots[feature] = slot
                n_set += pack_column(self, table.columns[feature], slot, &word[0])
                slot += 1
                if slot % 64 == 0 or slot == n_slots:
                    self.rows[:, (slot - 1) // 64] = word
                    word[:] = 0
        work.strategy.note_packed_share(n_set / <double>(n_slots * table.n_rows))

    cdef int search(self, SampleRange here) except -1 nogil:
        """Try the pool's untried binary candidates, and return whether any of them varies."""
        cdef int method = self.work.node.method
        if method == TWO_CLASSES:
            return search(<const TwoClasses*>NULL, self, here)
        if method == SQUARES:
            return search(<const Squares*>NULL, self, here)
        if method == GINI:
            return search(<const Gini*>NULL, self, here)
        if method == ENTROPY:
            return search(<const Entropy*>NULL, self, here)
        return search(<const Blocks*>NULL, self, here)

    cdef bint rows_differ(self) noexcept nogil:
        """Whether any binary feature varies in the node."""
        cdef const Sample* samples = self.work.node.samples
        cdef Py_ssize_t i, word
        for i in range(1, self.work.node.n_rows):
            for word in range(self.rows.shape[1]):
                if self.rows[samples[i].row, word] != self.rows[samples[0].row, word]:
                    return True
        return False


cdef Py_ssize_t pack_column(
    BinarySearch self, Column column, Py_ssize_t slot, uint64_t* word
) noexcept nogil:
    """Return how many rows have the rarer value."""
    cdef Py_ssize_t row, n_high = 0, n_rows = self.rows.shape[0]
    cdef uint64_t code
    for row in range(n_rows):
        code = code_at(&column, row)
        word[row] |= code << (slot & 63)
        n_high += code
    self.rarer_codes[slot] = 2 * n_high < n_rows
    for row in range(0 if self.rarer_codes[slot] else n_rows):
        word[row] ^= 1ULL << (slot & 63)
    return min(n_high, n_rows - n_high)


cdef inline void clear(double* stats, Py_ssize_t width) noexcept nogil:
    """Short widths take no call."""
    if width <= 4:
        stats[0] = stats[width >> 1] = stats[(width - 1) >> 1] = stats[width - 1] = 0
    else:
        memset(stats, 0, width * sizeof(double))


cdef cloned_void sum_block_rows(BinarySearch self, Node node, Py_ssize_t n_words) noexcept nogil:
    if node.width == 4:
        node.width = 4  # this tells the compiler
        sum_rows(<const Blocks*>NULL, self, node, n_words)
    else:
        sum_rows(<const Blocks*>NULL, self, node, n_words)


cdef inline void sum_rows(
    const Kernel* kernel, BinarySearch self, Node node, Py_ssize_t n_words
) noexcept nogil:
    """List the words that have a wanted bit. Then take one bit of each in a round, so that no
    branch depends on how many a word has."""
    cdef Hits* hits = <Hits*>self.hits.data
    cdef const uint64_t* wanted = &self.wanted[0]
    cdef const int32_t* words = &self.words[0]
    cdef int32_t* counts = &self.counts[0]
    cdef double* stats = self.stats
    cdef const uint64_t* row
    cdef Py_ssize_t i, slot, n_hits, n_left, position = 0
    cdef uint64_t bits
    cdef Hits found
    while position < node.n_rows:
        n_hits = 0
        while position < node.n_rows and n_hits < MAX_HITS:
            row = &self.rows[node.samples[position].row, 0]
            for i in range(n_words):
                bits = row[words[i]] & wanted[words[i]]
                hits[n_hits] = Hits(bits, position, 64 * words[i])
                n_hits += bits != 0
            position += 1
        while n_hits:
            n_left = 0
            for i in range(n_hits):
                found = hits[i]
                bits = found.bits & (found.bits - 1)
                slot = found.first_slot + bit_length(found.bits ^ bits) - 1
                add_row(kernel, &node, found.position, stats + slot * stats_width(kernel, &node))
                counts[slot] += 1
                hits[n_left] = Hits(bits, found.position, found.first_slot)
                n_left += bits != 0
            n_hits = n_left


cdef inline int search(const Kernel* kernel, BinarySearch self, SampleRange here) except -1 nogil:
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
        sum_rows(kernel, self, node[0], n_words)
    for word in range(n_words):
        self.wanted[self.words[word]] = 0
    cdef bint is_flat
    self.pool.n_untried = 0
    for place in untried[:n_untried]:
        slot = self.slots[candidates[place]]
        if slot < 0:
            leave_untried(self.pool, place)
        else:
            is_flat = (self.counts[slot] == 0) | (self.counts[slot] == node.n_rows)
            note_constant(self.pool, candidates[place], here, is_flat)
            varying[n_varying], n_varying = place, n_varying + 1 - is_flat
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
