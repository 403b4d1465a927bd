"""The Poisson deviance of counts or rates."""

from libc.math cimport INFINITY, fabs, log

from graftwood.criteria.base cimport Block, Summary, register
from graftwood.criteria.blocks cimport score_inlined
from graftwood.criteria.centring cimport node_mean
from graftwood.simd cimport cloned_void

import numpy as np


cdef class Poisson(Criteria):
    """Half the Poisson deviance, (1/W) Σ w y log(y / ȳ), averaged over the outputs.

    As in scikit-learn, no split may leave a child with only zeros, which would predict a rate of 0.
    """

    task = "regression"

    def prepare(self, data):
        if data.y.min() < 0:
            raise ValueError("some values of y are negative, which Poisson regression forbids")
        if data.y.max() == 0:
            raise ValueError("the sum of y is not positive, which Poisson regression needs")
        self.centre = np.zeros(self.n_outputs)
        self._plain = self._is_plain(Poisson)

    cdef int start_node(self, const Summary* node) except? -1 nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            self.centre[k] = node_mean(node, &self.y[0, k], self.y.strides[0], self.sample_weight)
        self._noise = 1e-11 * node.weight
        return 0

    cdef Py_ssize_t n_statistics(self) except? -1 nogil:
        return self.n_outputs + 1

    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            if self.centre[k] > 0:
                out[k] = (self.y[row, k] - self.centre[k]) / self.centre[k]
                out[self.n_outputs] += self.centre[k] * deviance(out[k], 1)

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        cdef double total = node.sums[self.n_outputs] - explained(self, node)
        return max(total, 0.0) / (node.weight * self.n_outputs)

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            if min(left.weight + left.sums[k], right.weight + right.sums[k]) <= self._noise:
                return -INFINITY
        if not self._plain:
            return Criteria.proxy_improvement(self, left, right)
        cdef double offset = left.sums[self.n_outputs] + right.sums[self.n_outputs]
        cdef double excess[2]
        cdef double expected[2]
        cdef double sides[2]
        excess[0], expected[0] = left.sums[0], left.weight
        excess[1], expected[1] = right.sums[0], right.weight
        cdef bint are_near = is_near(excess[0], expected[0]) & is_near(excess[1], expected[1])
        if are_near and self.n_outputs == 1:
            for k in range(2):  # the usual case, with both sides in one vector
                sides[k] = near_deviance(excess[k], expected[k])
            return offset + self.centre[0] * (sides[0] + sides[1])
        return offset + explained(self, left) + explained(self, right)

    cdef bint can_prune(self) except? -1 nogil:
        return self._plain


cdef inline double explained(Poisson self, const Summary* node) noexcept nogil:
    """How much the deviance falls when the rows' own mean replaces the centre."""
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(self.n_outputs):
        total += self.centre[k] * deviance(node.sums[k], node.weight)
    return total


cdef inline double deviance(double excess, double expected) noexcept nogil:
    """observed × log(observed / expected) − excess, where observed = expected + excess."""
    cdef double observed = expected + excess
    if is_near(excess, expected):
        return near_deviance(excess, expected)
    return observed * log(observed / expected) - excess if observed > 0 else expected


cdef inline bint is_near(double excess, double expected) noexcept nogil:
    return fabs(excess - 0.13 * expected) < 0.53 * expected


cdef inline double near_deviance(double excess, double expected) noexcept nogil:
    """Here the terms would cancel. The logarithm is 2 atanh(s), whose series is also faster."""
    cdef double observed = expected + excess
    cdef double s = excess / (observed + expected), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4
    cdef double even = 2.0 / 3 + s4 * (2.0 / 7), odd = 2.0 / 5 + s4 * (2.0 / 9)
    even += s8 * (2.0 / 11 + s4 * (2.0 / 15) + s8 * (2.0 / 19))
    odd += s8 * (2.0 / 13 + s4 * (2.0 / 17) + s8 * (2.0 / 21))
    return s * (excess + observed * s2 * (even + s2 * odd))


cdef cloned_void score_block(void* criterion, const Block* block) noexcept nogil:
    score_inlined(
        criterion, block, <void*>Poisson.n_statistics, <void*>Poisson.impurity,
        <void*>Poisson.proxy_improvement,
    )


register(Poisson, score_block, False)
