from libc.stdint cimport int32_t, uint8_t

ctypedef fused Amount:
    int32_t
    double


cdef inline void sum_subtrees(
    const uint8_t* is_split, const Amount* at_leaves, Py_ssize_t n_leaves, double* total,
    double* open_totals,
) noexcept nogil:
    """For each node, total an amount over the leaves below it. The last is room for `n_leaves`."""
    cdef Py_ssize_t node, n_open = 0, leaf = n_leaves
    for node in reversed(range(2 * n_leaves - 1)):
        if is_split[node]:
            n_open -= 1
            open_totals[n_open - 1] += open_totals[n_open]
        else:
            leaf -= 1
            open_totals[n_open] = at_leaves[leaf]
            n_open += 1
        total[node] = open_totals[n_open - 1]
