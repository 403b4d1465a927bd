"""Seeded draws of rows. Saved models repeat them, so their results must never change."""

from libc.stdint cimport int32_t, uint64_t

from graftwood.ensemble.membership cimport list_nonzero
from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.randomness cimport random_below, random_bits, random_fraction
from graftwood.simd cimport prefetch

import numpy as np


cdef inline uint64_t stream(uint64_t seed, uint64_t purpose) noexcept nogil:
    """One seed serves several draws, and the growing of the tree, without their being related."""
    seed += (purpose + 1) << 40
    return random_bits(&seed)


def uniformly(uint64_t seed, uint64_t purpose, Py_ssize_t n_rows, Py_ssize_t n_draws):
    """How often each row comes up, with replacement."""
    result = np.zeros(n_rows)
    cdef double* counts = <double*>data_of(result)
    cdef Py_ssize_t i, size
    cdef Py_ssize_t rows[256]
    cdef uint64_t state = stream(seed, purpose)
    cdef Watch watch = Watch(0, 0)
    with nogil:
        while n_draws:  # in batches, so that cache misses overlap
            size = min(n_draws, 256)
            for i in range(size):
                rows[i] = random_below(&state, n_rows)
                prefetch(counts + rows[i])
            for i in range(size):
                counts[rows[i]] += 1
            n_draws -= size
            poll(&watch, size)
    return result


def by_weight(uint64_t seed, uint64_t purpose, const double[::1] weights, Py_ssize_t n_draws):
    """The same, with chances in proportion to positive weights."""
    cdef Py_ssize_t i, row = 0, n_rows = weights.shape[0]
    result = np.zeros(n_rows)
    cdef double[::1] counts = result, ends = np.cumsum(np.divide(weights, np.max(weights)))
    # first[i] is the first row that a draw in the i-th of n equal stretches can land on.
    cdef int32_t[::1] first = np.empty(n_rows, np.int32)
    cdef double point, stretch = ends[n_rows - 1] / n_rows
    cdef uint64_t state = stream(seed, purpose)
    cdef Watch watch = Watch(0, 0)
    with nogil:
        for i in range(n_rows):
            while row + 1 < n_rows and ends[row] <= i * stretch:
                row += 1
            first[i] = row
        for _ in range(n_draws):
            i = random_below(&state, n_rows)
            row, point = first[i], (i + random_fraction(&state)) * stretch
            while row + 1 < n_rows and ends[row] <= point:
                row += 1
            counts[row] += 1
            poll(&watch, 1)
    return result


def subset(uint64_t seed, uint64_t purpose, counts, Py_ssize_t size):
    """Keep `size` of the counts that are not 0, drawn without replacement. The others become 0."""
    cdef Py_ssize_t i, n_kept = 0, n_listed
    result, buffer = np.zeros(len(counts)), Buffer()
    cdef double* kept = <double*>data_of(result)
    cdef const double* given = <const double*>data_of(counts)
    cdef Py_ssize_t n_rows = len(counts)
    cdef int32_t* rows = <int32_t*>reserve(buffer, (n_rows + 1) * sizeof(int32_t))
    cdef uint64_t state = stream(seed, purpose)
    with nogil:
        n_listed = list_nonzero(given, n_rows, rows)
        for i in range(n_listed):
            rows[n_kept] = rows[i]
            n_kept += random_below(&state, n_listed - i) < size - n_kept
        for i in range(n_kept):
            kept[rows[i]] = given[rows[i]]
    return result
