"""Quantiles from large leaves, without a visit to each of their rows.

The ranks of y are cut into bins, and each large leaf keeps its weight in each. Summed over a row's
leaves, these tell which bin holds a quantile, and only that bin's rows are then pooled.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from graftwood.ensemble.neighbours cimport (
    Entry, Neighbours, Tally, Visit, add, add_sorted, falls_short,
)
from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, reserve

import numpy as np

cdef enum:
    BINS_PER_ROOT = 8   # at most this many times the square root of a leaf's size


@cython.final
cdef class LargeLeaves:
    """The leaves of `neighbours`, for one output: row i of the table has `values[ranks[i]]`."""

    cdef Neighbours neighbours
    cdef const double[::1] values
    cdef const int32_t[::1] ranks
    cdef Py_ssize_t shift, n_bins   # a rank's bin is rank >> shift
    cdef int32_t[::1] numbers       # of each leaf among the large ones, or -1
    cdef double[:, ::1] weights     # of each large leaf, in each bin
    cdef Py_ssize_t[:, ::1] starts  # of each bin's entries
    cdef Buffer entries             # in order of rank, with ranks in place of rows

    def __init__(self, Neighbours neighbours, const double[::1] values, const int32_t[::1] ranks):
        self.neighbours, self.values, self.ranks, self.entries = neighbours, values, ranks, Buffer()
        self.shift = int(len(values) / np.sqrt(neighbours.leaf_size) / BINS_PER_ROOT).bit_length()
        self.n_bins = ((len(values) - 1) >> self.shift) + 1
        cdef Py_ssize_t[::1] first = neighbours.first_leaves
        cdef Py_ssize_t tree, leaf, n_trees = first.shape[0] - 1, n_large = 0, n_entries = 0
        cdef Tally tally = Tally(len(values), 1)
        cdef Visit visit
        self.numbers = np.full(first[n_trees], -1, np.int32)
        for tree in range(n_trees):
            for leaf in range(first[tree + 1] - first[tree]):
                visit = self.visit(tree, leaf)
                if 2 * (visit.span.stop - visit.span.start) >= self.n_bins:
                    self.numbers[first[tree] + leaf], n_large = n_large, n_large + 1
        self.weights = np.zeros((n_large, self.n_bins))
        self.starts = np.zeros((n_large, self.n_bins + 1), np.intp)
        cdef Watch watch = Watch(0, 0)
        with nogil:
            for tree in range(n_trees):
                for leaf in range(first[tree + 1] - first[tree]):
                    if self.number(tree, leaf) >= 0:
                        tally.visits[0], tally.n_voters = self.visit(tree, leaf), 1
                        poll(&watch, tally.add_visits(&ranks[0]))
                        n_entries = self.store(self.number(tree, leaf), tally, n_entries)

    cdef inline Visit visit(self, Py_ssize_t tree, Py_ssize_t leaf) noexcept nogil:
        return Visit(self.neighbours.trees[tree].entries, self.neighbours.trees[tree].span + leaf)

    cdef inline Py_ssize_t number(self, Py_ssize_t tree, Py_ssize_t leaf) noexcept nogil:
        return self.numbers[self.neighbours.first_leaves[tree] + leaf]

    cdef Py_ssize_t store(self, Py_ssize_t number, Tally tally, Py_ssize_t start) except -1 nogil:
        """Keep the leaf that is in the tally, and return where its entries stop."""
        cdef Py_ssize_t i, n = tally.drain()
        cdef Entry* entries = <Entry*>reserve(self.entries, (start + n) * sizeof(Entry)) + start
        for i in range(n):
            entries[i] = Entry(tally.weights[i], tally.keys[i])
            self.weights[number, tally.keys[i] >> self.shift] += tally.weights[i]
            self.starts[number, 1 + (tally.keys[i] >> self.shift)] += 1
        self.starts[number, 0] = start
        for i in range(self.n_bins):
            self.starts[number, i + 1] += self.starts[number, i]
        return start + n

    def quantiles(self, const int32_t[:, :] leaves, const double[::1] levels):
        """As `Neighbours.quantiles`."""
        result = np.full((leaves.shape[0], levels.shape[0]), np.nan)
        cdef double[:, ::1] out = result
        cdef double[::1] totals = np.empty(self.n_bins), below = np.empty(levels.shape[0])
        cdef int32_t[::1] bins = np.empty(levels.shape[0], np.int32)
        cdef uint8_t[::1] is_wanted = np.empty(self.n_bins, np.uint8)
        cdef Tally tally = Tally(self.values.shape[0], 1)
        cdef Py_ssize_t row, i, k, n, n_voters
        cdef double reached
        cdef Watch watch = Watch(0, 0)
        with nogil:
            for row in range(leaves.shape[0]):
                poll(&watch, leaves.shape[1] * self.n_bins)
                n_voters = self.sum_bins(leaves, row, &totals[0])
                if n_voters == 0:
                    continue
                find_bins(totals, levels, n_voters, bins, below, is_wanted)
                self.pool(leaves, row, bins, &is_wanted[0], tally)
                i, n, reached = 0, tally.drain(), 0
                for k in range(levels.shape[0]):
                    if k == 0 or bins[k] != bins[k - 1]:
                        while tally.keys[i] >> self.shift < bins[k]:
                            i += 1
                        reached = below[k] + tally.weights[i]
                    while (
                        i + 1 < n and tally.keys[i + 1] >> self.shift == bins[k]
                        and falls_short(reached, levels[k], n_voters)
                    ):
                        i += 1
                        reached += tally.weights[i]
                    out[row, k] = self.values[tally.keys[i]]
        return result

    cdef Py_ssize_t sum_bins(
        self, const int32_t[:, :] leaves, Py_ssize_t row, double* totals
    ) noexcept nogil:
        """Return the number of trees that have a say."""
        cdef Py_ssize_t tree, i, number, n_voters = 0
        cdef const double* weights
        cdef Visit visit
        memset(totals, 0, self.n_bins * sizeof(double))
        for tree in range(leaves.shape[1]):
            if leaves[row, tree] < 0:
                continue
            n_voters, number = n_voters + 1, self.number(tree, leaves[row, tree])
            if number >= 0:
                weights = &self.weights[number, 0]
                for i in range(self.n_bins):
                    totals[i] += weights[i]
                continue
            visit = self.visit(tree, leaves[row, tree])
            for i in range(visit.span.start, visit.span.stop):
                totals[self.ranks[visit.entries[i].row] >> self.shift] += (
                    visit.entries[i].weight / visit.span.total
                )
        return n_voters

    cdef void pool(
        self, const int32_t[:, :] leaves, Py_ssize_t row, const int32_t[::1] bins,
        const uint8_t* is_wanted, Tally tally,
    ) noexcept nogil:
        """Tally the row's neighbours in some bins, which are listed in order and also marked."""
        cdef const Entry* entries = <const Entry*>self.entries.data
        cdef Py_ssize_t tree, i, k, number, rank, first, last = bins.shape[0] - 1
        cdef const Py_ssize_t* starts
        cdef Visit visit
        for tree in range(leaves.shape[1]):
            if leaves[row, tree] < 0:
                continue
            number = self.number(tree, leaves[row, tree])
            if number < 0:
                visit = self.visit(tree, leaves[row, tree])
                for i in range(visit.span.start, visit.span.stop):
                    rank = self.ranks[visit.entries[i].row]
                    if is_wanted[rank >> self.shift]:
                        add(tally, rank, visit.entries[i].weight / visit.span.total)
                continue
            starts, first = &self.starts[number, 0], bins[0]
            for k in range(bins.shape[0]):
                if k == last or bins[k + 1] > bins[k] + 1:  # adjoining bins go together
                    add_sorted(tally, entries + starts[first], entries + starts[bins[k] + 1])
                    first = bins[min(k + 1, last)]


cdef void find_bins(
    const double[::1] totals, const double[::1] levels, Py_ssize_t n_voters, int32_t[::1] bins,
    double[::1] below, uint8_t[::1] is_wanted,
) noexcept nogil:
    """The bin that holds each level, which is never an empty one, and the weight below it."""
    cdef Py_ssize_t k, i = 0, last = totals.shape[0] - 1
    cdef double before = 0
    memset(&is_wanted[0], 0, totals.shape[0])
    while last and totals[last] == 0:
        last -= 1
    for k in range(levels.shape[0]):
        while i < last and (totals[i] == 0 or falls_short(before + totals[i], levels[k], n_voters)):
            before, i = before + totals[i], i + 1
        bins[k], below[k], is_wanted[i] = i, before, True
