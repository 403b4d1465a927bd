"""The Poisson deviance of counts or rates."""

from libc.math cimport INFINITY, M_LN2, M_SQRT2, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from graftwood.criteria.base cimport Block, Summary, register, stride_for
from graftwood.criteria.blocks cimport score_block, score_by_methods
from graftwood.criteria.centring cimport node_means
from graftwood.simd cimport cloned_void

import numpy as np


cdef class Poisson(Criteria):
    """Half the Poisson deviance, (1/W) Σ w y log(y / ȳ), averaged over the outputs.

    As in scikit-learn, no split may leave a child with only zeros, which would predict a rate of 0.

    Examples
    --------
    >>> from graftwood.criteria import Poisson
    >>> round(Poisson().evaluate([0, 2]), 3)
    0.693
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
        node_means(node, self.y, self.sample_weight, &self.centre[0])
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
    # The logarithm is that of the nearest power of two, and a series for the rest: 2 atanh(s).
    # That has no branch and no call, and no terms cancel where the excess is small.
    cdef double observed = fabs(expected + excess), ratio = (observed / expected + 1e-30) * M_SQRT2
    cdef uint64_t bits
    memcpy(&bits, &ratio, 8)
    cdef double power = from_bits(bits >> 52 << 52)
    cdef double exponent = from_bits(bits >> 52 | 0x433ULL << 52) - (2.0**52 + 1023)
    cdef double shift = (power - 1) * expected
    cdef double apart = excess - shift if power > 0.25 else observed - power * expected
    cdef double s = apart / (observed + power * expected), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4
    cdef double even = 2.0 / 3 + s4 * (2.0 / 7), odd = 2.0 / 5 + s4 * (2.0 / 9)
    even += s8 * (2.0 / 11 + s4 * (2.0 / 15) + s8 * (2.0 / 19))
    odd += s8 * (2.0 / 13 + s4 * (2.0 / 17) + s8 * (2.0 / 21))
    cdef double series = s * (apart + observed * s2 * (even + s2 * odd))
    return series + (observed * exponent * M_LN2 - shift)


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double one_output_proxy(
    const double* node, const Summary* left, const Summary* right
) noexcept nogil:
    """`proxy_improvement` in a form that makes vectors. `node` holds the centre and the noise."""
    cdef double explained = deviance(left.sums[0], left.weight)
    explained += deviance(right.sums[0], right.weight)
    cdef double least = min(left.weight + left.sums[0], right.weight + right.sums[0])
    return left.sums[1] + right.sums[1] + node[0] * explained if least > node[1] else -INFINITY


cdef inline double one_output_impurity(const double* node, const Summary* rows) noexcept nogil:
    return max(rows.sums[1] - node[0] * deviance(rows.sums[0], rows.weight), 0.0) / rows.weight


cdef cloned_void score_poisson(void* self, const Block* block) noexcept nogil:
    cdef double node[2]
    node[0], node[1] = (<Poisson>self).centre[0], (<Poisson>self)._noise
    if (<Poisson>self).n_outputs == 1 and block.stride == stride_for(2):
        score_block(
            node, block, 2, True, <void*>one_output_impurity, <void*>one_output_proxy, 0, NULL
        )
    else:
        score_by_methods(self, block)


register(Poisson, score_poisson, False)
