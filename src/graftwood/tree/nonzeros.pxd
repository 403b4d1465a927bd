cimport cython
from libc.stdint cimport int32_t

from graftwood.memory cimport Buffer


cdef packed struct NonZero:
    double value
    int32_t index   # in the leaf's flattened values


@cython.final
cdef class NonZeros:
    cdef Buffer entries
    cdef Py_ssize_t[::1] starts     # of each leaf's entries, tree after tree
    cdef Py_ssize_t[::1] first_leaves
    cdef bint is_sparse             # if not, nothing is kept


cdef inline void add_nonzeros(
    NonZeros self, Py_ssize_t tree, Py_ssize_t leaf, double* sums
) noexcept nogil:
    cdef const NonZero* entries = <const NonZero*>self.entries.data
    cdef Py_ssize_t i
    leaf += self.first_leaves[tree]
    for i in range(self.starts[leaf], self.starts[leaf + 1]):
        sums[entries[i].index] += entries[i].value
