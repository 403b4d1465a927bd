# The search loop: move sorted rows to the left side one by one, and evaluate each threshold.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from graftwood.growth.data.sorting cimport Key, code_of, position_of
from graftwood.growth.scoring.kernels cimport (
    Blocks, Entropy, Gini, Kernel, Running, Squares, TwoClasses, advance, log_terms, residual_gain,
    start_running,
)
from graftwood.growth.scoring.node cimport Node
from graftwood.growth.search.workspace cimport Workspace, evaluate, update_if_allowed


cdef inline int scan_sorted(
    const Kernel* kernel, Workspace work, const Key* keys, Py_ssize_t n_keys, const double* before,
    Py_ssize_t n_before,
) except -1 nogil:
    """`before` sums the `n_before` rows below the keys, or is NULL if there are none."""
    if Kernel is Blocks:
        return work.blocks.add_sorted(keys, n_keys, before)
    else:
        return scan_with_kernel(kernel, work, keys, n_keys, before, n_before)


cdef inline int scan_with_kernel(
    const Kernel* kernel, Workspace work, const Key* keys, Py_ssize_t n_keys, const double* before,
    Py_ssize_t n_before,
) except -1 nogil:
    cdef Node node = work.node[0]
    cdef double* left = work.left
    cdef double* right = work.right
    cdef Running running = Running(0, 0, 0, 0, 0)
    cdef Py_ssize_t i, n_left
    cdef uint32_t code
    cdef bint is_threshold
    # Ties are hard to predict. An endless minimum rules them out with no branch of their own.
    cdef double barriers[2]
    barriers[0], barriers[1] = INFINITY, 0
    if before != NULL:
        running = start_running(kernel, &node, before)
    if Kernel is Gini or Kernel is Entropy:
        for i in range(node.width):
            left[i] = 0 if before == NULL else before[i]
    if Kernel is Entropy:
        for i in range(node.width):
            right[i] = log_terms(node.total[i], left[i])
            running.weight, running.logs = running.weight + left[i], running.logs + right[i]
    for i in range(n_keys - 1):
        code, n_left = code_of(keys[i]), n_before + i + 1
        is_threshold = code != code_of(keys[i + 1])
        if advance(
            kernel, &node, position_of(keys[i]), &running, left, right,
            work.best.min_score + barriers[is_threshold],
        ) and is_threshold:
            if Kernel is TwoClasses or Kernel is Squares:
                update_if_allowed(
                    work, residual_gain(&node, running.weight, running.residual), running.weight,
                    n_left, code,
                )
            else:
                evaluate(kernel, work, &node, left, n_left, code)
    return 0


cdef inline int scan_node(const Kernel* kernel, Workspace work, const Key* keys) except -1 nogil:
    """Scan all of the node's rows."""
    if Kernel is Blocks and work.loader.traits.reads_rows:
        work.blocks.order_rows(keys)
        scan_sorted(kernel, work, keys, work.node.n_rows, NULL, 0)
        return work.blocks.finish()
    return scan_sorted(kernel, work, keys, work.node.n_rows, NULL, 0)
