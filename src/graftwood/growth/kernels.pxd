# The arithmetic of each scoring method. A kernel is an empty type: passing one to a function picks
# a copy of that function in which the tests on `Kernel` have been settled by the compiler.

from libc.math cimport fabs

from graftwood.growth.node cimport Labelled, Node, x_log_x


cdef struct TwoClasses:
    char unused

cdef struct Gini:
    char unused

cdef struct Entropy:
    char unused

cdef struct Squares:
    char unused

cdef struct Virtual:
    char unused


ctypedef fused Kernel:
    TwoClasses
    Gini
    Entropy
    Squares
    Virtual


cdef inline Py_ssize_t tally_width(const Kernel* kernel, const Node* node) noexcept nogil:
    if Kernel is TwoClasses:
        return 2
    elif Kernel is Squares:
        return 3
    else:
        return node.width


cdef inline void add_row(
    const Kernel* kernel, const Node* node, Py_ssize_t position, double* tally
) noexcept nogil:
    cdef const Labelled* labelled
    cdef const double* row
    cdef Py_ssize_t k
    if Kernel is Gini or Kernel is Entropy:
        labelled = <const Labelled*>node.tallies + position
        tally[labelled.label] += labelled.weight
    else:
        row = node.tallies + position * tally_width(kernel, node)
        if Kernel is Virtual:
            for k in range(node.width):
                tally[k] += row[k]
        elif Kernel is Squares:
            # All reads come before the writes, so that sums can share a vector instruction.
            tally[0], tally[1], tally[2] = tally[0] + row[0], tally[1] + row[1], tally[2] + row[2]
        else:
            tally[0], tally[1] = tally[0] + row[0], tally[1] + row[1]


cdef inline double tally_weight(
    const Kernel* kernel, const Node* node, const double* tally
) noexcept nogil:
    cdef double weight = tally[0]
    cdef Py_ssize_t k
    if Kernel is Gini or Kernel is Entropy:
        for k in range(1, node.width):
            weight += tally[k]
    return weight


cdef inline double deviation(
    const Kernel* kernel, const Node* node, double weight, double total
) noexcept nogil:
    """The sum of some rows' residuals from the node's mean. Two classes count as 0 and 1."""
    return total - weight * node.mean if Kernel is TwoClasses else total


cdef inline double squared_gain(
    const Kernel* kernel, const Node* node, double weight, double total
) noexcept nogil:
    cdef double apart = deviation(kernel, node, weight, total)
    cdef double balance = weight * (node.weight - weight)
    return apart * apart * node.gain_scale / balance if balance > 0 else 0


cdef inline bint may_reach(
    const Kernel* kernel, const Node* node, const double* left, double bar
) noexcept nogil:
    """A test with no division that rules out most candidates."""
    cdef double apart
    if Kernel is TwoClasses or Kernel is Squares:
        apart = deviation(kernel, node, left[0], left[1])
        return apart * apart * node.gain_scale >= bar * left[0] * (node.weight - left[0])
    else:
        return True


cdef inline double class_gain(
    const Kernel* kernel, const Node* node, const double* before, const double* after
) noexcept nogil:
    """The gain of a split with `before` on the left, and all but `after` on the right."""
    cdef double left_weight = 0, right_weight = 0, left_terms = 0, right_terms = 0, right
    cdef Py_ssize_t k
    for k in range(node.width):
        right = fabs(node.total[k] - after[k])
        left_weight += before[k]
        right_weight += right
        left_terms += before[k] * before[k] if Kernel is Gini else x_log_x(before[k])
        right_terms += right * right if Kernel is Gini else x_log_x(right)
    if Kernel is Gini:
        left_terms = left_terms / left_weight if left_weight > 0 else 0
        right_terms = right_terms / right_weight if right_weight > 0 else 0
        return node.cost + (left_terms - left_weight) + (right_terms - right_weight)
    else:
        left_terms -= x_log_x(left_weight)
        right_terms -= x_log_x(right_weight)
        return node.cost + left_terms + right_terms


cdef inline double gain(const Kernel* kernel, const Node* node, const double* left) noexcept nogil:
    """The node's cost, less the costs of its two sides."""
    if Kernel is TwoClasses or Kernel is Squares:
        return squared_gain(kernel, node, left[0], left[1])
    else:
        return class_gain(kernel, node, left, left)


cdef inline double gain_bound(
    const Kernel* kernel, const Node* node, const double* before, const double* after
) noexcept nogil:
    """The most that a split can gain if its left side lies between two nested tallies."""
    cdef double second, right
    if Kernel is TwoClasses:
        # The gain is convex, so it peaks where each class of the bucket goes one way as a whole.
        second = after[1] - before[1]
        return max(
            squared_gain(kernel, node, before[0] + second, after[1]),
            squared_gain(kernel, node, after[0] - second, before[1]),
            squared_gain(kernel, node, before[0], before[1]),
            squared_gain(kernel, node, after[0], after[1]),
        )
    elif Kernel is Squares:
        # A side's cost never falls when it gains rows, so at best the bucket's rows cost nothing.
        right = node.weight - after[0]
        return (
            after[2] - before[2]
            + (before[1] * before[1] / before[0] if before[0] > 0 else 0)
            + (after[1] * after[1] / right if right > 0 else 0)
        )
    else:
        return class_gain(kernel, node, before, after)
