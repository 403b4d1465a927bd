"""Two views of which rows are in which leaf: rows in order of leaf, and each row's leaf."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np

from graftwood.ensemble.row_leaves import RowLeaves

UINT8, UINT16, UINT32, INT32 = map(np.dtype, (np.uint8, np.uint16, np.uint32, np.int32))

ctypedef fused Leaf:
    uint8_t
    uint16_t
    uint32_t


def leaves_of_rows(rows, sizes, Py_ssize_t n_rows):
    """The leaf of each of `rows`, in rising order of row.

    Both arrays are contiguous int32.
    """
    cdef Py_ssize_t i, leaf, start = 0, n_listed = len(rows), n_leaves = len(sizes)
    cdef const int32_t* listed = <const int32_t*>data_of(rows)
    cdef const int32_t* size = <const int32_t*>data_of(sizes)
    cdef Buffer buffer = Buffer()
    cdef int32_t* leaves = <int32_t*>reserve(buffer, (n_rows + n_listed + 1) * sizeof(int32_t))
    cdef int32_t* starting = leaves + n_rows
    result = np.empty(
        n_listed, UINT8 if n_leaves <= 1 << 8 else UINT16 if n_leaves <= 1 << 16 else UINT32
    )
    cdef void* out = data_of(result)
    cdef int width = result.itemsize
    with nogil:
        memset(leaves, -1, (n_rows + n_listed) * sizeof(int32_t))
        # One flat loop, since the end of a loop for each leaf could not be predicted.
        for leaf in range(n_leaves):
            starting[start] = leaf
            start += size[leaf]
        leaf = 0
        for i in range(n_listed):
            leaf = max(leaf, starting[i])
            leaves[listed[i]] = leaf
        if width == 1:
            close_up(leaves, n_listed, <uint8_t*>out)
        elif width == 2:
            close_up(leaves, n_listed, <uint16_t*>out)
        else:
            close_up(leaves, n_listed, <uint32_t*>out)
    return RowLeaves.pack(result, n_leaves)


cdef inline void close_up(const int32_t* leaves, Py_ssize_t n, Leaf* out) noexcept nogil:
    """Copy the first `n` that are not -1."""
    cdef Py_ssize_t n_done = 0
    while n_done < n:
        out[n_done] = <Leaf>leaves[0]
        n_done, leaves = n_done + (leaves[0] >= 0), leaves + 1


def rows_with_weight(weights):
    """`np.flatnonzero`, as int32, and several times as fast on a random sample."""
    cdef Py_ssize_t n_listed, n_rows = len(weights)
    rows = np.empty(n_rows + 1, INT32)
    cdef const double* weight = <const double*>data_of(weights)
    cdef int32_t* out = <int32_t*>data_of(rows)
    with nogil:
        n_listed = list_nonzero(weight, n_rows, out)
    return rows[:n_listed]


def rows_by_leaf(rows, leaves, Py_ssize_t n_leaves):
    """Sort `rows`, which are in `leaves`, by leaf. Return them and the size of each leaf."""
    rows, leaves = np.ascontiguousarray(rows, INT32), np.ascontiguousarray(leaves, INT32)
    ordered, sizes, buffer = np.empty(len(rows), INT32), np.zeros(n_leaves, INT32), Buffer()
    cdef const int32_t* row = <const int32_t*>data_of(rows)
    cdef const int32_t* leaf = <const int32_t*>data_of(leaves)
    cdef int32_t* out = <int32_t*>data_of(ordered)
    cdef int32_t* size = <int32_t*>data_of(sizes)
    cdef int32_t* start = <int32_t*>reserve(buffer, n_leaves * sizeof(int32_t))
    cdef Py_ssize_t i, n_rows = len(rows)
    with nogil:
        for i in range(n_rows):
            size[leaf[i]] += 1
        start[0] = 0
        for i in range(1, n_leaves):
            start[i] = start[i - 1] + size[i - 1]
        for i in range(n_rows):
            out[start[leaf[i]]] = row[i]
            start[leaf[i]] += 1
    return ordered, sizes
