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
