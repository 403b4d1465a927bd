"""The values of wide leaves without their zeros. Among many classes, a leaf has only a few."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from graftwood.memory cimport data_of, reserve

import numpy as np

cdef enum:
    MIN_SPARSITY = 4    # values for each that is not zero
    RUN = 16            # values that are tested at once


@cython.final
cdef class NonZeros:
    def __init__(self, trees):
        self.first_leaves = np.cumsum([0] + [tree.n_leaves for tree in trees], dtype=np.intp)
        self.starts, self.entries = np.zeros(self.first_leaves[len(trees)] + 1, np.intp), Buffer()
        cdef Py_ssize_t i, leaf, n = 0, width = trees[0].leaf_values[0].size
        cdef const double* values
        cdef NonZero* entries
        for i, tree in enumerate(trees):
            values = <const double*>data_of(tree.leaf_values)
            with nogil:
                for leaf in range(self.first_leaves[i], self.first_leaves[i + 1]):
                    entries = <NonZero*>reserve(self.entries, (n + width) * sizeof(NonZero))
                    n += list_nonzeros(values, width, entries + n)
                    self.starts[leaf + 1] = n
                    values += width
            if n * MIN_SPARSITY > self.first_leaves[i + 1] * width:
                self.starts = self.entries = None
                return
        self.is_sparse = True


cdef inline Py_ssize_t list_nonzeros(
    const double* values, Py_ssize_t width, NonZero* entries
) noexcept nogil:
    cdef Py_ssize_t k, start = 0, n = 0
    while start < width:
        if start + RUN > width or not are_zero(values + start):
            for k in range(start, min(start + RUN, width)):
                entries[n] = NonZero(values[k], k)
                n += values[k] != 0
        start += RUN
    return n


cdef inline bint are_zero(const double* values) noexcept nogil:
    cdef uint64_t bits, any_bits = 0
    cdef Py_ssize_t k
    for k in range(RUN):
        memcpy(&bits, values + k, sizeof(double))
        any_bits |= bits
    return any_bits == 0
