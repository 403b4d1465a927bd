from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy


cdef inline Py_ssize_t list_nonzero(
    const double* weights, Py_ssize_t n_rows, int32_t* out
) noexcept nogil:
    """Return how many rows were listed. `out` needs room for one more."""
    cdef Py_ssize_t row, n_listed = 0
    cdef uint64_t bits  # which are quicker to test than a double
    for row in range(n_rows):
        memcpy(&bits, weights + row, sizeof(bits))
        out[n_listed] = row
        n_listed += bits << 1 != 0
    return n_listed
