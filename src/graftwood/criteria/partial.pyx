"""The squared error around a line or parabola in one feature."""

from libc.float cimport DBL_MIN
from libc.math cimport fabs

from graftwood.criteria.base cimport Block, Summary, register
from graftwood.criteria.blocks cimport score_inlined
from graftwood.criteria.centring cimport node_mean, node_means
from graftwood.simd cimport cloned_void

import numpy as np

# Shares of a sum of squares. Of the centred y, less than the first is pure, as after rounding to
# float32. Of y itself, less than the second is rounding error in float64.
cdef double PURE = 1e-12, ROUNDING = 1e-30
cdef double FAR = 10  # times the interquartile range of x


cdef struct Projection:
    # 1, u − mean1 and u² − mean2 − slope (u − mean1) are orthogonal, with these inverse norms.
    double mean1, mean2, slope, scale0, scale1, scale2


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
        self._trend = np.zeros((self.n_outputs, 3))
        self._sums = np.zeros(2 * PartialPolynomial.n_statistics(self))
        self._usual_reach = 2 * FAR * float(np.ptp(np.quantile(x / 2, [0.25, 0.75])))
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
        self._noise[0] = PURE * squares
        self._noise[1] = 1e-13 * u2_sum
        self._noise[2] = 1e-13 * u4_sum
        self._trend[:, :] = 0
        if reach > self._usual_reach:
            take_out_trend(self, node)
            take_out_trend(self, node)  # what rounding left of it
            self._noise[0] *= (self._usual_reach / reach) ** (2 * self.degree)
            self._noise[0] += rounding_error(self, node)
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
            r = residual(self, row, k, u)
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

    Examples
    --------
    >>> from graftwood.criteria import PartialLinear
    >>> round(PartialLinear().evaluate([1, 0, 1], X=[[-1], [0], [1]]), 3)
    0.222
    """

    def __cinit__(self):
        self.degree = 1


cdef class PartialQuadratic(PartialPolynomial):
    """The error around the least-squares parabola, (1/W) Σ w (y − θ₀ − θ₁x − θ₂x²)².

    Parameters
    ----------
    feature : int or str, default=0
        The position or name of the column x.

    Examples
    --------
    >>> from graftwood.criteria import PartialQuadratic
    >>> PartialQuadratic().evaluate([1, 0, 1], X=[[-1], [0], [1]])
    0.0
    """

    def __cinit__(self):
        self.degree = 2


cdef inline double residual(
    PartialPolynomial self, Py_ssize_t row, Py_ssize_t k, double u
) noexcept nogil:
    cdef const double* trend = &self._trend[k, 0]
    return self.y[row, k] - self._y_centre[k] - (trend[0] + (trend[1] + trend[2] * u) * u)


cdef inline Projection projection(
    PartialPolynomial self, const double* s, double weight
) noexcept nogil:
    cdef Projection p = Projection(0, 0, 0, 1 / weight, 0, 0)
    p.mean1, p.mean2 = s[1] * p.scale0, s[2] * p.scale0
    cdef double norm = s[2] - p.mean1 * s[1], overlap
    if norm > self._noise[1]:
        p.scale1 = 1 / norm
        if self.degree == 2:
            overlap = s[3] - p.mean1 * s[2]
            p.slope = overlap * p.scale1
            norm = s[4] - p.mean2 * s[2] - p.slope * overlap
            if norm > self._noise[2]:
                p.scale2 = 1 / norm
    return p


cdef inline double residual_squares(PartialPolynomial self, const Summary* node) noexcept nogil:
    """Take from Σ w r² its projections on 1, u and u², each made orthogonal to those before."""
    cdef const double* products = node.sums + 1 + 2 * self.degree
    cdef Projection p = projection(self, node.sums, node.weight)
    cdef double squares = node.sums[0], along1, along2
    cdef Py_ssize_t _
    for _ in range(self.n_outputs):
        along1 = products[1] - p.mean1 * products[0]
        squares -= products[0] * p.scale0 * products[0] + along1 * p.scale1 * along1
        if self.degree == 2:
            along2 = products[2] - p.mean2 * products[0] - p.slope * along1
            squares -= along2 * p.scale2 * along2
        products += self.degree + 1
    return 0 if squares < self._noise[0] else squares


cdef int take_out_trend(PartialPolynomial self, const Summary* node) except -1 nogil:
    """Make r the residual from the node's own polynomial, which changes no impurity.

    Otherwise a huge y at far values of x would drown the errors of the other rows in rounding.
    """
    cdef Py_ssize_t i, k, row, width = self._sums.shape[0] // 2
    cdef double* sums = &self._sums[0]
    cdef double* statistics = sums + width
    cdef double along1, line, bend = 0
    self._sums[:] = 0
    for row in node.rows[:node.n_rows]:
        statistics[0] = 0
        PartialPolynomial.row_statistics(self, row, statistics)
        for i in range(width):
            sums[i] += self.sample_weight[row] * statistics[i]
    cdef Projection p = projection(self, sums, node.weight)
    cdef const double* products = sums + 1 + 2 * self.degree
    for k in range(self.n_outputs):
        along1 = products[1] - p.mean1 * products[0]
        if self.degree == 2:
            bend = (products[2] - p.mean2 * products[0] - p.slope * along1) * p.scale2
        line = along1 * p.scale1 - bend * p.slope
        self._trend[k, 0] += products[0] * p.scale0 - line * p.mean1 - bend * p.mean2
        self._trend[k, 1] += line
        self._trend[k, 2] += bend
        products += self.degree + 1
    return 0


cdef double rounding_error(PartialPolynomial self, const Summary* node) noexcept nogil:
    """In a sum of squared residuals, once the trend is out."""
    cdef double error = 0, u, r, y
    cdef Py_ssize_t k, row
    for row in node.rows[:node.n_rows]:
        u = (self.x[row] - self._x_centre) * self._x_scale
        for k in range(self.n_outputs):
            r, y = residual(self, row, k, u), self.y[row, k]
            error += self.sample_weight[row] * (PURE * r * r + ROUNDING * y * y)
    return error


cdef cloned_void score_block(void* criterion, const Block* block) noexcept nogil:
    score_inlined(
        criterion, block, <void*>PartialPolynomial.n_statistics, <void*>PartialPolynomial.impurity,
        <void*>PartialPolynomial.proxy_improvement,
    )


register(PartialLinear, score_block, False)
register(PartialQuadratic, score_block, False)
