"""Route a few rows through trees as they are stored, in less time than packing them would take."""

from libc.stdint cimport int32_t, uint8_t, uint16_t

from graftwood.memory cimport data_of
from graftwood.tree.arrivals cimport add_leaf
from graftwood.tree.matrix cimport Matrix
from graftwood.tree.rules cimport Rule

import numpy as np


cdef class Skimmer:
    """It stands in for a `Router`, and gives the same results."""

    cdef object trees

    def __init__(self, trees):
        self.trees = trees

    def leaves(self, X, const uint8_t[:, ::1] skipped, Py_ssize_t start, Py_ssize_t stop):
        cdef Matrix matrix = Matrix(X)
        if matrix.n_features != self.trees[0].n_features:
            raise ValueError(f"X has {matrix.n_features} features, not {self.trees[0].n_features}.")
        result = np.full((len(self.trees), stop - start), -1, np.int32)
        cdef int32_t[:, ::1] leaves = result
        cdef Py_ssize_t i, row
        for i, tree in enumerate(self.trees):
            for row in range(start, stop):
                if skipped is None or not skipped[i, row >> 3] >> (row & 7) & 1:
                    leaves[i, row - start] = find_leaf(tree, matrix, row)
        return result.T

    def means(self, X, skipped, Py_ssize_t start, Py_ssize_t stop, double divisor):
        cdef const int32_t[:, :] leaves = self.leaves(X, skipped, start, stop)
        result = np.zeros((stop - start,) + self.trees[0].leaf_values.shape[1:])
        cdef double* sums = <double*>data_of(result)
        cdef const double* values
        cdef Py_ssize_t i, row, width = self.trees[0].leaf_values[0].size
        for i, tree in enumerate(self.trees):
            values = <const double*>data_of(tree.leaf_values)
            for row in range(stop - start):
                if leaves[row, i] >= 0:
                    add_leaf(values + leaves[row, i] * width, width, sums + row * width)
        return result / divisor

    def likeliest(self, X, skipped, start, stop):
        return self.means(X, skipped, start, stop, len(self.trees)).argmax(axis=2)


cdef int32_t find_leaf(tree, Matrix X, Py_ssize_t row) except -1:
    cdef const uint8_t* is_split = <const uint8_t*>data_of(tree.is_split)
    cdef const Rule* rule = <const Rule*>data_of(tree.rules)
    cdef const uint16_t* levels = <const uint16_t*>data_of(tree.levels)
    cdef bint is_plain = len(tree.rules) < tree.n_leaves and not len(tree.levels)
    cdef Py_ssize_t node = 0, leaf = 0, n_splits, n_open
    while is_split[node]:
        # Pass this split and, to go right, all of its left subtree.
        n_open, n_splits, node = not X.goes_left(row, rule, levels), 1, node + 1
        while n_open:
            n_open, n_splits = n_open + 2 * is_split[node] - 1, n_splits + is_split[node]
            leaf, node = leaf + 1 - is_split[node], node + 1
        if is_plain:
            rule += n_splits
            continue
        for _ in range(n_splits):
            for _ in range(1 + rule.n_surrogates):
                rule, levels = rule + 1, levels + rule.n_levels
    return leaf
