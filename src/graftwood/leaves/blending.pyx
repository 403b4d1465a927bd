"""Blend each leaf's polynomial with those of its ancestors.

A small node has a noisy slope and a large one a biased slope, and the best size differs from
place to place. So we average over all the ways to prune the tree, each by how well it fits:

1. Fit the leaves. Their residuals give the typical variance of the noise.
2. Fit the splits, from the leaves up. A split on a feature other than x may only shift the level.
   That step is taken out of y, so that the two sides can share a shape, in the split's own
   polynomial and in its ancestors'.
3. Weigh the evidence for stopping at each node against that for going on to its children.
4. Give each leaf the mean of the polynomials on its path, with their steps put back. Each counts
   by the chance that the tree stops there, and by how precisely it knows the slope at the leaf.
"""

cimport cython
from libc.math cimport exp, fabs, log, log1p, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from graftwood.interrupts cimport Watch, poll
from graftwood.leaves.least_squares cimport Basis, Point, orthogonalise, project
from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np

# Minus the logarithm of the prior odds of one more leaf, step or bend.
cdef double LEAF_COST = 2
cdef double STEP_COST = 1
cdef double BEND_COST = 1.5
cdef double PRIOR_ROWS = 10         # the typical variance counts as this many residuals
cdef double LEAST_VARIANCE = 1e-26  # as a share of the squared range of y; less is rounding error


cdef struct Node:
    Py_ssize_t parent, right, start, n_rows
    bint is_empty           # it has borrowed an ancestor's rows
    Basis basis
    double terms[3]
    const Node* slope_from  # itself, or an ancestor if its x is constant
    double step             # its level above its parent's polynomial
    double step_costs       # of all the steps below it
    double squares, freedom, variance  # of its residuals, in units of the range of y
    double evidence
    double stops, goes_on   # the chances that the pruned tree ends here, and further down


cdef inline double log_sum(double first, double second) noexcept nogil:
    return max(first, second) + log1p(exp(-fabs(first - second)))


cdef inline double value_at(const Node* node, double u) noexcept nogil:
    return node.terms[0] + (node.terms[1] + node.terms[2] * u) * u


cdef inline void restate(const Node* node, const Basis* basis, double* terms) noexcept nogil:
    """Write a node's polynomial for another centre and scale."""
    cdef double u = (basis.centre - node.basis.centre) / node.basis.scale
    cdef double ratio = basis.scale / node.basis.scale
    terms[0] = value_at(node, u)
    terms[1] = (node.terms[1] + 2 * node.terms[2] * u) * ratio
    terms[2] = node.terms[2] * ratio * ratio


cdef inline double precision(const Node* node, const Node* root, double x) noexcept nogil:
    """How much a node's slope at x is to be trusted. It has no unit, so that trees compare."""
    cdef const Basis* basis = &node.slope_from.basis
    cdef double bend, spread = 1 / basis.norm1 if basis.norm1 else 1
    if basis.norm2:
        bend = 2 * (x - basis.centre) / basis.scale - basis.shift1 - basis.shift2
        spread += bend * bend / basis.norm2
    return (
        sqrt(node.slope_from.n_rows / spread) * (basis.scale / root.basis.scale)
        * (root.variance / node.variance)
    )


