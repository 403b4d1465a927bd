"""Add up how much little bags of two trees differ from one another, and within themselves."""

from libc.stdint cimport int32_t

from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np


cdef class LeafTables:
    """What some trees' leaves store, each leaf as one row of `width` numbers.

    Its methods take `leaves` of shape (n_trees, n_rows), with −1 where a tree has no say.
    """

    cdef list arrays
    cdef Buffer buffer
    cdef const double** tables
    cdef Py_ssize_t width

    def __init__(self, leaf_values):
        self.arrays = [np.ascontiguousarray(each, np.float64) for each in leaf_values]
        self.width, self.buffer = self.arrays[0][0].size, Buffer()
        self.tables = <const double**>reserve(self.buffer, len(self.arrays) * sizeof(double*))
        for tree, array in enumerate(self.arrays):
            self.tables[<Py_ssize_t>tree] = <const double*>data_of(array)

    def means(self, const int32_t[:, ::1] leaves):
        """Each row's mean over the trees, of shape (n_rows, width); NaN if it has none."""
        cdef Py_ssize_t tree, row, k, width = self.width
        sums, counts = np.zeros((leaves.shape[1], width)), np.zeros(leaves.shape[1])
        cdef double[:, ::1] total = sums
        cdef double[::1] count = counts
        cdef const double* values
        with nogil:
            for tree in range(leaves.shape[0]):
                for row in range(leaves.shape[1]):
                    if leaves[tree, row] >= 0:
                        values = self.tables[tree] + leaves[tree, row] * width
                        count[row] += 1
                        for k in range(width):
                            total[row, k] += values[k]
        return sums / np.where(counts, counts, np.nan)[:, None]

    def bag_moments(
        self, const int32_t[:, ::1] leaves, const Py_ssize_t[:, ::1] bags,
        const double[:, ::1] means, const double[:, :, ::1] gradient,
    ):
        """Sums over the `bags`, pairs of trees, in which both speak. Shape (4, n_rows, n_columns).

        A tree's score is `gradient @ (its leaf's values − means)`, or without a gradient the
        difference itself. With m the mean of a bag's two scores and d half their difference, the
        sums are of 1, m, m² and d².
        """
        cdef bint has_gradient = gradient is not None
        cdef Py_ssize_t bag, row, column, k, first, second, width = self.width
        cdef Py_ssize_t n_columns = gradient.shape[1] if has_gradient else width
        result = np.zeros((leaves.shape[1], n_columns, 4))
        cdef double[:, :, ::1] sums = result
        cdef const double* a
        cdef const double* b
        cdef double m, d
        with nogil:
            for bag in range(bags.shape[0]):
                first, second = bags[bag, 0], bags[bag, 1]
                for row in range(leaves.shape[1]):
                    if (leaves[first, row] | leaves[second, row]) < 0:
                        continue
                    a = self.tables[first] + leaves[first, row] * width
                    b = self.tables[second] + leaves[second, row] * width
                    for column in range(n_columns):
                        if has_gradient:
                            m = d = 0
                            for k in range(width):
                                m += gradient[row, column, k] * ((a[k] + b[k]) / 2 - means[row, k])
                                d += gradient[row, column, k] * ((a[k] - b[k]) / 2)
                        else:
                            m = (a[column] + b[column]) / 2 - means[row, column]
                            d = (a[column] - b[column]) / 2
                        sums[row, column, 0] += 1
                        sums[row, column, 1] += m
                        sums[row, column, 2] += m * m
                        sums[row, column, 3] += d * d
        return np.moveaxis(result, 2, 0)
