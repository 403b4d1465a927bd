"""The absolute error around the median."""

from libc.stdint cimport uint8_t

from graftwood.criteria.base cimport Summary
from graftwood.criteria.medians cimport (
    Link, Median, Point, find_median, middle, prefix_costs, sort_points,
)
from graftwood.criteria.two_medians cimport MAX_LEVELS, divide_levels
from graftwood.memory cimport Buffer

import numpy as np


cdef class AbsoluteError(PrefixCosts):
    """The error around the weighted median, (1/W) Σ w |y − median|, averaged over the outputs.

    Leaves predict the median.

    Examples
    --------
    >>> from graftwood.criteria import AbsoluteError
    >>> AbsoluteError().evaluate([1, 2, 10])
    3.0
    """

    def prepare(self, data):
        n_rows = len(data.y)
        doubles = (n_rows + 2) * (sizeof(Point) // sizeof(double))
        self._sorted = np.empty((self.n_outputs, doubles))
        self._medians = np.empty((self.n_outputs, sizeof(Median) // sizeof(double)))
        self._spare = np.empty((2, doubles))
        self._places = np.empty((self.n_outputs, n_rows), dtype=np.int32)
        self._scan = np.empty(n_rows, dtype=np.int32)
        self._costs, self._first_median, self._last_median = np.empty((3, n_rows + 1))
        self._level_errors, self._plain = Buffer(), self._is_plain(AbsoluteError)

    cdef int start_node(self, const Summary* node) except? -1 nogil:
        cdef Point* points
        cdef Py_ssize_t i, k
        for k in range(self.n_outputs):
            points = <Point*> &self._sorted[k, 0]
            median_of(self, k)[0] = sort_output(self, node, k, points)
            for i in range(node.n_rows):
                self._places[k, points[i].row] = i
        self._n_sorted, self._scanned = node.n_rows, NULL
        return 0

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        cdef double cost = 0
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            if self._plain and node.n_rows == self._n_sorted:
                cost += median_of(self, k).cost
            else:
                cost += sort_output(self, node, k, <Point*> &self._spare[1, 0]).cost
        return cost / (node.weight * self.n_outputs)

    cdef int start_scan(self, const Summary* node) except? -1 nogil:
        cdef Py_ssize_t i, k, n = node.n_rows
        if not self._plain:
            return 0
        if n != self._n_sorted:
            self.start_node(node)
        for i in range(n + 1):
            self.first_cost[i] = self.last_cost[i] = 0
        for k in range(self.n_outputs):
            for i in range(n):
                self._scan[i] = self._places[k, node.rows[i]]
            add_costs(self, k, &self._scan[0], 1, &self.first_cost[0])
            add_costs(self, k, &self._scan[n - 1], -1, &self.last_cost[0])
        self._scanned, self._has_medians = node.rows, False
        return 0

    cdef bint _divide_levels(self, const Summary* levels, int n, double* keys) except -1 nogil:
        if not self._plain or self.n_outputs > 1 or n > MAX_LEVELS:
            return False
        cdef uint8_t* level_of = <uint8_t*> &self._spare[1, 0]
        cdef Py_ssize_t i, level
        for level in range(n):
            for i in range(levels[level].n_rows):
                level_of[self._places[0, levels[level].rows[i]]] = level
        divide_levels(
            <Point*> &self._sorted[0, 0], level_of, self._n_sorted, median_of(self, 0)[0], n,
            <Buffer> self._level_errors, keys,
        )
        return True

    cdef double monotonic_value(self, const Summary* node) except? -1 nogil:
        cdef Point* points = <Point*> &self._spare[1, 0]
        cdef Py_ssize_t n = self._n_sorted
        cdef Median median
        if self._scanned == NULL or node.n_rows == n:
            median = sort_output(self, node, 0, points)
            return middle(points, median, Link(median.place - 1, median.place + 1), node.n_rows)
        if not self._has_medians:
            find_prefixes(self, 0, &self._scan[0], 1, &self._first_median[0])
            find_prefixes(self, 0, &self._scan[n - 1], -1, &self._last_median[0])
            self._has_medians = True
        if node.rows == self._scanned:
            return self._first_median[node.n_rows]
        return self._last_median[node.n_rows]


cdef inline Median* median_of(AbsoluteError self, Py_ssize_t output) noexcept nogil:
    return <Median*> &self._medians[output, 0]


cdef Median sort_output(
    AbsoluteError self, const Summary* node, Py_ssize_t output, Point* points
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t row
    for i in range(node.n_rows):
        row = node.rows[i]
        points[i] = Point(self.y[row, output], self.sample_weight[row], row)
    sort_points(points, node.n_rows, <Point*> &self._spare[0, 0])
    return find_median(points, node.n_rows)


cdef void find_prefixes(
    AbsoluteError self, Py_ssize_t output, const int32_t* places, Py_ssize_t step, double* medians
) noexcept nogil:
    prefix_costs(
        <Point*> &self._sorted[output, 0], self._n_sorted, median_of(self, output)[0],
        places, step, &self._costs[0], medians, <Point*> &self._spare[0, 0],
    )


cdef void add_costs(
    AbsoluteError self, Py_ssize_t output, const int32_t* places, Py_ssize_t step, double* total
) noexcept nogil:
    cdef double* costs = &self._costs[0]
    cdef double share = 1.0 / self.n_outputs
    cdef Py_ssize_t i
    find_prefixes(self, output, places, step, NULL)
    costs[self._n_sorted] = median_of(self, output).cost
    for i in range(1, self._n_sorted + 1):
        total[i] += share * costs[i]
