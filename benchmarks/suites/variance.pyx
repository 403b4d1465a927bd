from graftwood.criteria cimport Criteria, Summary


cdef class Variance(Criteria):
    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 2

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.y[row, 0]
        out[1] = self.y[row, 0] ** 2

    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double mean = node.sums[0] / node.weight
        return node.sums[1] / node.weight - mean * mean


cdef class TunedVariance(Variance):
    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        return left.sums[0] ** 2 / left.weight + right.sums[0] ** 2 / right.weight

    cdef bint can_prune(self) noexcept nogil:
        return True
