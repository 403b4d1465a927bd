"""Pool the rows that share a leaf with a given row, over many trees.

A row's neighbours are added into a dense array, and marked in a bitmap of two levels. Reading the
bitmap returns them in order without a sort, and in time that follows their number.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve, to_array

import numpy as np

cdef extern from *:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    static inline int lowest_bit(unsigned __int64 word) {
        unsigned long bit; _BitScanForward64(&bit, word); return (int)bit;
    }
    #define fetch_ahead(address) ((void)0)
    #else
    #define lowest_bit __builtin_ctzll
    #define fetch_ahead __builtin_prefetch
    #endif
    """
    int lowest_bit(uint64_t word) nogil
    void fetch_ahead(const void* address) nogil


@cython.final
cdef class LeafRows:
    """One tree's rows in order of leaf. Leaf i has `rows[starts[i]:stops[i]]`.

    With `weights`, which are indexed by row, a leaf shares out 1. Without, it gives each row 1.
    """

    cdef Buffer entry_buffer, span_buffer
    cdef Entry* entries
    cdef Span* spans
    cdef double leaf_size
    cdef Py_ssize_t n_leaves

    def __init__(
        self, const int32_t[::1] rows, const int32_t[::1] starts, const int32_t[::1] stops,
        const double[::1] weights=None,
    ):
        self.entry_buffer, self.span_buffer = Buffer(), Buffer()
        self.entries = <Entry*>reserve(self.entry_buffer, rows.shape[0] * sizeof(Entry))
        self.spans = <Span*>reserve(self.span_buffer, starts.shape[0] * sizeof(Span))
        self.n_leaves = starts.shape[0]
        cdef bint is_weighted = weights is not None
        cdef Py_ssize_t i, leaf
        with nogil:
            for i in range(rows.shape[0]):
                self.entries[i] = Entry(weights[rows[i]] if is_weighted else 1, rows[i])
            for leaf in range(starts.shape[0]):
                self.spans[leaf] = Span(starts[leaf], stops[leaf], not is_weighted)
                self.leaf_size += (stops[leaf] - starts[leaf]) ** 2.0 / max(rows.shape[0], 1)
                for i in range(starts[leaf], stops[leaf] if is_weighted else 0):
                    self.spans[leaf].total += self.entries[i].weight


@cython.final
cdef class Tally:
    """The working memory of one thread. `keys` and `weights` hold the latest row's neighbours."""

    def __init__(self, Py_ssize_t n_keys, Py_ssize_t n_trees=0):
        self.n_groups = (n_keys >> 12) + 1
        self.memory = np.zeros(n_trees * sizeof(Visit) + 8 * (65 * self.n_groups + 3 * n_keys), "B")
        self.visits = <Visit*>data_of(self.memory)
        self.groups = <uint64_t*>(self.visits + n_trees)
        self.marks = self.groups + self.n_groups
        self.sums = <double*>(self.marks + 64 * self.n_groups)
        self.weights = self.sums + n_keys
        self.keys = <int32_t*>(self.weights + n_keys)

    cdef Py_ssize_t add_visits(self, const int32_t* key_of_row) noexcept nogil:
        """Add up the weights by key, or by row if there are no keys. Return how many there were."""
        cdef Py_ssize_t visit, i, key, n_added = 0
        cdef const Entry* entries
        cdef Span span
        for visit in range(self.n_voters):
            fetch_ahead(self.visits[visit].entries + self.visits[visit].span.start)
        for visit in range(self.n_voters):
            entries, span = self.visits[visit].entries, self.visits[visit].span[0]
            n_added += 1 + span.stop - span.start
            for i in range(span.start, span.stop):
                key = entries[i].row if key_of_row == NULL else key_of_row[entries[i].row]
                add(self, key, entries[i].weight / span.total)
        return n_added

    cdef Py_ssize_t drain(self) noexcept nogil:
        """Move the sums to `keys` and `weights`, in rising order of key. Return their number."""
        cdef Py_ssize_t group, word, key, n = 0
        cdef uint64_t words, bits
        for group in range(self.n_groups):
            words, self.groups[group] = self.groups[group], 0
            while words:
                word = group << 6 | lowest_bit(words)
                bits, self.marks[word] = self.marks[word], 0
                while bits:
                    key = word << 6 | lowest_bit(bits)
                    self.keys[n], self.weights[n], self.sums[key] = key, self.sums[key], 0
                    n += 1
                    bits &= bits - 1
                words &= words - 1
        return n


