from libc.stdint cimport int32_t


cdef struct Point:
    double share        # of the group's weight
    double u, p1, p2    # the scaled x, and its polynomials that are orthogonal on the group


cdef struct Basis:
    # u = (x − centre) / scale, p1 = u − shift1 and p2 = (u − shift2) p1 − norm1. The norms are
    # the mean squares of p1 and p2, or 0 where the rows cannot support the term.
    double centre, scale, shift1, shift2, norm1, norm2


cdef Basis orthogonalise(
    const double* x, const double* weights, const int32_t* rows, Py_ssize_t n, Point* points
) noexcept nogil

cdef void project(
    const double* y, Py_ssize_t stride, const int32_t* rows, Py_ssize_t n, const Point* points,
    const Basis* basis, int degree, double* out,
) noexcept nogil
