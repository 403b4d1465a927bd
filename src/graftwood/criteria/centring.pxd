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
    """The same for each column of y, with one visit to each row."""
    cdef Py_ssize_t i, k, row, first = node.rows[0]
    if y.shape[1] == 1:
        out[0] = node_mean(node, &y[0, 0], y.strides[0], weights)
        return
    for k in range(y.shape[1]):
        out[k] = 0
    for i in range(node.n_rows):
        row = node.rows[i]
        for k in range(y.shape[1]):
            out[k] += weights[row] * (y[row, k] - y[first, k])
    for k in range(y.shape[1]):
        out[k] = y[first, k] + out[k] / node.weight
