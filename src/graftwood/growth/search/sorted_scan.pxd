# The search loop: move sorted rows to the left side one by one, and offer each threshold.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from graftwood.growth.data.sorting cimport Key, code_of, position_of
from graftwood.growth.scoring.best_split cimport (
    Contest, Sides, judge, offer, offer_sides, start_sides,
)
from graftwood.growth.scoring.kernels cimport (
    Entropy, Kernel, Running, Squares, TwoClasses, Virtual, advance, log_terms, residual_gain,
    start_running,
)
from graftwood.growth.scoring.node cimport Node
from graftwood.simd cimport prefetch


cdef inline int sweep(
    const Kernel* kernel, Contest contest, const Key* keys, Py_ssize_t n_keys,
    const double* before, Py_ssize_t n_before,
) except -1 nogil:
    """`before` tallies the `n_before` rows below the keys, or is NULL if there are none."""
    cdef Node node = contest.node[0]
    cdef double* left = contest.left
    cdef double* right = contest.right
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
    if Kernel is Virtual:
        sides = start_sides(contest, left)
        for i in range(node.width, (node.width | 3) + 1):
            left[i] = 0
    for i in range(n_keys - 1):
        code, n_left = code_of(keys[i]), n_before + i + 1
        is_threshold = code != code_of(keys[i + 1])
        if Kernel is Virtual:  # calls keep the processor from looking ahead by itself
            if i + 8 < n_keys:
                prefetch(node.tallies + position_of(keys[i + 8]) * node.width)
        if advance(
            kernel, &node, position_of(keys[i]), &running, left, right,
            contest.bar + barriers[is_threshold],
        ) and is_threshold:
            if Kernel is TwoClasses or Kernel is Squares:
                judge(
                    contest, residual_gain(&node, running.weight, running.residual), running.weight,
                    n_left, code,
                )
            elif Kernel is Virtual:
                offer_sides(contest, &sides, left, right, n_left, code)
            else:
                offer(kernel, contest, &node, left, n_left, code)
    return contest.settle() if Kernel is Virtual else 0


cdef inline int sweep_node(const Kernel* kernel, Contest contest, const Key* keys) except -1 nogil:
    if Kernel is Virtual:
        if contest.loader.needs_rows:
            contest.announce_scan(keys)
    return sweep(kernel, contest, keys, contest.node.n_rows, NULL, 0)
