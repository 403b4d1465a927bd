"""Weighted summaries of groups of rows. Group i is `rows[starts[i]:stops[i]]`."""

from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.stdlib cimport qsort

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np


cdef struct Weighted:
    double value, weight


cdef inline double weight_of(
    const double* weights, const int32_t* rows, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(start, stop):
        total += weights[rows[i]]
    return total


def means(
    const double[:, ::1] y, const double[::1] weights, const int32_t[::1] rows,
    const int32_t[::1] starts, const int32_t[::1] stops,
):
    result = np.empty((starts.shape[0], y.shape[1], 1))
    cdef double* out = <double*>data_of(result)
    cdef Py_ssize_t group, i, k
    cdef double weight, origin, shift
    with nogil:
        for group in range(starts.shape[0]):
            weight = weight_of(&weights[0], &rows[0], starts[group], stops[group])
            for k in range(y.shape[1]):
                # Summing differences returns a constant response exactly.
                origin, shift = y[rows[starts[group]], k], 0
                for i in range(starts[group] + 1, stops[group]):
                    shift += weights[rows[i]] / weight * (y[rows[i], k] / 2 - origin / 2)
                out[group * y.shape[1] + k] = origin + shift + shift
    return result


def class_shares(
    const double[:, ::1] y, const double[::1] weights, const int32_t[::1] rows,
    const int32_t[::1] starts, const int32_t[::1] stops, Py_ssize_t n_classes,
):
    result = np.zeros((starts.shape[0], y.shape[1], n_classes))
    cdef double* out = <double*>data_of(result)
    cdef Py_ssize_t group, i, k
    cdef double weight, first
    with nogil:
        for group in range(starts.shape[0]):
            for k in range(y.shape[1]):
                weight, first, i = 0, y[rows[starts[group]], k], starts[group] + 1
                while i < stops[group] and y[rows[i], k] == first:
                    i += 1
                if i == stops[group]:
                    out[<Py_ssize_t>first] = 1
                else:
                    for i in range(starts[group], stops[group]):
                        out[<Py_ssize_t>y[rows[i], k]] += weights[rows[i]]
                        weight += weights[rows[i]]
                    for i in range(n_classes):
                        out[i] /= weight
                out += n_classes
    return result


cdef int by_value(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Weighted*>a).value, second = (<const Weighted*>b).value
    return (first > second) - (first < second)


def medians(
    const double[:, ::1] y, const double[::1] weights, const int32_t[::1] rows,
    const int32_t[::1] starts, const int32_t[::1] stops,
):
    """Where exactly half of the weight is on each side of a gap, the median is its middle."""
    result = np.empty((starts.shape[0], y.shape[1], 1))
    cdef double* out = <double*>data_of(result)
    cdef Buffer buffer = Buffer()
    cdef Weighted* ordered = <Weighted*>reserve(buffer, rows.shape[0] * sizeof(Weighted))
    cdef Py_ssize_t group, i, k, n
    cdef double half, below
    cdef Watch watch = Watch(0, 0)
    with nogil:
        for group in range(starts.shape[0]):
            n = stops[group] - starts[group]
            half = weight_of(&weights[0], &rows[0], starts[group], stops[group]) / 2
            for k in range(y.shape[1]):
                for i in range(n):
                    ordered[i].value = y[rows[starts[group] + i], k]
                    ordered[i].weight = weights[rows[starts[group] + i]]
                qsort(ordered, n, sizeof(Weighted), by_value)
                i, below = 0, ordered[0].weight
                while i + 1 < n and below < half * (1 - 1e-12):
                    i += 1
                    below += ordered[i].weight
                out[0] = ordered[i].value
                if i + 1 < n and fabs(below - half) <= 1e-12 * half:
                    out[0] = ordered[i].value / 2 + ordered[i + 1].value / 2
                out += 1
                poll(&watch, 10 * n)
    return result
