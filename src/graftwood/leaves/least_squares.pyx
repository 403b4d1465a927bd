"""Fit and evaluate lines and parabolas. `Polynomial` describes how they are stored."""

from libc.math cimport fabs
from libc.stdint cimport int32_t

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np

# A term of which the lower terms leave less than this share is rounding error.
cdef double NOISE = 1e-13


cdef void orthogonalise(
    const double* x, const double* weights, const int32_t* rows, Py_ssize_t n, int degree,
    Basis* basis, Point* points,
) noexcept nogil:
    cdef double weight = 0, offset = 0, reach = 0, first = x[rows[0]]
    cdef double shift, ratio, norm, moment, raw, term
    cdef Point* point
    cdef Py_ssize_t i, k
    for i in range(n):
        weight += weights[rows[i]]
    for i in range(n):
        points[i].share, points[i].u = weights[rows[i]] / weight, x[rows[i]]
        offset += points[i].share * (points[i].u / 2 - first / 2)
    basis.centre = first + offset + offset
    for point in points[:n]:
        reach = max(reach, fabs(point.u - basis.centre))
    basis.scale, basis.n_terms, basis.norms[0], shift = reach or 1, 1, 1, 0
    for point in points[:n]:
        point.u, point.p[0] = (point.u - basis.centre) / basis.scale, 1
        shift += point.share * point.u
    for k in range(degree):
        ratio = basis.norms[k] / basis.norms[k - 1] if k else 0
        norm = moment = raw = 0
        for point in points[:n]:
            term = (point.u - shift) * point.p[k]
            raw += point.share * term * term
            point.p[k + 1] = term = term - ratio * point.p[max(0, k - 1)]
            norm += point.share * term * term
            moment += point.share * term * term * point.u
        if norm <= NOISE * raw:
            return
        basis.shifts[k], basis.norms[k + 1], basis.n_terms = shift, norm, k + 2
        shift = moment / norm


cdef void project(
    const double* y, Py_ssize_t stride, const int32_t* rows, Py_ssize_t n, const Basis* basis,
    Point* points, double* along,
) noexcept nogil:
    """Write the least-squares coefficient of each pₖ, and each point's residual."""
    cdef double first = y[rows[0] * stride], total
    cdef Point* point
    cdef Py_ssize_t i, k
    for i in range(n):  # differences return a constant response exactly
        points[i].residual = y[rows[i] * stride] - first
    for k in range(basis.n_terms):
        total = 0
        for point in points[:n]:
            total += point.share * point.p[k] * point.residual
        along[k] = total = total / basis.norms[k]
        for point in points[:n]:
            point.residual -= total * point.p[k]
    along[0] += first


cdef void expand(const Basis* basis, double u, double (*series)[3]) noexcept nogil:
    """Write the first three Taylor coefficients of each pₖ around u."""
    cdef double ratio
    cdef Py_ssize_t j, k
    series[0][0], series[0][1], series[0][2] = 1, 0, 0
    for k in range(basis.n_terms - 1):
        ratio = basis.norms[k] / basis.norms[k - 1] if k else 0
        for j in range(3):
            series[k + 1][j] = (
                (u - basis.shifts[k]) * series[k][j] + (series[k][j - 1] if j else 0)
                - ratio * series[max(0, k - 1)][j]
            )


cdef void combine(
    const Basis* basis, const double* along, const double (*series)[3], double* terms
) noexcept nogil:
    """Write the Taylor coefficients of Σ along[k] pₖ."""
    cdef Py_ssize_t j, k
    for j in range(3):
        terms[j] = 0
        for k in reversed(range(basis.n_terms)):
            terms[j] += along[k] * series[k][j]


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
    cdef const int32_t* members
    cdef Basis basis
    cdef double along[MAX_TERMS]
    cdef double series[MAX_TERMS][3]
    cdef Watch watch = Watch(0, 0)
    with nogil:
        for group in range(starts.shape[0]):
            n = stops[group] - starts[group]
            members = &rows[starts[group]]
            orthogonalise(&x[0], &weights[0], members, n, degree, &basis, points)
            expand(&basis, 0, series)
            for k in range(y.shape[1]):
                project(&y[0, k], y.shape[1], members, n, &basis, points, along)
                combine(&basis, along, series, out)
                out[degree + 1], out[degree + 2] = basis.centre, basis.scale
                out += degree + 3
                poll(&watch, n)
    return result


cdef struct Limits:
    double low, high
    double low_x, value_below
    double high_x, value_above


cdef inline bint limit(const Limits* limits, double x, double* value) noexcept nogil:
    """Replace a value that is beyond the limits, and say whether it was."""
    if x < limits.low_x:
        value[0] = limits.value_below
    elif x > limits.high_x:
        value[0] = limits.value_above
    elif not limits.low <= value[0] <= limits.high:
        value[0] = limits.low if value[0] < limits.low else limits.high
    else:
        return False
    return True


def mean_derivatives(list tables, const int32_t[:, ::1] leaves, const double[::1] x, int degree):
    """Orders 0 to 2, of shape (n_rows, n_outputs, 3), over the trees whose leaf is not −1.

    `tables` are the trees' leaf values, and `leaves` has a row for each tree. Leaves that store
    a weight count by it, and those that store limits are flat beyond them.
    """
    cdef Py_ssize_t tree, row, k, n_outputs = tables[0].shape[1], width = tables[0].shape[2]
    result, totals = np.zeros((x.shape[0], n_outputs, 3)), np.zeros((x.shape[0], n_outputs))
    cdef double[:, :, ::1] means = result
    cdef double[:, ::1] total = totals
    cdef const double* table
    cdef const double* a
    cdef double* mean
    cdef double u, scale, value, slope, curve, weight, share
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
                    value, slope = a[0] + (a[1] + curve * u) * u, a[1] + 2 * curve * u
                    if width > degree + 4 and limit(<const Limits*>&a[degree + 4], x[row], &value):
                        slope = curve = 0
                    weight = a[degree + 3] if width > degree + 3 else 1
                    total[row, k] += weight
                    # A running mean returns equal values exactly.
                    share, mean = weight / total[row, k], &means[row, k, 0]
                    mean[0] += share * (value - mean[0])
                    mean[1] += share * (slope / scale - mean[1])
                    mean[2] += share * (2 * curve / scale / scale - mean[2])
    result[totals == 0] = np.nan
    return result
