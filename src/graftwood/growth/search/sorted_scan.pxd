# The search loop: move sorted rows to the left side one by one, and evaluate each threshold.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from graftwood.growth.data.sorting cimport Key, code_of, position_of
from graftwood.growth.scoring.best_split cimport (
    BestSplit, Sides, evaluate, offer_sides, start_sides, update_if_allowed,
)
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Kernel, Running, Squares, TwoClasses, advance, log_terms, residual_gain,
    start_running,
)
from graftwood.growth.scoring.node cimport Node
from graftwood.simd cimport prefetch


cdef inline int scan_sorted(
    const Kernel* kernel, BestSplit best, const Key* keys, Py_ssize_t n_keys,
    const double* before, Py_ssize_t n_before,
) except -1 nogil:
    """`before` stats the `n_before` rows below the keys, or is NULL if there are none."""
    cdef Node node = best.node[0]
    cdef double* left = best.left
    cdef double* right = best.right
    cdef Running running = Running(0, 0, 0, 0, 0)
    cdef Sides sides
    cdef Py_ssize_t i, n_left
    cdef uint32_t code
    cdef bint is_threshold
    # Ties are hard to predict. An endless bar rules them out with no branch of their own.
    cdef double barriers[2]
    barriers[0], barriers[1] = INFINITY, 0
    if before != NULL:
        running = start_running(kernel, &node, before)
    if Kernel is not TwoClasses and Kernel is not Squares:
        for i in range(node.width):
            left[i] = 0 if before == NULL else before[i]
    if Kernel is Entropy:
        for i in range(node.width):
            right[i] = log_terms(node.total[i], left[i])
            running.weight, running.logs = running.weight + left[i], running.logs + right[i]
    if Kernel is Blocks:
        sides = start_sides(best, left)
        for i in range(node.width, (node.width | 3) + 1):
            left[i] = 0
    for i in range(n_keys - 1):
        code, n_left = code_of(keys[i]), n_before + i + 1
        is_threshold = code != code_of(keys[i + 1])
        if Kernel is Blocks:  # calls keep the processor from looking ahead by itself
            if i + 8 < n_keys:
                prefetch(node.stats + position_of(keys[i + 8]) * node.width)
        if advance(
            kernel, &node, position_of(keys[i]), &running, left, right,
            best.min_score + barriers[is_threshold],
        ) and is_threshold:
            if Kernel is TwoClasses or Kernel is Squares:
                update_if_allowed(
                    best, residual_gain(&node, running.weight, running.residual), running.weight,
                    n_left, code,
                )
            elif Kernel is Blocks:
                offer_sides(best, &sides, left, right, n_left, code)
            else:
                evaluate(kernel, best, &node, left, n_left, code)
    return best.settle() if Kernel is Blocks else 0


cdef inline int scan_node(const Kernel* kernel, BestSplit best, const Key* keys) except -1 nogil:
    if Kernel is Blocks:
        if best.loader.needs_rows:
            best.announce_scan(keys)
    return scan_sorted(kernel, best, keys, best.node.n_rows, NULL, 0)
