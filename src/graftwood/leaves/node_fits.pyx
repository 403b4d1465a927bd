"""Fit a polynomial in every node of a tree, from the leaves up.

A split on a feature other than x may only shift the level. That step is taken out of y, so that the
two sides can share a shape, in the split's own polynomial and in its ancestors'. Above leaves that
are parabolas, splits fit cubics. Steps and bends are kept only as far as they are likely real.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from graftwood.interrupts cimport poll
from graftwood.leaves.least_squares cimport orthogonalise, project
from graftwood.memory cimport reserve

import numpy as np

# Minus the logarithm of the prior odds of a step, and of a bend.
cdef double STEP_COST = 1
cdef double BEND_COST = 2
cdef Py_ssize_t MIN_CUBIC_ROWS = 12
# A cubic term smaller than this (evenly spread x gives 0.02) comes from far values or clusters,
# among which no parabola could stand in for the cubic.
cdef double MIN_CUBIC_NORM = 3e-4
# As shares of a node's range of y: rounding error, and what the partial criteria take for pure.
cdef double ROUNDING = 1e-13, PURE = 1e-6
cdef double TINY = 1e-200  # keeps variances above 0
cdef double MAX_LEVERAGE = 0.99


@cython.final
cdef class NodeFits:
    """One tree and one output. Node i, in preorder, has `rows[starts[i]:stops[i]]`."""

    def __init__(
        self, x, y, weights, rows, const int32_t[::1] starts, const int32_t[::1] stops,
        const Py_ssize_t[::1] right, const uint8_t[::1] is_empty, may_step, degree, smoothing,
    ):
        self.x, self.weights, self.rows = x, weights, rows
        self.raw_y, self.y = y, y.copy()
        self.may_step, self.degree, self.smoothing = may_step, degree, smoothing
        self.unit, self.n_nodes = np.ptp(y[rows]) or 1, right.shape[0]
        values, codes, counts = np.unique(x[rows], return_inverse=True, return_counts=True)
        self.ranks = (counts.cumsum() - counts / 2)[codes]
        self.sorted_x = values.repeat(counts)
        self.node_buffer, self.point_buffer = Buffer(), Buffer()
        self.nodes = <Node*>reserve(self.node_buffer, self.n_nodes * sizeof(Node))
        self.points = <Point*>reserve(self.point_buffer, self.rows.shape[0] * sizeof(Point))
        cdef Py_ssize_t i
        cdef Node* node
        with nogil:
            self.nodes[0].parent = -1
            for i in range(self.n_nodes):
                node = &self.nodes[i]
                node.right, node.start, node.n_rows = right[i], starts[i], stops[i] - starts[i]
                node.is_empty, node.step, node.step_cost = is_empty[i], 0, 0
                if node.right >= 0:
                    self.nodes[i + 1].parent = self.nodes[node.right].parent = i
            self.fit_all()

    cdef int fit_all(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef Node* node
        cdef bint is_split, is_cubic
        self.fit(self.nodes, self.degree)
        self.unsplit_error = self.nodes.mean_square
        for i in reversed(range(self.n_nodes)):
            node = &self.nodes[i]
            if node.is_empty:
                continue
            is_split = node.right >= 0
            self.measure(node)
            is_cubic = is_split and self.degree == 2 and node.n_rows >= MIN_CUBIC_ROWS
            self.fit(node, self.degree + is_cubic)
            if is_split and self.may_step[i]:
                self.take_out_step(node, node + 1, &self.nodes[node.right])
            node.variance = self.leave_one_out(node)
            node.is_exact = not is_split and self.is_exact(node)
            if self.n_nodes > 1:  # a lone leaf has no simpler rival
                self.flatten(node)
            poll(&self.watch, node.n_rows)
        return 0

    cdef void measure(self, Node* node) noexcept nogil:
        cdef double share, offset = 0, spread = 0, first = self.ranks[node.start]
        cdef Py_ssize_t i
        node.weight = 0
        for i in range(node.start, node.start + node.n_rows):
            node.weight += self.weights[self.rows[i]]
        for i in range(node.start, node.start + node.n_rows):
            share = self.weights[self.rows[i]] / node.weight
            offset += share * (self.ranks[i] - first)
            spread += share * (self.ranks[i] - first) ** 2
        node.middle = self.sorted_x[<Py_ssize_t>(first + offset + 1e-6)]
        node.rank_spread = sqrt(max(spread - offset * offset, 0.0))

    cdef void fit(self, Node* node, int degree) noexcept nogil:
        cdef const int32_t* rows = &self.rows[node.start]
        orthogonalise(
            &self.x[0], &self.weights[0], rows, node.n_rows, degree, &node.basis, self.points
        )
        if node.basis.n_terms == 4 and node.basis.norms[3] < MIN_CUBIC_NORM:
            node.basis.n_terms = 3
        node.n_terms = node.basis.n_terms
        node.chances[1] = node.chances[2] = node.chances[3] = 1
        self.regress(node)

    cdef void regress(self, Node* node) noexcept nogil:
        cdef const int32_t* rows = &self.rows[node.start]
        cdef double squares = 0, low = INFINITY, high = -INFINITY
        cdef Py_ssize_t i
        project(&self.y[0], 1, rows, node.n_rows, &node.basis, self.points, node.along)
        for i in range(node.n_rows):
            squares += self.points[i].share * (self.points[i].residual / self.unit) ** 2
            low, high = min(low, self.y[rows[i]]), max(high, self.y[rows[i]])
        node.mean_square, node.low, node.high = squares, low, high

    cdef double leave_one_out(self, const Node* node) noexcept nogil:
        """Plain residuals would hide a lone event at the edge, to which the fit bends."""
        cdef double spread = (node.high - node.low) / self.unit, leverage, error
        cdef double squares = (ROUNDING * spread) ** 2 + TINY
        cdef const Point* point
        cdef Py_ssize_t k
        for point in self.points[:node.n_rows]:
            leverage = 0
            for k in range(node.basis.n_terms):
                leverage += point.share * point.p[k] * point.p[k] / node.basis.norms[k]
            error = point.residual / self.unit / (1 - min(leverage, MAX_LEVERAGE))
            squares += point.share * min(error * error, spread * spread)
        return squares

    cdef bint is_exact(self, const Node* node) noexcept nogil:
        cdef Basis basis
        if node.mean_square > (PURE * (node.high - node.low) / self.unit) ** 2:
            return False
        orthogonalise(
            &self.x[0], &self.weights[0], &self.rows[node.start], node.n_rows, self.degree + 1,
            &basis, self.points,
        )
        return basis.n_terms == self.degree + 2

    cdef void take_out_step(self, Node* node, Node* left, Node* right) noexcept nogil:
        """Regress the residuals on the side, and take the step as far as it is likely real."""
        cdef double share = 0, residual = 0, overlap, norm, step
        cdef double explained, variance, t_squared, chance
        cdef const Point* point
        cdef Py_ssize_t i, k
        if left.is_empty or right.is_empty:
            return
        for point in self.points[:left.n_rows]:
            share, residual = share + point.share, residual + point.share * point.residual
        # What is left of the side's variance, once the polynomial has explained what it can.
        norm = share * (1 - share)
        for k in range(1, node.basis.n_terms):
            overlap = 0
            for point in self.points[:left.n_rows]:
                overlap += point.share * point.p[k]
            norm -= overlap * overlap / node.basis.norms[k]
        if node.n_rows * norm < 1:  # the step would add more noise than a row has
            return
        step = residual / norm
        explained = norm * (step / self.unit) ** 2
        variance = max(node.mean_square - explained, 0.0) / max(node.n_rows - node.n_terms - 1, 1.0)
        t_squared = explained / (variance + TINY)
        chance = logistic(t_squared / (2 * self.smoothing) - STEP_COST)
        node.step_cost = chance * STEP_COST
        left.step, right.step = chance * step * (1 - share), -chance * step * share
        for i in range(node.n_rows):
            self.y[self.rows[node.start + i]] -= left.step if i < left.n_rows else right.step
        self.regress(node)

    cdef void flatten(self, Node* node) noexcept nogil:
        """Keep each bend as far as it is likely real."""
        cdef double explained, t_squared, chance
        cdef Py_ssize_t k
        for k in range(2, node.basis.n_terms):
            explained = node.basis.norms[k] * (node.along[k] / self.unit) ** 2
            t_squared = node.n_rows * explained / node.variance
            chance = logistic(t_squared / (2 * self.smoothing) - BEND_COST)
            node.along[k], node.chances[k] = chance * node.along[k], chance
            node.mean_square += (1 - chance) * explained
            node.n_terms -= 1 - chance
