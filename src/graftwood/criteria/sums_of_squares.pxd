# The block scorer of squared error and Gini, whose vectors run along the outputs or classes.

from libc.math cimport INFINITY

from graftwood.criteria.base cimport SUMS, WEIGHT, Block
from graftwood.simd cimport inlined_void, sum_squares


cdef inline inlined_void score_sums_of_squares(
    const Block* block, Py_ssize_t n_sums, Py_ssize_t n_outputs, Py_ssize_t spread, double factor
) noexcept nogil:
    """A side costs (`factor` × its statistic number `spread` − Σ sum² ÷ weight) ÷ `n_outputs`."""
    cdef const double* left
    cdef const double* not_right
    cdef double squares[2]
    cdef double right_weight, score, whole = factor * block.total[spread]
    cdef Py_ssize_t i
    for i in range(block.size):
        left, not_right = block.left + i * block.stride, block.not_right + i * block.stride
        sum_squares(left + SUMS, not_right + SUMS, block.total + SUMS, n_sums, squares)
        right_weight = block.total[WEIGHT] - not_right[WEIGHT]
        score = squares[0] / left[WEIGHT] + squares[1] / right_weight
        if block.by_proxy:
            score += whole
        else:
            score = (score - whole + factor * (not_right[spread] - left[spread])) / n_outputs
        block.scores[i] = score if left[WEIGHT] > 0 and right_weight > 0 else -INFINITY
