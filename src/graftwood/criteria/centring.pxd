from graftwood.criteria.base cimport Summary


cdef inline double node_mean(
    const Summary* node, const double* values, Py_ssize_t stride, const double[:] weights
) noexcept nogil:
    """The weighted mean of values `stride` bytes apart; exact if they are all equal."""
    cdef const char* start = <const char*> values
    cdef double first = (<const double*> (start + node.rows[0] * stride))[0]
    cdef double total = 0
    cdef Py_ssize_t i, row
    for i in range(node.n_rows):
        row = node.rows[i]
        total += weights[row] * ((<const double*> (start + row * stride))[0] - first)
    return first + total / node.weight


cdef inline void node_means(
    const Summary* node, const double[:, :] y, const double[:] weights, double* out
) noexcept nogil:
    """The same for each column of y, with one visit to each row. Rows are contiguous."""
    cdef Py_ssize_t i, k, n_outputs = y.shape[1]
    cdef const double* first = &y[node.rows[0], 0]
    cdef const double* row
    cdef double weight
    if n_outputs == 1:
        out[0] = node_mean(node, &y[0, 0], y.strides[0], weights)
        return
    for k in range(n_outputs):
        out[k] = 0
    for i in range(1, node.n_rows):
        row, weight = &y[node.rows[i], 0], weights[node.rows[i]]
        for k in range(n_outputs):
            out[k] += weight * (row[k] - first[k])
    for k in range(n_outputs):
        out[k] = first[k] + out[k] / node.weight
