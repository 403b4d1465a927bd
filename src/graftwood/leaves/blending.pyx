"""Blend each leaf's polynomial with those of its ancestors.

A small node has a noisy slope and a large one a biased slope, and the best size differs from
place to place. So we average over all the ways to prune the tree, each by how well it fits:

1. Fit the leaves. Their residuals give the typical variance of the noise.
2. Fit the splits, from the leaves up. A split on a feature other than x may only shift the level.
   That step is taken out of y, so that the two sides can share a shape, in the split's own
   polynomial and in its ancestors'. Above leaves that are parabolas, splits fit cubics.
3. Weigh the evidence for stopping at each node against that for going on to its children.
4. Give each leaf the mean of the polynomials on its path, with their steps put back. Each counts
   by the chance that the tree stops there, and by how precisely it knows the slope at the leaf.
"""

cimport cython
from libc.math cimport exp, fabs, log, log1p, sqrt
from libc.stdint cimport int32_t, uint8_t

from graftwood.interrupts cimport Watch, poll
from graftwood.leaves.least_squares cimport (
    MAX_TERMS, Basis, Point, combine, expand, orthogonalise, project,
)
from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np

# Minus the logarithm of the prior odds of one more leaf, step or bend.
cdef double LEAF_COST = 2.3
cdef double STEP_COST = 1
cdef double BEND_COST = 2
cdef double PRIOR_ROWS = 10         # the typical variance counts as this many residuals
cdef double LEAST_VARIANCE = 1e-26  # as a share of the squared range of y; less is rounding error


cdef struct Node:
    Py_ssize_t parent, right, start, n_rows
    bint is_empty           # it has borrowed an ancestor's rows
    Basis basis
    double along[MAX_TERMS]
    double chances[MAX_TERMS]  # that each term is real
    const Node* shaped_by   # itself, or an ancestor if its x is constant
    double reach            # how far from its centre in x a new row may fall
    double step             # its level above its parent's polynomial
    double step_costs       # of all the steps below it
    double squares, freedom, variance  # of its residuals, in units of the range of y
    double evidence
    double stops, goes_on   # the chances that the pruned tree ends here, and further down


cdef inline double log_sum(double first, double second) noexcept nogil:
    return max(first, second) + log1p(exp(-fabs(first - second)))


