"""The mean distance between responses."""

from libc.math cimport sqrt

from graftwood.criteria.base cimport Summary

import numpy as np

cdef enum:
    WORK_BETWEEN_CHECKS = 4_000_000  # coordinates compared: a few milliseconds


cdef class PairwiseDistance(PrefixCosts):
    """The mean Euclidean distance between responses, (1/W²) Σᵢ Σⱼ wᵢ wⱼ ‖yᵢ − yⱼ‖.

    A scan of n rows takes O(n²) time and O(n) memory.

    Examples
    --------
    >>> from graftwood.criteria import PairwiseDistance
    >>> PairwiseDistance().evaluate([[0, 0], [3, 4]])
    2.5
    """

    def prepare(self, data):
        self._points = np.empty(data.y.shape)
        self._weights, self._to_earlier, self._to_later = np.empty((3, len(data.y)))
        self._plain = self._is_plain(PairwiseDistance)

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        measure(self, node)
        for i in range(node.n_rows):
            total += self._weights[i] * self._to_earlier[i]
        return 2 * total

    cdef int start_scan(self, const Summary* node) except? -1 nogil:
        cdef double first_total = 0, first_weight = 0, last_total = 0, last_weight = 0
        cdef Py_ssize_t i, j
        if not self._plain:
            return 0
        measure(self, node)
        for i in range(node.n_rows):
            j = node.n_rows - 1 - i
            first_total += self._weights[i] * self._to_earlier[i]
            first_weight += self._weights[i]
            self.first_cost[i + 1] = 2 * node.weight * (first_total / first_weight)
            last_total += self._weights[j] * self._to_later[j]
            last_weight += self._weights[j]
            self.last_cost[i + 1] = 2 * node.weight * (last_total / last_weight)
        return 0


cdef int measure(PairwiseDistance self, const Summary* node) except -1 nogil:
    """Visit every pair once. Weights become shares, so that their products cannot overflow."""
    cdef double* points = &self._points[0, 0]
    cdef double* weights = &self._weights[0]
    cdef double* to_later = &self._to_later[0]
    cdef double distance, total
    cdef Py_ssize_t i, j, k, n_outputs = self.n_outputs
    for i in range(node.n_rows):
        for k in range(n_outputs):
            points[i * n_outputs + k] = self.y[node.rows[i], k]
        weights[i] = self.sample_weight[node.rows[i]] / node.weight
        to_later[i] = total = 0
        for j in range(i):
            distance = 0
            for k in range(n_outputs):
                distance += (points[i * n_outputs + k] - points[j * n_outputs + k]) ** 2
            distance = sqrt(distance)
            total += weights[j] * distance
            to_later[j] += weights[i] * distance
        self._to_earlier[i] = total

        self._work += i * n_outputs
        if self._work > WORK_BETWEEN_CHECKS:
            self._work = 0
            self.check_interrupt()
    return 0
