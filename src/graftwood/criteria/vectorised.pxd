from graftwood.criteria.base cimport Criteria


cdef class NumpyCriteria(Criteria):
    cdef dict __dict__
    cdef const double[:, ::1] _statistics
    cdef object _impurity

    # Tally i is [weight, sums...] at tallies[i * stride]. Sets out[i] to its weight × impurity.
    cdef int costs(
        self, const double* tallies, Py_ssize_t n, Py_ssize_t stride, double* out
    ) except -1 nogil
