# The arithmetic of each scoring method. A kernel is an empty type: passing one to a function picks
# a copy of that function in which the tests on `Kernel` have been settled by the compiler.

from libc.float cimport DBL_MIN
from libc.math cimport fabs

from graftwood.growth.data.samples cimport Sample
from graftwood.growth.scoring.node cimport Node, x_log_x
from graftwood.growth.scoring.row_table cimport MAX_NARROW_WIDTH, add_entries
from graftwood.simd cimport add_fours, inlined_void


cdef struct TwoClasses:
    char unused

cdef struct Gini:
    char unused

cdef struct Entropy:
    char unused

cdef struct Squares:
    char unused

cdef struct Blocks:
    # Any other criterion. Its candidates wait to be scored together.
    char unused


ctypedef fused Kernel:
    TwoClasses
    Gini
    Entropy
    Squares
    Blocks


cdef struct Running:
    # What a scan keeps in registers, to test each threshold in constant time.
    double weight
    double residual     # TwoClasses, Squares
    double squares      # Gini: the left class weights' dot products with themselves
    double cross        # and with the node's class shares
    double logs         # Entropy: the sum of each class's `log_terms`, which it keeps in `right`


cdef inline Py_ssize_t stats_width(const Kernel* kernel, const Node* node) noexcept nogil:
    if Kernel is TwoClasses:
        return 2
    elif Kernel is Squares:
        return 3
    else:
        return node.width


cdef inline inlined_void add_row(
    const Kernel* kernel, const Node* node, Py_ssize_t position, double* stats
) noexcept nogil:
    cdef const double* row
    cdef const Sample* sample = node.samples + position
    if Kernel is Squares:
        # All reads come before the writes, so that sums can share a vector instruction.
        row = node.stats + 3 * position
        stats[0], stats[1], stats[2] = stats[0] + row[0], stats[1] + row[1], stats[2] + row[2]
    elif Kernel is Blocks:
        if node.width > MAX_NARROW_WIDTH and node.stats == NULL:
            add_entries(node.entries, node.spans[sample.row], sample.weight, stats)
        else:
            add_fours(node.stats + position * node.width, stats, stats, stats, node.width)
    else:
        stats[sample.label] += sample.weight


cdef inline inlined_void take_from_total(
    const Kernel* kernel, const Node* node, double* stats
) noexcept nogil:
    """Turn one side's statistics into the other's."""
    cdef Py_ssize_t k
    for k in range(stats_width(kernel, node)):
        stats[k] = node.total[k] - stats[k]
        if Kernel is not Squares and Kernel is not Blocks:
            stats[k] = max(stats[k], 0)


cdef inline double stats_weight(
    const Kernel* kernel, const Node* node, const double* stats
) noexcept nogil:
    cdef double weight = stats[0]
    cdef Py_ssize_t k
    if Kernel is not Squares and Kernel is not Blocks:
        for k in range(1, stats_width(kernel, node)):
            weight += stats[k]
    return weight


# For squared error, and for Gini with two classes taken as 0 and 1, a split's gain depends on two
# numbers: the left side's weight, and the sum of its residuals from the node's mean.

cdef inline double residual(
    const Kernel* kernel, const Node* node, double first, double second
) noexcept nogil:
    """From the first two statistics."""
    if Kernel is TwoClasses:
        return first * node.residuals[0] + second * node.residuals[1]
    else:
        return second


cdef inline double residual_gain(const Node* node, double weight, double apart) noexcept nogil:
    cdef double balance = weight * (node.weight - weight)
    return apart * apart * node.gain_scale / balance if balance > 0 else 0


cdef inline bint reaches(
    const Node* node, double weight, double squared_residual, double min_score
) noexcept nogil:
    """Whether the gain reaches `min_score`, with no division."""
    return squared_residual * node.gain_scale >= min_score * weight * (node.weight - weight)


cdef inline bint may_reach(
    const Kernel* kernel, const Node* node, const double* left, double min_score
) noexcept nogil:
    cdef double apart
    if Kernel is TwoClasses or Kernel is Squares:
        apart = residual(kernel, node, left[0], left[1])
        return reaches(node, stats_weight(kernel, node, left), apart * apart, min_score)
    elif Kernel is Gini:
        return gini_may_reach(node, start_running(kernel, node, left), min_score)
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
        return residual_gain(
            node, stats_weight(kernel, node, left), residual(kernel, node, left[0], left[1])
        )
    else:
        return class_gain(kernel, node, left, left)


