"""Criteria and splitters from the literature, as a researcher would write them."""

from libc.math cimport INFINITY, sqrt

from graftwood.criteria cimport Criteria, Summary
from graftwood.splitters cimport SplitNode, Splitter

import numpy as np


cdef class Variance(Criteria):
    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 2

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.centred_y(row, 0)
        out[1] = out[0] ** 2

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return node.sums[1] / node.weight - (node.sums[0] / node.weight) ** 2


cdef class PrunedVariance(Variance):
    cdef bint can_prune(self) noexcept nogil:
        return True


cdef class TTest(Criteria):
    """The square of the two-sample t statistic, with a pooled variance."""

    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 2

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.y[row, 0]
        out[1] = out[0] ** 2

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        cdef double a = left.sums[0] / left.weight, b = right.sums[0] / right.weight
        cdef double within = left.sums[1] - a * left.sums[0] + right.sums[1] - b * right.sums[0]
        cdef double variance = within / (left.weight + right.weight) + 0.01
        return (a - b) ** 2 / (variance * (1 / left.weight + 1 / right.weight))


cdef class ConstantImpurity(TTest):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        return 1


cdef class LogRank(Criteria):
    """The log-rank statistic for y of times 0 to 5, with sample_data 1 for an event."""

    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 12

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef Py_ssize_t k, time = <Py_ssize_t> self.y[row, 0]
        for k in range(time + 1):
            out[k] = 1
        out[6 + time] = self.sample_data[row, 0]

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        cdef double at_risk, events, share, excess = 0, variance = 0
        cdef Py_ssize_t k
        for k in range(6):
            at_risk, events = left.sums[k] + right.sums[k], left.sums[6 + k] + right.sums[6 + k]
            if at_risk > 1.5:
                share = left.sums[k] / at_risk
                excess += left.sums[6 + k] - events * share
                variance += events * share * (1 - share) * (at_risk - events) / (at_risk - 1)
        return excess * excess / variance if variance > 1e-9 else -INFINITY


cdef class Newton(Criteria):
    """A boosting step (Chen and Guestrin, 2016): y is the gradient, sample_data the Hessian."""

    cdef public double penalty, gamma

    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 2

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0], out[1] = self.y[row, 0], self.sample_data[row, 0]

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        cdef double g = left.sums[0] + right.sums[0], h = left.sums[1] + right.sums[1]
        return (
            left.sums[0] ** 2 / (left.sums[1] + self.penalty)
            + right.sums[0] ** 2 / (right.sums[1] + self.penalty)
            - g * g / (h + self.penalty) - self.gamma
        )

    cdef double level_key(self, const Summary* level) noexcept nogil:
        return level.sums[0] / level.sums[1]

    cdef double monotonic_value(self, const Summary* node) noexcept nogil:
        return -node.sums[0] / (node.sums[1] + self.penalty)


cdef class KolmogorovSmirnov(Criteria):
    """A split score that reads rows: the scaled distance between the two sides' distributions."""

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        cdef double distance = 0
        cdef Py_ssize_t y
        for y in range(1, 4):
            distance = max(distance, abs(self.share_below(left, y) - self.share_below(right, y)))
        return distance * sqrt(left.weight * right.weight / (left.weight + right.weight))

    cdef double share_below(self, const Summary* side, double y) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(side.n_rows):
            total += self.sample_weight[side.rows[i]] * (self.y[side.rows[i], 0] < y)
        return total / side.weight


cdef class Relabelled(Variance):
    """Athey, Tibshirani and Wager (2019): each row's influence on the node's treatment effect."""

    cdef double mean_w, effect, spread

    cdef int start_node(self, const Summary* node) noexcept nogil:
        cdef double w, covariance = 0
        cdef Py_ssize_t i, row
        self.mean_w = self.spread = 0
        for i in range(node.n_rows):
            self.mean_w += self.sample_weight[node.rows[i]] * self.sample_data[node.rows[i], 0]
        self.mean_w /= node.weight
        for i in range(node.n_rows):
            row = node.rows[i]
            w = self.sample_data[row, 0] - self.mean_w
            self.spread += self.sample_weight[row] * w * w / node.weight
            covariance += self.sample_weight[row] * w * self.centred_y(row, 0) / node.weight
        self.effect = covariance / self.spread if self.spread > 1e-12 else 0
        return 0

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef double w = self.sample_data[row, 0] - self.mean_w
        if self.spread > 1e-12:
            out[0] = w * (self.centred_y(row, 0) - w * self.effect) / self.spread
            out[1] = out[0] ** 2


cdef class FiveTreated(Variance):
    """Each side needs five treated rows, whatever they weigh."""

    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 3

    cdef Py_ssize_t n_counts(self) noexcept nogil:
        return 1

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        Variance.row_statistics(self, row, out)
        out[2] = self.sample_data[row, 0]

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        if min(left.sums[2], right.sums[2]) < 5:
            return -INFINITY
        return Criteria.proxy_improvement(self, left, right)


cdef class RandomOutput(Variance):
    """Each node looks at one output, drawn at random."""

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.y[row, self.node_seed() % self.n_outputs]
        out[1] = out[0] ** 2


cdef class Median(Splitter):
    """Breiman's (2004) median forest, with the features taken in turn."""

    cdef int propose(self, const SplitNode* node) except -1 nogil:
        cdef Py_ssize_t i, feature = node.depth % self.n_features
        with gil:
            values = [self.X[node.rows[i], feature] for i in range(node.n_rows)]
            return self.try_threshold(feature, np.median(values))


cdef class Unused(Splitter):
    """Every split of the features that have not been used above."""

    cdef int propose(self, const SplitNode* node) except -1 nogil:
        cdef Py_ssize_t i, feature
        for feature in range(self.n_features):
            for i in range(node.depth):
                if node.features_above[i] == feature:
                    break
            else:
                self.try_feature(feature)
        return 0


cdef class Uniform(Splitter):
    cdef public Py_ssize_t shift

    cdef int propose(self, const SplitNode* node) noexcept nogil:
        self.try_threshold(self.random_integer(self.n_features) + self.shift, self.random_uniform())
        return 0


cdef class Dropout(Variance):
    """Each node ignores the responses of a random half of its rows."""

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.centred_y(row, 0) * (self.node_seed() >> row % 64 & 1)
        out[1] = out[0] ** 2