@cython.final
cdef class Blender:
    """One tree and one output. Node i, in preorder, has `rows[starts[i]:stops[i]]`."""

    cdef const double[::1] x, weights
    cdef const int32_t[::1] rows
    cdef const uint8_t[::1] may_step
    cdef double[::1] y  # less the steps found so far
    cdef int degree
    cdef double temperature, unit, typical_variance
    cdef Py_ssize_t n_nodes
    cdef Buffer node_buffer, point_buffer
    cdef Node* nodes
    cdef Point* points
    cdef Watch watch

    def __init__(
        self, x, y, weights, rows, const int32_t[::1] starts, const int32_t[::1] stops,
        const Py_ssize_t[::1] right, const uint8_t[::1] is_empty, may_step, degree, temperature,
    ):
        self.x, self.y, self.weights, self.rows = x, np.array(y), weights, rows
        self.may_step, self.degree, self.temperature = may_step, degree, temperature
        self.unit, self.n_nodes = np.ptp(y[rows]) or 1, right.shape[0]
        self.node_buffer, self.point_buffer = Buffer(), Buffer()
        self.nodes = <Node*>reserve(self.node_buffer, self.n_nodes * sizeof(Node))
        self.points = <Point*>reserve(self.point_buffer, self.rows.shape[0] * sizeof(Point))
        cdef Py_ssize_t i
        cdef Node* node
        self.nodes[0].parent = -1
        for i in range(self.n_nodes):
            node = &self.nodes[i]
            node.right, node.start, node.n_rows = right[i], starts[i], stops[i] - starts[i]
            node.is_empty, node.step, node.step_costs = is_empty[i], 0, 0
            if node.right >= 0:
                self.nodes[i + 1].parent = self.nodes[node.right].parent = i

    def blend(self):
        """For each node: three terms, the centre and scale of x, and a weight.

        A split keeps its own polynomial, with weight 1.
        """
        result = np.ones((self.n_nodes, 6))
        cdef double* out = <double*>data_of(result)
        cdef Py_ssize_t i
        with nogil:
            self.fit_leaves()
            self.fit_splits()
            self.temper_terms()
            self.weigh_prunings()
            for i in range(self.n_nodes):
                memcpy(out, self.nodes[i].terms, 3 * sizeof(double))
                out[3], out[4] = self.nodes[i].basis.centre, self.nodes[i].basis.scale
                if self.nodes[i].right < 0:
                    out[5] = self.blend_path(&self.nodes[i], out)
                out += 6
        return result

    cdef int fit_leaves(self) except -1 nogil:
        cdef double squares = 0, freedom = 0
        cdef Node* node
        for node in self.nodes[:self.n_nodes]:
            if node.right < 0 and not node.is_empty:
                self.fit(node)
                squares, freedom = squares + node.squares, freedom + node.freedom
        if freedom == 0:  # the leaves fit exactly, which says nothing of the noise
            self.fit(self.nodes)
            squares, freedom = self.nodes.squares, self.nodes.n_rows
        self.typical_variance = LEAST_VARIANCE + squares / freedom
        return 0

    cdef int fit_splits(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef Node* node
        cdef Node* right
        for i in reversed(range(self.n_nodes)):
            node = &self.nodes[i]
            if node.right >= 0 and not node.is_empty:
                right = &self.nodes[node.right]
                node.step_costs = node[1].step_costs + right.step_costs
                self.fit(node)
                if self.may_step[i] and not (node[1].is_empty or right.is_empty):
                    self.take_out_step(node, node + 1, right)
        return 0

    cdef int fit(self, Node* node) except -1 nogil:
        node.basis = orthogonalise(
            &self.x[0], &self.weights[0], &self.rows[node.start], node.n_rows, self.points
        )
        if self.degree == 1:
            node.basis.norm2 = 0
        node.freedom = node.n_rows - 1 - (node.basis.norm1 > 0) - (node.basis.norm2 > 0)
        self.regress(node)
        return poll(&self.watch, node.n_rows)

    cdef void regress(self, Node* node) noexcept nogil:
        cdef const int32_t* rows = &self.rows[node.start]
        cdef double residual, squares = 0
        cdef Py_ssize_t i
        project(&self.y[0], 1, rows, node.n_rows, self.points, &node.basis, 2, node.terms)
        for i in range(node.n_rows):
            residual = (self.y[rows[i]] - value_at(node, self.points[i].u)) / self.unit
            squares += self.points[i].share * residual * residual
        node.squares = node.n_rows * squares

    cdef void take_out_step(self, Node* node, Node* left, Node* right) noexcept nogil:
        """Regress the residuals on the side, and take the step as far as it is likely real."""
        cdef const int32_t* rows = &self.rows[node.start]
        cdef double share = 0, along1 = 0, along2 = 0, residual = 0
        cdef double norm, explained, variance, chance, step
        cdef const Point* point
        cdef Py_ssize_t i
        for i in range(left.n_rows):
            point = &self.points[i]
            share += point.share
            residual += point.share * (self.y[rows[i]] - value_at(node, point.u))
            if node.basis.norm1:
                along1, along2 = along1 + point.share * point.p1, along2 + point.share * point.p2
        # What is left of the side's variance, once the polynomial has explained what it can.
        norm = share * (1 - share)
        norm -= along1 * along1 / node.basis.norm1 if node.basis.norm1 else 0
        norm -= along2 * along2 / node.basis.norm2 if node.basis.norm2 else 0
        if norm <= 1e-9:
            return
        step = residual / norm
        explained = node.n_rows * norm * (step / self.unit) ** 2
        variance = self.variance(max(0, node.squares - explained), node.freedom - 1)
        chance = 1 - self.doubt(explained / variance, STEP_COST)
        node.step_costs += chance * STEP_COST
        left.step, right.step = chance * step * (1 - share), -chance * step * share
        for i in range(node.n_rows):
            self.y[rows[i]] -= left.step if i < left.n_rows else right.step
        self.regress(node)

    cdef void temper_terms(self) noexcept nogil:
        """Below the root, a node takes from its parent what its own rows cannot tell."""
        cdef Node* node
        cdef Node* parent
        cdef double level
        self.nodes.slope_from = self.nodes
        for node in self.nodes[1:self.n_nodes]:
            parent, node.slope_from = &self.nodes[node.parent], node
            if node.is_empty:
                node.basis, node.slope_from = parent.basis, parent.slope_from
                node.squares, node.freedom = parent.squares, parent.freedom
                restate(parent, &node.basis, node.terms)
            elif node.basis.norm1 == 0:
                level = node.terms[0]
                node.basis.scale, node.slope_from = parent.basis.scale, parent.slope_from
                restate(parent, &node.basis, node.terms)
                node.terms[0] = level
            else:
                self.flatten(node)

    cdef void flatten(self, Node* node) noexcept nogil:
        """Keep the parabola's bend as far as it is likely real."""
        cdef const Basis* basis = &node.basis
        cdef double explained = node.n_rows * basis.norm2 * (node.terms[2] / self.unit) ** 2
        cdef double variance = self.variance(node.squares, node.freedom)
        cdef double dropped = node.terms[2] * self.doubt(explained / variance, BEND_COST)
        node.terms[0] -= dropped * (basis.shift1 * basis.shift2 - basis.norm1)
        node.terms[1] += dropped * (basis.shift1 + basis.shift2)
        node.terms[2] -= dropped

    cdef inline double doubt(self, double t_squared, double cost) noexcept nogil:
        """The chance that a term with this t statistic is not there."""
        return 1 / (1 + exp(t_squared / (2 * self.temperature) - cost))

    cdef inline double variance(self, double squares, double freedom) noexcept nogil:
        return (squares + PRIOR_ROWS * self.typical_variance) / (freedom + PRIOR_ROWS)

    cdef void weigh_prunings(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef double squares, whole, reached
        cdef Node* node
        for i in reversed(range(self.n_nodes)):
            node = &self.nodes[i]
            node.variance = self.variance(node.squares, node.freedom)
            node.evidence, node.stops = 0, 1
            if node.is_empty:
                continue
            # Each fitted term hides one residual, which is put back at the typical size.
            squares = node.squares + (node.n_rows - node.freedom) * self.typical_variance
            whole = -0.5 * node.n_rows * log(squares / node.n_rows) / self.temperature
            node.evidence = whole = whole - LEAF_COST - node.step_costs
            if node.right >= 0:
                node.evidence = log_sum(whole, node[1].evidence + self.nodes[node.right].evidence)
                node.stops = exp(whole - node.evidence)
        for node in self.nodes[:self.n_nodes]:
            reached = self.nodes[node.parent].goes_on if node.parent >= 0 else 1
            node.stops, node.goes_on = reached * node.stops, reached * (1 - node.stops)

    cdef double blend_path(self, const Node* leaf, double* mean) except -1 nogil:
        """Move `mean`, the leaf's own terms, to the blend. Return its total weight."""
        cdef const Node* node = leaf
        cdef double weight, total = 0, steps = 0
        cdef double terms[3]
        cdef Py_ssize_t k
        while True:
            weight = node.stops * precision(node, self.nodes, leaf.basis.centre)
            if weight > 0:  # a running mean returns equal polynomials exactly
                restate(node, &leaf.basis, terms)
                terms[0], total = terms[0] + steps, total + weight
                for k in range(3):
                    mean[k] += weight / total * (terms[k] - mean[k])
            if node.parent < 0:
                return total
            steps, node = steps + node.step, &self.nodes[node.parent]
            poll(&self.watch, 1)
