# The search loop: move sorted rows to the left side one by one, and offer each threshold.

from libc.math cimport INFINITY

from graftwood.growth.contest cimport Contest, judge, offer, offer_sides
from graftwood.growth.kernels cimport (
    Kernel, Running, Squares, TwoClasses, Virtual, advance, residual_gain, start_running,
)
from graftwood.growth.node cimport Node
from graftwood.growth.simd cimport prefetch
from graftwood.growth.sorting cimport Key, code_of, position_of


cdef inline int sweep(
    const Kernel* kernel, Contest contest, const Key* keys, Py_ssize_t n_keys,
    const double* before, Py_ssize_t n_before,
) except -1 nogil:
    """`before` tallies the `n_before` rows below the keys, or is NULL if there are none."""
    cdef const Node* node = contest.node
    cdef double* left = contest.left
    cdef double* right = contest.right
    cdef Py_ssize_t i, position
    cdef Running running = Running(0, 0, 0, 0)
    cdef bint is_threshold
    cdef double bar
    cdef double barriers[2]
    barriers[0], barriers[1] = INFINITY, 0
    if before != NULL:
        running = start_running(kernel, node, before)
    if Kernel is not TwoClasses and Kernel is not Squares:
        for i in range(node.width):
            left[i] = 0 if before == NULL else before[i]
        left[node.width] = 0
    for i in range(n_keys - 1):
        position = position_of(keys[i])
        if Kernel is Virtual:  # calls keep the processor from looking ahead by itself
            prefetch(node.tallies + position_of(keys[min(i + 8, n_keys - 1)]) * node.width)
        is_threshold = code_of(keys[i]) != code_of(keys[i + 1])
        # Ties are hard to predict. An endless bar rules them out with no branch of their own.
        bar = contest.bar + barriers[is_threshold]
        if advance(kernel, node, position, &running, left, right, bar) and is_threshold:
            if Kernel is TwoClasses or Kernel is Squares:
                judge(
                    contest, residual_gain(node, running.weight, running.residual), running.weight,
                    n_before + i + 1, code_of(keys[i]),
                )
            elif Kernel is Virtual:
                offer_sides(contest, node, left, n_before + i + 1, code_of(keys[i]))
            else:
                offer(kernel, contest, node, left, n_before + i + 1, code_of(keys[i]))
    return contest.settle() if Kernel is Virtual else 0


cdef inline int sweep_node(const Kernel* kernel, Contest contest, const Key* keys) except -1 nogil:
    if Kernel is Virtual:
        if contest.loader.needs_rows:
            contest.announce_scan(keys)
    return sweep(kernel, contest, keys, contest.node.n_rows, NULL, 0)
