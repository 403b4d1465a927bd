"""The variance of the response."""

from graftwood.criteria.base cimport SUMS, Block, Summary, register
from graftwood.criteria.centring cimport node_means
from graftwood.criteria.sums_of_squares cimport score_sums_of_squares, squared_length
from graftwood.simd cimport cloned_void

import numpy as np


cdef class SquaredError(Criteria):
    """The weighted variance, (1/W) Σ w (y − ȳ)², averaged over the outputs.

    Examples
    --------
    >>> from graftwood.criteria import SquaredError
    >>> SquaredError().evaluate([1, 5])
    4.0
    """

    task = "regression"

    def prepare(self, data):
        # Only the inlined search, for one output with no constraints, rescales node by node.
        has_weight = data.sample_weight > 0
        half_range = max([np.ptp(column[has_weight] / 2) for column in data.y.T])
        if half_range and not 1e-140 < half_range < 1e150:
            raise ValueError("The squares of y are beyond the range of float64. Rescale y.")
        self.centre = np.zeros(self.n_outputs)
        self._plain = self._is_plain(SquaredError)

    cdef int start_node(self, const Summary* node) except? -1 nogil:
        find_centre(self, node)
        return 0

    cdef Py_ssize_t n_statistics(self) except? -1 nogil:
        return self.n_outputs + 1

    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        write_residuals(&self.y[row, 0], &self.centre[0], self.n_outputs, out)

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        cdef double squares = node.sums[self.n_outputs] - explained(node, self.n_outputs)
        return max(squares, 0.0) / (node.weight * self.n_outputs)

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil:
        if not self._plain:
            return Criteria.proxy_improvement(self, left, right)
        cdef double offset = left.sums[self.n_outputs] + right.sums[self.n_outputs]
        return offset + explained(left, self.n_outputs) + explained(right, self.n_outputs)

    cdef bint can_prune(self) except? -1 nogil:
        return self._plain


cdef cloned_void find_centre(SquaredError self, const Summary* node) noexcept nogil:
    node_means(node, self.y, self.sample_weight, &self.centre[0])


cdef cloned_void write_residuals(
    const double* y, const double* centre, Py_ssize_t n_outputs, double* out
) noexcept nogil:
    """Write them, and then the sum of their squares."""
    cdef Py_ssize_t k
    for k in range(n_outputs):
        out[k] = y[k] - centre[k]
    out[n_outputs] = squared_length(out, n_outputs)


cdef inline double explained(const Summary* node, Py_ssize_t n_outputs) noexcept nogil:
    cdef double total = 0, scale = 1 / node.weight
    cdef Py_ssize_t k
    for k in range(n_outputs):
        total += node.sums[k] * scale * node.sums[k]
    return total


cdef cloned_void score_block(void* self, const Block* block) noexcept nogil:
    cdef Py_ssize_t n_outputs = (<SquaredError>self).n_outputs
    score_sums_of_squares(self, block, n_outputs, SUMS + n_outputs, 1)


register(SquaredError, score_block, False)
