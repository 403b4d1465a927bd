"""Two views of which rows are in which leaf: rows in order of leaf, and each row's leaf."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from graftwood.memory cimport Buffer, reserve, to_array

import numpy as np


def leaves_of_rows(const int32_t[::1] rows, const int32_t[::1] sizes, Py_ssize_t n_rows):
    """The leaf of each of `rows`, in rising order of row, in the narrowest type that will do."""
    cdef Py_ssize_t i, leaf, row, n_done = 0, n_leaves = sizes.shape[0]
    cdef Buffer buffer = Buffer()
    cdef int32_t* leaves = <int32_t*>reserve(buffer, n_rows * sizeof(int32_t))
    with nogil:
        memset(leaves, -1, n_rows * sizeof(int32_t))
        for leaf in range(n_leaves):
            for i in range(n_done, n_done + sizes[leaf]):
                leaves[rows[i]] = leaf
            n_done += sizes[leaf]
        n_done = 0
        for row in range(n_rows):
            leaf = leaves[n_done] = leaves[row]
            n_done += leaf >= 0
    return to_array(buffer, n_done, np.int32).astype(np.min_scalar_type(n_leaves - 1))


def rows_by_leaf(const int32_t[::1] rows, const int32_t[::1] leaves, Py_ssize_t n_leaves):
    """Sort `rows`, which are in `leaves`, by leaf. Return them and the size of each leaf."""
    ordered, sizes = np.empty(rows.shape[0], np.int32), np.zeros(n_leaves, np.int32)
    cdef int32_t[::1] out = ordered, size = sizes, start = np.zeros(n_leaves, np.int32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            size[leaves[i]] += 1
        for i in range(1, n_leaves):
            start[i] = start[i - 1] + size[i - 1]
        for i in range(rows.shape[0]):
            out[start[leaves[i]]] = rows[i]
            start[leaves[i]] += 1
    return ordered, sizes
