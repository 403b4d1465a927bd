"""Weighted summaries of groups of rows. Group i is `rows[starts[i]:stops[i]]`."""

from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.stdlib cimport qsort

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np


cdef struct Weighted:
    double value, weight


cdef struct Table:
    const double* y
    const double* weights
    const int32_t* rows
    const int32_t* starts
    const int32_t* stops
    Py_ssize_t n_groups, n_outputs


cdef Table view(data, groups) except *:
    """Memoryviews would cost more than the whole summary of a small tree."""
    rows, starts, stops = groups
    return Table(
        <double*>data_of(data.y), <double*>data_of(data.sample_weight), <int32_t*>data_of(rows),
        <int32_t*>data_of(starts), <int32_t*>data_of(stops), len(starts), data.y.shape[1],
    )


cdef inline double y_at(const Table* table, Py_ssize_t i, Py_ssize_t output) noexcept nogil:
    return table.y[table.rows[i] * table.n_outputs + output]


cdef inline double weight_at(const Table* table, Py_ssize_t i) noexcept nogil:
    return table.weights[table.rows[i]]


cdef inline double weight_of(const Table* table, Py_ssize_t group) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(table.starts[group], table.stops[group]):
        total += weight_at(table, i)
    return total


def means(data, groups):
    cdef Table table = view(data, groups)
    result = np.empty((table.n_groups, table.n_outputs, 1))
    cdef double* out = <double*>data_of(result)
    cdef Py_ssize_t group, i, k, start, stop
    cdef double weight, origin, shift
    with nogil:
        for group in range(table.n_groups):
            start, stop = table.starts[group], table.stops[group]
            weight = weight_of(&table, group) if stop - start > 1 else 1
            for k in range(table.n_outputs):
                # Summing differences returns a constant response exactly.
                origin, shift = y_at(&table, start, k), 0
                for i in range(start + 1, stop):
                    shift += weight_at(&table, i) / weight * (y_at(&table, i, k) / 2 - origin / 2)
                out[group * table.n_outputs + k] = origin + shift + shift
    return result


def class_shares(data, groups):
    cdef Table table = view(data, groups)
    cdef Py_ssize_t group, i, k, start, stop, n_classes = data.n_classes
    result = np.zeros((table.n_groups, table.n_outputs, n_classes))
    cdef double* out = <double*>data_of(result)
    cdef double weight, first
    with nogil:
        for group in range(table.n_groups):
            start, stop = table.starts[group], table.stops[group]
            for k in range(table.n_outputs):
                weight, first, i = 0, y_at(&table, start, k), start + 1
                while i < stop and y_at(&table, i, k) == first:
                    i += 1
                if i == stop:
                    out[<Py_ssize_t>first] = 1
                else:
                    for i in range(start, stop):
                        out[<Py_ssize_t>y_at(&table, i, k)] += weight_at(&table, i)
                        weight += weight_at(&table, i)
                    for i in range(n_classes):
                        out[i] /= weight
                out += n_classes
    return result


cdef int by_value(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Weighted*>a).value, second = (<const Weighted*>b).value
    return (first > second) - (first < second)


def medians(data, groups):
    """Where exactly half of the weight is on each side of a gap, the median is its middle."""
    cdef Table table = view(data, groups)
    result = np.empty((table.n_groups, table.n_outputs, 1))
    cdef double* out = <double*>data_of(result)
    cdef Buffer buffer = Buffer()
    cdef Weighted* ordered = <Weighted*>reserve(buffer, len(groups.rows) * sizeof(Weighted))
    cdef Py_ssize_t group, i, k, start, n
    cdef double half, below
    cdef Watch watch = Watch(0, 0)
    with nogil:
        for group in range(table.n_groups):
            start, n = table.starts[group], table.stops[group] - table.starts[group]
            half = weight_of(&table, group) / 2
            for k in range(table.n_outputs):
                for i in range(n):
                    ordered[i] = Weighted(y_at(&table, start + i, k), weight_at(&table, start + i))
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
