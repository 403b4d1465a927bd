"""The values of wide leaves without their zeros. Among many classes, a leaf has only a few."""

cimport cython

from graftwood.memory cimport data_of, reserve

import numpy as np

cdef enum:
    MIN_SPARSITY = 4    # values for each that is not zero


@cython.final
cdef class NonZeros:
    def __init__(self, trees):
        self.first_leaves = np.cumsum([0] + [tree.n_leaves for tree in trees], dtype=np.intp)
        self.starts, self.entries = np.zeros(self.first_leaves[len(trees)] + 1, np.intp), Buffer()
        cdef Py_ssize_t i, k, leaf, n = 0, width = trees[0].leaf_values[0].size
        cdef const double* values
        cdef NonZero* entries
        for i, tree in enumerate(trees):
            values = <const double*>data_of(tree.leaf_values)
            with nogil:
                for leaf in range(self.first_leaves[i], self.first_leaves[i + 1]):
                    entries = <NonZero*>reserve(self.entries, (n + width) * sizeof(NonZero))
                    for k in range(width):
                        if values[k] != 0:
                            entries[n] = NonZero(values[k], k)
                            n += 1
                    self.starts[leaf + 1] = n
                    values += width
            if n * MIN_SPARSITY > self.first_leaves[i + 1] * width:
                self.starts = self.entries = None
                return
        self.is_sparse = True
