# The block scorer of squared error and Gini, whose vectors run along the outputs or classes.

from libc.math cimport INFINITY

from graftwood.criteria.base cimport SUMS, WEIGHT, Block, Criteria
from graftwood.criteria.blocks cimport score_by_methods
from graftwood.simd cimport inlined_void, sum_squares


cdef inline double squared_length(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double squares[2]
    sum_squares(values, values, values, n, squares)
    return squares[0]


cdef inline inlined_void score_sums_of_squares(
    void* criterion, const Block* block, Py_ssize_t n_sums, Py_ssize_t spread, double factor
) noexcept nogil:
    """A side costs (`factor` × its statistic number `spread` − Σ sum² ÷ weight) ÷ outputs."""
    cdef const double* left
    cdef const double* not_right
    cdef double squares[2]
    cdef double right_weight, score, whole = factor * block.total[spread]
    cdef Py_ssize_t i, n_outputs = (<Criteria>criterion).n_outputs
    if not 1e-250 < whole * block.total[WEIGHT] < 1e250:  # the squares might not fit in a double
        score_by_methods(criterion, block)
        return
    # Where the node's sums are 0 but for rounding, each side's are those of the other, negated.
    cdef bint is_centred = block.by_proxy and (
        squared_length(block.total + SUMS, n_sums) < 1e-28 * whole * block.total[WEIGHT]
    )
    for i in range(block.size):
        left, not_right = block.left + i * block.stride, block.not_right + i * block.stride
        if is_centred:
            squares[0] = squares[1] = squared_length(left + SUMS, n_sums)
        else:
            sum_squares(left + SUMS, not_right + SUMS, block.total + SUMS, n_sums, squares)
        right_weight = block.total[WEIGHT] - not_right[WEIGHT]
        score = squares[0] / left[WEIGHT] + squares[1] / right_weight
        if block.by_proxy:
            score += whole
        else:
            score = (score - whole + factor * (not_right[spread] - left[spread])) / n_outputs
        block.scores[i] = score if left[WEIGHT] > 0 and right_weight > 0 else -INFINITY