cdef double restate(
    const Node* node, const Node* root, const Node* at, double* terms
) noexcept nogil:
    """Write a node's parabola around the node `at`, and return its slope's precision there.

    That has no unit, so that trees compare.
    """
    cdef const Node* shape = node.shaped_by
    cdef const Basis* basis = &shape.basis
    cdef double ratio = at.basis.scale / basis.scale, reach = at.reach / basis.scale
    cdef double variance = 0
    cdef double series[MAX_TERMS][3]
    cdef Py_ssize_t k
    expand(basis, (at.basis.centre - basis.centre) / basis.scale, series)
    combine(basis, shape.along, series, terms)
    terms[1], terms[2] = terms[1] * ratio, terms[2] * ratio * ratio
    if shape != node:
        terms[0] = node.along[0]
    for k in range(1, basis.n_terms):
        variance += (
            shape.chances[k] * (series[k][1] ** 2 + (series[k][2] * reach) ** 2) / basis.norms[k]
        )
    return (
        sqrt(shape.n_rows / (variance or 1)) * (basis.scale / root.basis.scale)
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
        cdef Node* node
        with nogil:
            self.fit_leaves()
            self.fit_splits()
            self.borrow()
            self.weigh_prunings()
            for node in self.nodes[:self.n_nodes]:
                restate(node, self.nodes, node, out)
                out[3], out[4] = node.basis.centre, node.basis.scale
                if node.right < 0:
                    out[5] = self.blend_path(node, out)
                out += 6
        return result

    cdef int fit_leaves(self) except -1 nogil:
        cdef double squares = 0, freedom = 0
        cdef Node* node
        for node in self.nodes[:self.n_nodes]:
            if node.right < 0 and not node.is_empty:
                self.fit(node, self.degree)
                squares, freedom = squares + node.squares, freedom + node.freedom
        if freedom == 0:  # the leaves fit exactly, which says nothing of the noise
            self.fit(self.nodes, self.degree)
            squares, freedom = self.nodes.squares, self.nodes.n_rows
        self.typical_variance = LEAST_VARIANCE + squares / freedom
        return 0

    cdef int fit_splits(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef Node* node
        cdef Node* right
        for i in reversed(range(self.n_nodes)):
            node = &self.nodes[i]
            if node.is_empty:
                continue
            if node.right >= 0:
                right = &self.nodes[node.right]
                node.step_costs = node[1].step_costs + right.step_costs
                self.fit(node, 2 * self.degree - 1)
                if self.may_step[i] and not (node[1].is_empty or right.is_empty):
                    self.take_out_step(node, node + 1, right)
            if self.n_nodes > 1:
                self.flatten(node)
        return 0

    cdef int fit(self, Node* node, int degree) except -1 nogil:
        cdef const int32_t* rows = &self.rows[node.start]
        orthogonalise(
            &self.x[0], &self.weights[0], rows, node.n_rows, degree, &node.basis, self.points
        )
        node.freedom = node.n_rows - node.basis.n_terms
        node.chances[1] = node.chances[2] = node.chances[3] = 1
        self.regress(node)
        return poll(&self.watch, node.n_rows)

    cdef void regress(self, Node* node) noexcept nogil:
        cdef const int32_t* rows = &self.rows[node.start]
        cdef const Point* point
        cdef double squares = 0
        project(&self.y[0], 1, rows, node.n_rows, &node.basis, self.points, node.along)
        for point in self.points[:node.n_rows]:
            squares += point.share * (point.residual / self.unit) ** 2
        node.squares = node.n_rows * squares

    cdef void take_out_step(self, Node* node, Node* left, Node* right) noexcept nogil:
        """Regress the residuals on the side, and take the step as far as it is likely real."""
        cdef double share = 0, residual = 0, overlap, norm, explained, variance, chance, step
        cdef const Point* point
        cdef Py_ssize_t i, k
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
        explained = node.n_rows * norm * (step / self.unit) ** 2
        variance = self.variance(max(0, node.squares - explained), node.freedom - 1)
        chance = 1 - self.doubt(explained / variance, STEP_COST)
        node.step_costs += chance * STEP_COST
        left.step, right.step = chance * step * (1 - share), -chance * step * share
        for i in range(node.n_rows):
            self.y[self.rows[node.start + i]] -= left.step if i < left.n_rows else right.step
        self.regress(node)

    cdef void flatten(self, Node* node) noexcept nogil:
        """Keep each bend as far as it is likely real."""
        cdef double explained, doubt, variance = self.variance(node.squares, node.freedom)
        cdef Py_ssize_t k
        for k in range(2, node.basis.n_terms):
            explained = node.n_rows * node.basis.norms[k] * (node.along[k] / self.unit) ** 2
            doubt = self.doubt(explained / variance, BEND_COST)
            node.along[k], node.chances[k] = node.along[k] * (1 - doubt), 1 - doubt
            node.squares, node.freedom = node.squares + doubt * explained, node.freedom + doubt

    cdef void borrow(self) noexcept nogil:
        """Give each node what its own rows cannot tell, from its parent."""
        cdef Node* node
        cdef Node* parent
        self.nodes.shaped_by, self.nodes.reach = self.nodes, self.nodes.basis.scale
        for node in self.nodes[1:self.n_nodes]:
            parent, node.shaped_by = &self.nodes[node.parent], node
            if node.is_empty:
                node.basis, node.along, node.chances = parent.basis, parent.along, parent.chances
                node.squares, node.freedom = parent.squares, parent.freedom
            if node.basis.n_terms == 1:
                node.basis.scale, node.shaped_by = parent.basis.scale, parent.shaped_by
            # A few rows may lie close together by chance, and hide how wide their node is.
            node.reach = node.basis.scale if node.n_rows >= PRIOR_ROWS else parent.reach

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
            weight = node.stops * restate(node, self.nodes, leaf, terms)
            if weight > 0:  # a running mean returns equal polynomials exactly
                terms[0], total = terms[0] + steps, total + weight
                for k in range(3):
                    mean[k] += weight / total * (terms[k] - mean[k])
            if node.parent < 0:
                return total
            steps, node = steps + node.step, &self.nodes[node.parent]
            poll(&self.watch, 1)
