# Which splits of a node are allowed.

from libc.math cimport fabs

from graftwood.growth.scoring.node cimport Node


cdef struct Limits:
    Py_ssize_t min_rows     # 0 if rows need no counting
    double min_weight
    double lowest, highest  # the values that monotonic constraints leave to the node


cdef inline bint is_large_enough(
    const Limits* limits, const Node* node, double left_weight, Py_ssize_t n_left
) noexcept nogil:
    return (
        min(n_left, node.n_rows - n_left) >= limits.min_rows
        and min(left_weight, fabs(node.weight - left_weight)) >= limits.min_weight
    )


cdef inline bint is_monotonic(
    const Limits* limits, int direction, double left, double right
) noexcept nogil:
    """From the values that the two sides would predict."""
    cdef double slack = 1e-14 * (fabs(left) + fabs(right))
    return (
        (right - left) * direction >= -slack
        and min(left, right) >= limits.lowest - slack
        and max(left, right) <= limits.highest + slack
    )
