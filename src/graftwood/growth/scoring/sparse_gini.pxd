# Estimate Gini's gains with several outputs, in time that does not grow with the classes.

from libc.math cimport INFINITY

from graftwood.criteria.base cimport N_ROWS, SUMS, WEIGHT
from graftwood.growth.data.sorting cimport Key, code_of, position_of
from graftwood.growth.scoring.constraints cimport Limits, is_large_enough
from graftwood.growth.scoring.node cimport Node
from graftwood.growth.scoring.row_table cimport Entry, Span
from graftwood.simd cimport inlined_void, sum_squares


cdef inline inlined_void estimate_gains(
    const Node* node, const Limits* limits, Py_ssize_t n_outputs, const Key* keys, Py_ssize_t n,
    double* left, double* ceilings, double* sure_gain,
) noexcept nogil:
    """Move sorted rows to the `left`, and write the most that each threshold could gain.

    Raise `sure_gain` to the least that the best of them gains, allowing for rounding and ties.
    """
    cdef double squares[2]  # of each side's class weights
    cdef double right_weight, right, gain, error, weight = left[WEIGHT], sure = sure_gain[0]
    cdef Py_ssize_t i, k, position, n_left = <Py_ssize_t>left[N_ROWS]
    cdef Entry entry
    cdef Span span
    sum_squares(left + SUMS, left + SUMS, node.total + SUMS, node.width - SUMS, squares)
    for i in range(n - 1):
        position = position_of(keys[i])
        span, weight = node.spans[node.rows[position]], weight + node.samples[position].weight
        for k in range(span.start, span.stop):
            entry = node.entries[k]
            right = node.total[entry.index] - left[entry.index]
            squares[0] += entry.value * (2 * left[entry.index] + entry.value)
            squares[1] -= entry.value * (2 * right - entry.value)
            left[entry.index] += entry.value
        ceilings[i], right_weight = -INFINITY, node.weight - weight
        if code_of(keys[i]) != code_of(keys[i + 1]) and right_weight > 0:
            gain = (squares[0] / weight + squares[1] / right_weight) / n_outputs
            gain += node.cost - node.weight
            error = 1e-7 * node.weight * (node.weight / right_weight)
            ceilings[i] = gain + error
            if gain - error > sure and is_large_enough(limits, node, weight, n_left + i + 1):
                sure = gain - error
    sure_gain[0] = sure