cdef inline double corner_gain(const Node* node, double first, double second) noexcept nogil:
    cdef double apart = residual(<const TwoClasses*>NULL, node, first, second)
    cdef double tiny = node.tolerance * node.tolerance
    return apart * apart / (fabs((first + second) * (node.weight - first - second)) + tiny)


cdef inline double gain_bound(
    const Kernel* kernel, const Node* node, const double* before, const double* after
) noexcept nogil:
    """The most that a split can gain if its left side lies between two nested sets of rows."""
    cdef double corners[4]
    if Kernel is TwoClasses:
        # The gain is convex, so it peaks where each class of the bin goes one way as a whole.
        # Of those four corners, the two at the bin's edges are never the highest.
        return node.gain_scale * max(
            corner_gain(node, before[0], after[1]), corner_gain(node, after[0], before[1])
        )
    elif Kernel is Squares:
        # A side's cost never falls when it gains rows, so at best the bin's rows cost nothing.
        return (
            after[2] - before[2]
            + before[1] * before[1] / (before[0] + DBL_MIN)
            + after[1] * after[1] / (fabs(node.weight - after[0]) + 1e-17 * node.weight)
        )
    elif Kernel is Entropy and node.width == 2:
        corners[0], corners[1], corners[2], corners[3] = before[0], after[1], after[0], before[1]
        return max(gain(kernel, node, corners), gain(kernel, node, corners + 2))
    else:
        return class_gain(kernel, node, before, after)


cdef inline Running start_running(
    const Kernel* kernel, const Node* node, const double* left
) noexcept nogil:
    cdef Running running = Running(0, 0, 0, 0, 0)
    cdef Py_ssize_t k
    if Kernel is TwoClasses or Kernel is Squares:
        running.weight = stats_weight(kernel, node, left)
        running.residual = residual(kernel, node, left[0], left[1])
    elif Kernel is Gini:
        for k in range(node.width):
            running.weight += left[k]
            running.squares += left[k] * left[k]
            running.cross += left[k] * node.shares[k]
    return running


cdef inline bint gini_may_reach(const Node* node, Running running, double min_score) noexcept nogil:
    # The squared length of the one-hot residuals' sum, raised by more than its rounding error.
    cdef double squared_residual = running.squares * (1 + 1e-9) + running.weight * (
        running.weight * (1 - node.impurity) - 2 * running.cross
    )
    return reaches(node, running.weight, squared_residual, min_score)


cdef inline double log_terms(double whole, double left) noexcept nogil:
    return x_log_x(left) + x_log_x(fabs(whole - left))


cdef inline bint advance(
    const Kernel* kernel, const Node* node, Py_ssize_t position, Running* running, double* left,
    double* right, double min_score,
) noexcept nogil:
    """Move one row to the left side. Return False if the gain is now surely below `min_score`."""
    cdef const Sample* sample = &node.samples[position]
    if Kernel is Squares:
        running.weight += node.stats[3 * position]
        running.residual += node.stats[3 * position + 1]
        return reaches(node, running.weight, running.residual * running.residual, min_score)
    elif Kernel is TwoClasses:
        running.weight += sample.weight
        running.residual += sample.weight * node.residuals[sample.label]
        return reaches(node, running.weight, running.residual * running.residual, min_score)
    elif Kernel is Gini:
        running.weight += sample.weight
        running.squares += sample.weight * (2 * left[sample.label] + sample.weight)
        running.cross += sample.weight * node.shares[sample.label]
        add_row(kernel, node, position, left)
        return gini_may_reach(node, running[0], min_score)
    elif Kernel is Entropy:
        add_row(kernel, node, position, left)
        running.weight += sample.weight
        running.logs -= right[sample.label]
        right[sample.label] = log_terms(node.total[sample.label], left[sample.label])
        running.logs += right[sample.label]
        # Rounding errors build up in a running sum, so the test is generous.
        return node.cost + running.logs - log_terms(node.weight, running.weight) >= (
            min_score - 1e-7 * node.weight
        )
    else:
        return True
