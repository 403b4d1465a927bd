"""The squared error around a line or parabola in one feature."""

from libc.float cimport DBL_MIN
from libc.math cimport fabs

from graftwood.criteria.base cimport Block, Summary, register
from graftwood.criteria.blocks cimport score_inlined
from graftwood.criteria.centring cimport node_mean, node_means
from graftwood.simd cimport cloned_void

import numpy as np


cdef class PartialPolynomial(Criteria):
    """Base of `PartialLinear` and `PartialQuadratic`, whose leaves predict with their polynomial.

    Rows with too few distinct values of x get the highest degree that they can support.

    Attributes
    ----------
    feature : int or str
        The position or name of the column x.
    degree : int
    """

    task = "regression"

    def __init__(self, feature=0):
        self.feature = feature

    def prepare(self, data):
        if self.degree == 0:
            raise TypeError("use PartialLinear or PartialQuadratic")
        x = data.column(self.feature)
        if not np.isfinite(x).all():
            raise ValueError(f"its feature, {self.feature!r}, contains NaN or infinity")
        self.x = x
        self._y_centre = np.zeros(self.n_outputs)
        self._plain = self._is_plain(PartialLinear) or self._is_plain(PartialQuadratic)

    cdef int start_node(self, const Summary* node) except? -1 nogil:
        cdef double reach = DBL_MIN, squares = 0, u2_sum = 0, u4_sum = 0, weight, u2
        cdef Py_ssize_t i, k, row
        node_means(node, self.y, self.sample_weight, &self._y_centre[0])
        self._x_centre = node_mean(node, &self.x[0], sizeof(double), self.sample_weight)
        for i in range(node.n_rows):
            reach = max(reach, fabs(self.x[node.rows[i]] - self._x_centre))
        self._x_scale = 1 / reach

        for i in range(node.n_rows):
            row = node.rows[i]
            weight = self.sample_weight[row]
            u2 = ((self.x[row] - self._x_centre) * self._x_scale) ** 2
            u2_sum += weight * u2
            u4_sum += weight * u2 * u2
            for k in range(self.n_outputs):
                squares += weight * (self.y[row, k] - self._y_centre[k]) ** 2
        self._noise[0] = 1e-12 * squares
        self._noise[1] = 1e-13 * u2_sum
        self._noise[2] = 1e-13 * u4_sum
        return 0

    cdef Py_ssize_t n_statistics(self) except? -1 nogil:
        return 1 + 2 * self.degree + self.n_outputs * (self.degree + 1)

    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        cdef double u = (self.x[row] - self._x_centre) * self._x_scale, r
        cdef double* products = out + 1 + 2 * self.degree
        cdef Py_ssize_t k
        out[1], out[2] = u, u * u
        if self.degree == 2:
            out[3], out[4] = u * u * u, (u * u) * (u * u)
        for k in range(self.n_outputs):
            r = self.y[row, k] - self._y_centre[k]
            out[0] += r * r
            products[0], products[1] = r, r * u
            if self.degree == 2:
                products[2] = r * u * u
            products += self.degree + 1

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        return residual_squares(self, node) / (node.weight * self.n_outputs)

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil:
        if not self._plain:
            return Criteria.proxy_improvement(self, left, right)
        cdef double offset = left.sums[0] + right.sums[0]
        return -offset - residual_squares(self, left) - residual_squares(self, right)

    cdef bint can_prune(self) except? -1 nogil:
        return self._plain


cdef class PartialLinear(PartialPolynomial):
    """The error around the least-squares line, (1/W) Σ w (y − θ₀ − θ₁x)².

    Parameters
    ----------
    feature : int or str, default=0
        The position or name of the column x.
    """

    def __cinit__(self):
        self.degree = 1


cdef class PartialQuadratic(PartialPolynomial):
    """The error around the least-squares parabola, (1/W) Σ w (y − θ₀ − θ₁x − θ₂x²)².

    Parameters
    ----------
    feature : int or str, default=0
        The position or name of the column x.
    """

    def __cinit__(self):
        self.degree = 2


cdef inline double residual_squares(PartialPolynomial self, const Summary* node) noexcept nogil:
    """Take from Σ w r² its projections on 1, u and u², each made orthogonal to those before."""
    cdef const double* s = node.sums
    cdef const double* products = s + 1 + 2 * self.degree
    cdef double squares = s[0], scale0 = 1 / node.weight, scale1 = 0, scale2 = 0
    cdef double mean1 = s[1] * scale0, mean2 = s[2] * scale0, slope = 0, along1, along2
    cdef double norm = s[2] - mean1 * s[1], overlap
    cdef Py_ssize_t _
    if norm > self._noise[1]:
        scale1 = 1 / norm
        if self.degree == 2:
            overlap = s[3] - mean1 * s[2]
            slope = overlap * scale1
            norm = s[4] - mean2 * s[2] - slope * overlap
            if norm > self._noise[2]:
                scale2 = 1 / norm
    for _ in range(self.n_outputs):
        along1 = products[1] - mean1 * products[0]
        squares -= products[0] * scale0 * products[0] + along1 * scale1 * along1
        if self.degree == 2:
            along2 = products[2] - mean2 * products[0] - slope * along1
            squares -= along2 * scale2 * along2
        products += self.degree + 1
    return 0 if squares < self._noise[0] else squares


cdef cloned_void score_block(void* criterion, const Block* block) noexcept nogil:
    score_inlined(
        criterion, block, <void*>PartialPolynomial.n_statistics, <void*>PartialPolynomial.impurity,
        <void*>PartialPolynomial.proxy_improvement,
    )


register(PartialLinear, score_block, False)
register(PartialQuadratic, score_block, False)
