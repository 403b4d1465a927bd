"""Criteria that work, written as a user would: with Cython's default directives."""

from libc.math cimport fabs

from graftwood.criteria cimport AbsoluteError, Criteria, GiniIndex, SquaredError, Summary

import numpy as np


cdef class Variance(Criteria):
    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 2

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.y[row, 0]
        out[1] = self.y[row, 0] ** 2

    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double mean = node.sums[0] / node.weight
        return node.sums[1] / node.weight - mean * mean


cdef class PrunedVariance(Variance):
    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        return left.sums[0] ** 2 / left.weight + right.sums[0] ** 2 / right.weight

    cdef bint can_prune(self) noexcept nogil:
        return True


cdef class RowVariance(Criteria):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double mean = 0, total = 0
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            mean += self.sample_weight[node.rows[i]] * self.y[node.rows[i], 0] / node.weight
        for i in range(node.n_rows):
            total += self.sample_weight[node.rows[i]] * (self.y[node.rows[i], 0] - mean) ** 2
        return total / node.weight


cdef class Misclassification(Criteria):
    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return self.n_classes

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[<Py_ssize_t> self.y[row, 0]] = 1

    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double most = 0
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            most = max(most, node.sums[k])
        return 1 - most / node.weight


cdef class ExtraVariance(Variance):
    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.sample_data[row, 0]
        out[1] = out[0] ** 2


cdef class FeatureVariance(Variance):
    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.X[row, 0]
        out[1] = out[0] ** 2


# Four ways to hold a hyperparameter. Each scales the variance by alpha.

cdef class PublicAlpha(Variance):
    cdef public double alpha

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return self.alpha * Variance.impurity(self, node)


cdef class DerivedAlpha(Variance):
    cdef public double alpha
    cdef double half

    def __init__(self, alpha=1.0):
        self.alpha, self.half = alpha, alpha / 2

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return 2 * self.half * Variance.impurity(self, node)


cdef class PrivateAlpha(Variance):
    cdef double alpha

    def __init__(self, double alpha, unused=None):
        self.alpha = alpha

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return self.alpha * Variance.impurity(self, node)


cdef class CinitAlpha(Variance):
    cdef readonly double alpha

    def __cinit__(self, double alpha=1):
        self.alpha = alpha

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return self.alpha * Variance.impurity(self, node)


cdef class WithArray(Variance):
    cdef public double[:] scales

    def __init__(self):
        self.scales = np.ones(2)

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return self.scales[1] * Variance.impurity(self, node)


# Overrides that rank splits differently from the built-in they extend.

cdef class SquaredVariance(SquaredError):
    def prepare(self, data):
        pass

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return SquaredError.impurity(self, node) ** 2


cdef class InverseGini(GiniIndex):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        return 1 - GiniIndex.impurity(self, node)


cdef class OffsetAbsolute(AbsoluteError):
    cdef double impurity(self, const Summary* node) except? -1 nogil:
        return fabs(AbsoluteError.impurity(self, node) - 0.3)