@cython.final
cdef class Neighbours:
    """The leaves' rows, for some trees over one table. Any number of threads may use it at once.

    Its methods take `leaves` of shape (n_rows, n_trees), with −1 where a tree has no say.
    """

    def __init__(self, list leaf_rows, Py_ssize_t n_rows):
        self.leaf_rows, self.n_rows, self.buffer = leaf_rows, n_rows, Buffer()
        self.trees = <Visit*>reserve(self.buffer, len(leaf_rows) * sizeof(Visit))
        cdef LeafRows of_tree
        cdef Py_ssize_t tree
        self.first_leaves = np.zeros(len(leaf_rows) + 1, np.intp)
        for tree, of_tree in enumerate(leaf_rows):
            self.trees[tree] = Visit(of_tree.entries, of_tree.spans)
            self.first_leaves[tree + 1] = self.first_leaves[tree] + of_tree.n_leaves
            self.leaf_size += of_tree.leaf_size / len(leaf_rows)

    cdef Py_ssize_t gather(
        self, const int32_t[:, :] leaves, Py_ssize_t row, const int32_t* key_of_row, Tally tally,
        Watch* watch,
    ) except -1 nogil:
        cdef Py_ssize_t tree, n_voters = 0
        for tree in range(leaves.shape[1]):
            if leaves[row, tree] >= 0:
                tally.visits[n_voters] = self.trees[tree]
                tally.visits[n_voters].span += leaves[row, tree]
                fetch_ahead(tally.visits[n_voters].span)
                n_voters += 1
        tally.n_voters = n_voters
        poll(watch, tally.add_visits(key_of_row))
        return tally.drain()

    def weights(self, const int32_t[:, :] leaves):
        """The mean over the trees of what each row gets, as the three arrays of a CSR matrix."""
        cdef Tally tally = Tally(self.n_rows, len(self.leaf_rows))
        cdef Buffer values = Buffer(), columns = Buffer()
        offsets = np.zeros(leaves.shape[0] + 1, np.int64)
        cdef int64_t[::1] offset = offsets
        cdef Py_ssize_t row, i, n, n_done = 0
        cdef double* value
        cdef int32_t* column
        cdef Watch watch = Watch(0, 0)
        with nogil:
            for row in range(leaves.shape[0]):
                n = self.gather(leaves, row, NULL, tally, &watch)
                value = <double*>reserve(values, (n_done + n) * sizeof(double)) + n_done
                column = <int32_t*>reserve(columns, (n_done + n) * sizeof(int32_t)) + n_done
                for i in range(n):
                    value[i], column[i] = tally.weights[i] / tally.n_voters, tally.keys[i]
                n_done = offset[row + 1] = n_done + n
        return to_array(values, n_done, np.float64), to_array(columns, n_done, np.int32), offsets

    def quantiles(
        self, const int32_t[:, :] leaves, const double[::1] values, const int32_t[::1] ranks,
        const double[::1] levels,
    ):
        """For each of the rising `levels`, the least value whose cumulative weight reaches it.

        Row i of the table has the value `values[ranks[i]]`. A row with no trees gets NaN.
        """
        cdef Tally tally = Tally(values.shape[0], len(self.leaf_rows))
        result = np.full((leaves.shape[0], levels.shape[0]), np.nan)
        cdef double[:, ::1] out = result
        cdef Py_ssize_t row, i, k, n
        cdef double reached
        cdef Watch watch = Watch(0, 0)
        with nogil:
            for row in range(leaves.shape[0]):
                n = self.gather(leaves, row, &ranks[0], tally, &watch)
                if n == 0:
                    continue
                i, reached = 0, tally.weights[0]
                for k in range(levels.shape[0]):
                    while i + 1 < n and falls_short(reached, levels[k], tally.n_voters):
                        i += 1
                        reached += tally.weights[i]
                    out[row, k] = values[tally.keys[i]]
        return result
