"""Fit and evaluate lines and parabolas. `Polynomial` describes how they are stored."""

from libc.float cimport DBL_MIN
from libc.math cimport fabs
from libc.stdint cimport int32_t

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np

# A term that adds less than this share of its squares to the lower terms is rounding error.
cdef double NOISE = 1e-13


cdef Basis orthogonalise(
    const double* x, const double* weights, const int32_t* rows, Py_ssize_t n, Point* points
) noexcept nogil:
    cdef Basis basis = Basis(0, DBL_MIN, 0, 0, 0, 0)
    cdef double weight = 0, offset = 0, squares = 0, fourths = 0, first = x[rows[0]]
    cdef Point* point
    cdef Py_ssize_t i
    for i in range(n):
        weight += weights[rows[i]]
    for i in range(n):
        points[i].share = weights[rows[i]] / weight
        offset += points[i].share * (x[rows[i]] / 2 - first / 2)
    basis.centre = first + offset + offset
    for i in range(n):
        basis.scale = max(basis.scale, fabs(x[rows[i]] - basis.centre))
    for i in range(n):
        points[i].u = (x[rows[i]] - basis.centre) / basis.scale
        basis.shift1 += points[i].share * points[i].u
    for i in range(n):
        point = &points[i]
        point.p1 = point.u - basis.shift1
        basis.norm1 += point.share * point.p1 * point.p1
        basis.shift2 += point.share * point.p1 * point.p1 * point.u
        squares += point.share * point.u * point.u
    if basis.norm1 <= NOISE * squares:
        return Basis(basis.centre, 1, 0, 0, 0, 0)
    basis.shift2 /= basis.norm1
    for i in range(n):
        point = &points[i]
        point.p2 = (point.u - basis.shift2) * point.p1 - basis.norm1
        basis.norm2 += point.share * point.p2 * point.p2
        fourths += point.share * (point.u * point.u) * (point.u * point.u)
    if basis.norm2 <= NOISE * fourths:
        basis.norm2 = 0
    return basis


cdef void project(
    const double* y, Py_ssize_t stride, const int32_t* rows, Py_ssize_t n, const Point* points,
    const Basis* basis, int degree, double* out,
) noexcept nogil:
    """Write the least-squares coefficients of 1, u and u²."""
    cdef double first = y[rows[0] * stride], mean = 0, along1 = 0, along2 = 0
    cdef Py_ssize_t i
    for i in range(n):
        mean += points[i].share * (y[rows[i] * stride] - first)
    if basis.norm1:
        for i in range(n):
            along1 += points[i].share * points[i].p1 * (y[rows[i] * stride] - first - mean)
        along1 /= basis.norm1
    if degree == 2 and basis.norm2:
        for i in range(n):
            along2 += points[i].share * points[i].p2 * (
                y[rows[i] * stride] - first - mean - along1 * points[i].p1
            )
        along2 /= basis.norm2
    out[0] = first + (
        mean - along1 * basis.shift1 + along2 * (basis.shift1 * basis.shift2 - basis.norm1)
    )
    out[1] = along1 - along2 * (basis.shift1 + basis.shift2)
    if degree == 2:
        out[2] = along2


def fit(
    const double[::1] x, const double[:, ::1] y, const double[::1] weights,
    const int32_t[::1] rows, const int32_t[::1] starts, const int32_t[::1] stops, int degree,
):
    """The polynomials of the groups `rows[starts[i]:stops[i]]`."""
    result = np.empty((starts.shape[0], y.shape[1], degree + 3))
    cdef double* out = <double*>data_of(result)
    cdef Buffer buffer = Buffer()
    cdef Point* points = <Point*>reserve(buffer, rows.shape[0] * sizeof(Point))
    cdef Py_ssize_t group, k, n
    cdef Basis basis
    cdef Watch watch = Watch(0, 0)
    with nogil:
        for group in range(starts.shape[0]):
            n = stops[group] - starts[group]
            basis = orthogonalise(&x[0], &weights[0], &rows[starts[group]], n, points)
            for k in range(y.shape[1]):
                project(&y[0, k], y.shape[1], &rows[starts[group]], n, points, &basis, degree, out)
                out[degree + 1], out[degree + 2] = basis.centre, basis.scale
                out += degree + 3
                poll(&watch, n)
    return result


def mean_derivatives(list tables, const int32_t[:, ::1] leaves, const double[::1] x, int degree):
    """Orders 0 to 2, of shape (n_rows, n_outputs, 3), over the trees whose leaf is not −1.

    `tables` are the trees' leaf values, and `leaves` has a row for each tree. Leaves that store
    a weight count by it.
    """
    cdef Py_ssize_t tree, row, k, n_outputs = tables[0].shape[1], width = tables[0].shape[2]
    result, totals = np.zeros((x.shape[0], n_outputs, 3)), np.zeros((x.shape[0], n_outputs))
    cdef double[:, :, ::1] sums = result
    cdef double[:, ::1] total = totals
    cdef const double* table
    cdef const double* a
    cdef double u, scale, curve, weight
    for tree in range(leaves.shape[0]):
        table = <const double*>data_of(tables[tree])
        with nogil:
            for row in range(x.shape[0]):
                if leaves[tree, row] < 0:
                    continue
                for k in range(n_outputs):
                    a = table + (leaves[tree, row] * n_outputs + k) * width
                    scale, curve = a[degree + 2], a[2] if degree == 2 else 0
                    u = (x[row] - a[degree + 1]) / scale
                    weight = a[degree + 3] if width > degree + 3 else 1
                    total[row, k] += weight
                    sums[row, k, 0] += weight * (a[0] + (a[1] + curve * u) * u)
                    sums[row, k, 1] += weight * (a[1] + 2 * curve * u) / scale
                    sums[row, k, 2] += weight * 2 * curve / scale / scale
    return result / np.where(totals, totals, np.nan)[:, :, None]
