from libc.stdint cimport int32_t

cdef enum:
    MAX_TERMS = 4


cdef struct Basis:
    # Polynomials in u = (x − centre) / scale that are orthogonal on a group of rows:
    # p₀ = 1, and pₖ₊₁ = (u − shifts[k]) pₖ − norms[k] / norms[k − 1] pₖ₋₁.
    double centre, scale
    int n_terms                 # as many as were asked for and the rows can support
    double shifts[MAX_TERMS]
    double norms[MAX_TERMS]     # the mean squares of the pₖ


cdef struct Point:
    double share    # of the group's weight
    double u
    double p[MAX_TERMS]
    double residual


cdef void orthogonalise(
    const double* x, const double* weights, const int32_t* rows, Py_ssize_t n, int degree,
    Basis* basis, Point* points,
) noexcept nogil

cdef void project(
    const double* y, Py_ssize_t stride, const int32_t* rows, Py_ssize_t n, const Basis* basis,
    Point* points, double* along,
) noexcept nogil

cdef void expand(const Basis* basis, double u, double (*series)[3]) noexcept nogil

cdef void combine(
    const Basis* basis, const double* along, const double (*series)[3], double* terms
) noexcept nogil
