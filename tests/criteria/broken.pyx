"""Criteria that are wrong on purpose."""

cimport cython
from libc.math cimport NAN

from graftwood.criteria cimport Criteria, Summary


cdef class NoImpurity(Criteria):
    pass


cdef class Variance(Criteria):
    """Sound; the classes below each spoil one thing."""

    cdef double centre

    cdef Py_ssize_t n_statistics(self) except? -1 nogil:
        return 2

    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        out[0] = self.y[row, 0] - self.centre
        out[1] = out[0] ** 2

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        return node.sums[1] / node.weight - (node.sums[0] / node.weight) ** 2


cdef class NoRowStatistics(Criteria):
    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 1


cdef class Miscounted(Variance):
    cdef public Py_ssize_t count

    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return self.count


cdef class NanImpurity(Variance):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        return NAN if node.n_rows == 1 else Variance.impurity(self, node)


cdef class Raises(Variance):
    cdef double impurity(self, const Summary* node) except? -1 nogil:
        raise KeyError("no luck")


cdef class RaisesInNoexcept(Variance):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        return 1 / (node.weight - node.weight)


cdef class RaisesInOneRow(Variance):
    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        if row == 1:
            raise KeyError("no luck")


cdef class RaisesInOneRowNoexcept(Variance):
    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = 1.0 / (row - 1)


cdef class UncheckedExtra(Variance):
    @cython.boundscheck(False)
    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.sample_data[row, 1000]


cdef class BackwardProxy(Variance):
    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        return -Criteria.proxy_improvement(self, left, right)


cdef class UnweightedProxy(Variance):
    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        return left.sums[0] ** 2 / left.n_rows + right.sums[0] ** 2 / right.n_rows


cdef class FalseBound(Variance):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        return Variance.impurity(self, node) / node.weight ** 2

    cdef bint can_prune(self) noexcept nogil:
        return True


cdef class PrunesButReadsRows(Variance):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            total += self.sample_weight[node.rows[i]] * self.y[node.rows[i], 0] ** 2
        return total / node.weight - (node.sums[0] / node.weight) ** 2

    cdef bint can_prune(self) noexcept nogil:
        return True


cdef class IgnoresWeights(Criteria):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            total += self.y[node.rows[i], 0]
        return (total / node.n_rows) ** 2


cdef class IndexesByPosition(Criteria):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            total += self.sample_weight[i] * self.y[i, 0]
        return total / node.weight


cdef class TrustsTheCentre(Variance):
    cdef int start_node(self, const Summary* node) noexcept nogil:
        cdef Py_ssize_t i
        self.centre = 0
        for i in range(node.n_rows):
            self.centre += self.sample_weight[node.rows[i]] * self.y[node.rows[i], 0] / node.weight
        return 0

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return node.sums[1] / node.weight


cdef class Running(Variance):
    """Keeps the left sum itself, and gets one thing wrong if asked to."""

    cdef public bint never_resets, assumes_no_skips
    cdef double total
    cdef Py_ssize_t seen

    cdef int start_scan(self, const Summary* node) noexcept nogil:
        if not self.never_resets:
            self.total = self.seen = 0
        return 0

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(left.n_rows - 1 if self.assumes_no_skips else self.seen, left.n_rows):
            self.total += self.sample_weight[left.rows[i]] * self.y[left.rows[i], 0]
        self.seen = left.n_rows
        return self.total ** 2 / left.weight + right.sums[0] ** 2 / right.weight


cdef class DeniesReadingRows(Variance):
    reads_rows = False

    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            total += self.sample_weight[node.rows[i]] * self.y[node.rows[i], 0]
        return node.sums[1] / node.weight - (total / node.weight) ** 2


cdef class Distance(Criteria):
    """A split score, which is sound if `sign` is 1 and it does not count rows."""

    cdef public double sign
    cdef public bint counts_rows

    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 1

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.y[row, 0]

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        cdef double size = left.n_rows if self.counts_rows else left.weight
        return self.sign * size * abs(left.sums[0] / left.weight - right.sums[0] / right.weight)


cdef class NanKey(Variance):
    cdef double level_key(self, const Summary* level) noexcept nogil:
        return NAN
