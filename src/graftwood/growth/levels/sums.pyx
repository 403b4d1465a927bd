"""The loops over rows and levels that ordering needs. `Z` has a row for each response."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t

from graftwood.memory cimport Buffer, reserve
from graftwood.randomness cimport random_below

import numpy as np

cdef enum:
    # A level's sums, before those of its weighted responses.
    N_ROWS, WEIGHT, SQUARED_WEIGHT, FIRST_RESPONSE
    # Of the variance between levels, a larger level says little more than one of this many rows.
    TELLING_ROWS = 10


cdef struct Moments:
    double total, weight, squares   # of one response, of the weights, and of their squares


def deal_folds(const uint32_t[::1] levels, const int32_t[::1] groups, int n_folds, uint64_t seed):
    """Deal each level's rows, or else whole groups, evenly to the folds.

    Each round starts at a random fold, so that a cycle in the rows does not set the folds apart.
    """
    cdef Py_ssize_t i, level, n_levels = np.max(levels) + 1
    cdef bint has_groups = groups is not None
    cdef int32_t[::1] n_dealt = np.zeros(n_levels, np.int32), first = np.empty(n_levels, np.int32)
    cdef int32_t[::1] fold_of_group = np.full(np.max(groups) + 1 if has_groups else 0, -1, np.int32)
    result = np.empty(levels.shape[0], np.uint32)
    cdef uint32_t[::1] folds = result
    with nogil:
        for i in range(levels.shape[0]):
            if has_groups and fold_of_group[groups[i]] >= 0:
                folds[i] = fold_of_group[groups[i]]
                continue
            level = levels[i]
            if n_dealt[level] == 0:
                first[level], n_dealt[level] = random_below(&seed, n_folds), n_folds
            n_dealt[level] -= 1
            folds[i] = first[level] + n_dealt[level]
            folds[i] -= n_folds * (folds[i] >= <uint32_t>n_folds)
            if has_groups:
                fold_of_group[groups[i]] = folds[i]
    return result


def cell_sums(const uint32_t[::1] cells, n_cells, const double[::1] weights, const double[:, :] Z):
    """The sums of the rows in each cell, which is a level or one fold of it."""
    result = np.zeros((n_cells, FIRST_RESPONSE + Z.shape[0]))
    cdef double[:, ::1] sums = result
    cdef double* out
    cdef Py_ssize_t i, k
    with nogil:
        for i in range(cells.shape[0]):
            out = &sums[cells[i], 0]
            out[N_ROWS] += 1
            out[WEIGHT] += weights[i]
            out[SQUARED_WEIGHT] += weights[i] * weights[i]
            for k in range(Z.shape[0]):
                out[FIRST_RESPONSE + k] += weights[i] * Z[k, i]
    return result


def pair_weights(const double[:, ::1] sums):
    """Weigh the pairs of rows that share a level, for a mean of their products.

    Return a factor for each level, and the mean's standard error if the rows are independent.
    """
    result = np.zeros(sums.shape[0])
    cdef double[::1] factors = result
    cdef double pairs, squares, total = 0, variance = 0
    cdef Py_ssize_t i
    for i in range(sums.shape[0]):
        squares = sums[i, SQUARED_WEIGHT]
        pairs = sums[i, WEIGHT] ** 2 - squares
        if pairs > 1e-6 * squares:
            factors[i] = 1 / (sums[i, WEIGHT] + TELLING_ROWS) ** 2
            total += factors[i] * pairs
            variance += 2 * (factors[i] * squares) ** 2 * (1 - 1 / sums[i, N_ROWS])
    return (result / total, sqrt(variance) / total) if total > 1e-100 else (result, INFINITY)


def shrunk_means(const double[:, :, ::1] by_fold, const double[::1] axis, double between):
    """The best linear predictions of the levels' effects on a response with variance 1.

    The result has a row without each fold in turn, and then one with them all.
    """
    cdef Buffer buffer = Buffer()
    cdef Py_ssize_t fold, i, n_folds = by_fold.shape[0], n_levels = by_fold.shape[1]
    result = np.zeros((n_folds + 1, n_levels))
    cdef double[:, ::1] means = result
    cdef Moments* parts = <Moments*>reserve(buffer, n_levels * (n_folds + 1) * sizeof(Moments))
    cdef Moments* level
    cdef Moments whole, before, others
    cdef double unexplained = 0, freedom = 0, prior
    with nogil:
        # Each level's sums from each fold on, and the variance within levels.
        for i in range(n_levels):
            level = parts + i * (n_folds + 1)
            level[n_folds] = whole = Moments(0, 0, 0)
            for fold in range(n_folds - 1, -1, -1):
                level[fold] = whole = plus(whole, &by_fold[fold, i, 0], axis)
            if whole.weight > 0:
                unexplained += whole.weight - whole.total * whole.total / whole.weight
                freedom += whole.weight - whole.squares / whole.weight
        prior = max(unexplained, 0.0) / freedom / between
        # Folds are only ever added: taking a heavy one from the whole would leave mere rounding.
        for i in range(n_levels):
            level, before = parts + i * (n_folds + 1), Moments(0, 0, 0)
            for fold in range(n_folds if level[0].weight > 0 else 0):
                others = level[fold + 1]
                others.total += before.total
                others.weight += before.weight
                others.squares += before.squares
                means[fold, i] = shrunk(others, prior)
                before = plus(before, &by_fold[fold, i, 0], axis)
            means[n_folds, i] = shrunk(level[0], prior)
    return result


cdef inline Moments plus(Moments sums, const double* cell, const double[::1] axis) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(axis.shape[0] if cell[N_ROWS] else 0):
        sums.total += cell[FIRST_RESPONSE + k] * axis[k]
    return Moments(sums.total, sums.weight + cell[WEIGHT], sums.squares + cell[SQUARED_WEIGHT])


cdef inline double shrunk(Moments sums, double prior) noexcept nogil:
    cdef double divisor = sums.weight * sums.weight + prior * sums.squares
    return sums.total * sums.weight / divisor if divisor > 0 else 0


def nearest(const double[::1] distinct, const double[::1] values):
    """The position of each value's nearest among some rising ones; of two, the lower."""
    result = np.empty(values.shape[0], np.uint32)
    cdef uint32_t[::1] out = result
    cdef Py_ssize_t i, low, half, n
    with nogil:
        for i in range(values.shape[0]):
            low, n = 0, distinct.shape[0]
            while n > 1:
                half = n >> 1
                low += half * (distinct[low + half - 1] + distinct[low + half] < 2 * values[i])
                n -= half
            out[i] = low
    return result
