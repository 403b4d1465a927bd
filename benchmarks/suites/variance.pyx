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


cdef class CentredVariance(Variance):
    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.centred_y(row, 0)
        out[1] = out[0] ** 2


cdef class PrunedVariance(CentredVariance):
    cdef bint can_prune(self) noexcept nogil:
        return True


cdef class Gini(Criteria):
    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return self.n_classes

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[<Py_ssize_t> self.y[row, 0]] = 1

    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double total = 1
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            total -= (node.sums[k] / node.weight) ** 2
        return total
