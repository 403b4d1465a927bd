"""Blend each leaf's polynomial with those of its ancestors.

A small node has a noisy slope and a large one a biased slope, and the best size differs from
place to place. So we average over all the ways to prune the tree, each by how well it fits:

1. Fit every node, and estimate the variance of its residuals.
2. From the leaves up, weigh the evidence for stopping at each node against that for splitting it.
3. Give each leaf the mean of the polynomials on its path. Each is weighted by the chance that
   the tree stops there, and by how precisely it knows the slope at the leaf.
"""

from libc.math cimport exp, fabs, log, log1p, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from graftwood.interrupts cimport Watch, poll
from graftwood.leaves.least_squares cimport Basis, Point, orthogonalise, project
from graftwood.memory cimport Buffer, reserve

import numpy as np

cdef double LEAF_COST = 2.5         # minus the log of the prior odds of one more leaf
cdef double PRIOR_ROWS = 10         # the tree's typical variance counts as this many residuals
cdef double LEAST_VARIANCE = 1e-26  # as a share of the squared range of y; less is rounding error


cdef struct Node:
    Py_ssize_t parent, n_rows
    bint is_empty           # it has borrowed an ancestor's rows
    Basis basis
    double terms[3]
    const Node* slope_from  # itself, or an ancestor if its x is constant
    double squares, freedom, variance
    double evidence
    double stops, goes_on   # the chances that the pruned tree ends here, and further down


cdef inline void add_terms(
    const Node* source, const Basis* basis, double weight, double* terms
) noexcept nogil:
    """Add a multiple of a node's polynomial to one that has another centre and scale."""
    cdef double u = (basis.centre - source.basis.centre) / source.basis.scale
    cdef double ratio = basis.scale / source.basis.scale
    terms[0] += weight * (source.terms[0] + (source.terms[1] + source.terms[2] * u) * u)
    terms[1] += weight * (source.terms[1] + 2 * source.terms[2] * u) * ratio
    terms[2] += weight * source.terms[2] * ratio * ratio


cdef void fit_node(
    Node* node, const Node* parent, const double* x, const double* y, const double* weights,
    const int32_t* rows, int degree, double unit, Point* points,
) noexcept nogil:
    cdef Py_ssize_t i, n = node.n_rows
    cdef double u, residual, level, squares = 0
    node.basis = orthogonalise(x, weights, rows, n, points)
    if degree == 1:
        node.basis.norm2 = 0
    node.terms[2] = 0
    project(y, 1, rows, n, points, &node.basis, degree, node.terms)
    for i in range(n):
        u = points[i].u
        residual = (y[rows[i]] - node.terms[0] - (node.terms[1] + node.terms[2] * u) * u) / unit
        squares += points[i].share * residual * residual
    node.squares = n * squares
    node.freedom = n - 1 - (node.basis.norm1 > 0) - (node.basis.norm2 > 0)
    node.slope_from = node
    if node.basis.norm1 == 0 and parent != NULL:
        level = node.terms[0]
        node.basis.scale, node.slope_from = parent.basis.scale, parent.slope_from
        add_terms(parent, &node.basis, 1, node.terms)
        node.terms[0] = level


cdef void weigh_prunings(
    Node* nodes, const Py_ssize_t[::1] right, double typical, double temperature
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double squares, likelihood, whole, parts, reached
    cdef Node* node
    for i in reversed(range(right.shape[0])):
        node = &nodes[i]
        node.variance = LEAST_VARIANCE + (
            (node.squares + PRIOR_ROWS * typical) / (node.freedom + PRIOR_ROWS)
        )
        # Each fitted term hides one residual, which is put back at the typical size.
        squares = node.squares + (node.n_rows - node.freedom) * typical
        likelihood = -0.5 * node.n_rows * log(LEAST_VARIANCE + squares / node.n_rows)
        whole = 0 if node.is_empty else likelihood / temperature - LEAF_COST
        node.evidence, node.stops = whole, 1
        if right[i] >= 0 and not node.is_empty:
            parts = nodes[i + 1].evidence + nodes[right[i]].evidence
            node.evidence = max(whole, parts) + log1p(exp(-fabs(whole - parts)))
            node.stops = exp(whole - node.evidence)
    for i in range(right.shape[0]):
        reached = nodes[nodes[i].parent].goes_on if i else 1
        nodes[i].stops, nodes[i].goes_on = reached * nodes[i].stops, reached * (1 - nodes[i].stops)


cdef inline double precision(const Node* node, const Node* root, double x) noexcept nogil:
    """How much a node's slope at x is to be trusted. It has no unit, so that trees compare."""
    cdef const Basis* basis = &node.slope_from.basis
    cdef double bend, spread = 1
    if basis.norm1:
        spread = 1 / basis.norm1
    if basis.norm2:
        bend = 2 * (x - basis.centre) / basis.scale - basis.shift1 - basis.shift2
        spread += bend * bend / basis.norm2
    return (
        sqrt(node.slope_from.n_rows / spread) * (basis.scale / root.basis.scale)
        * (root.variance / node.variance)
    )


cdef Py_ssize_t blend_path(const Node* nodes, Py_ssize_t leaf, double* out) noexcept nogil:
    """Write three terms and their total weight. Return the length of the path."""
    cdef const Basis* basis = &nodes[leaf].basis
    cdef Py_ssize_t k, i = leaf, length = 0
    cdef double weight
    cdef double terms[3]
    out[0], out[1], out[2], out[3] = nodes[leaf].terms[0], 0, 0, 0
    while i >= 0:
        weight = nodes[i].stops * precision(&nodes[i], nodes, basis.centre)
        if weight > 0:  # a running mean returns equal polynomials exactly
            terms[0], terms[1], terms[2] = 0, 0, 0
            add_terms(&nodes[i], basis, 1, terms)
            out[3] += weight
            for k in range(3):
                out[k] += weight / out[3] * (terms[k] - out[k])
        i, length = nodes[i].parent, length + 1
    return length


def blend(
    const double[::1] x, const double[::1] y, const double[::1] weights, const int32_t[::1] rows,
    const int32_t[::1] starts, const int32_t[::1] stops, const Py_ssize_t[::1] right,
    const uint8_t[::1] is_empty, int degree, double temperature,
):
    """For each node in preorder: three terms, a weight, and the centre and scale of x.

    Node i has `rows[starts[i]:stops[i]]`. A split keeps its own polynomial, with weight 1.
    """
    cdef Py_ssize_t i, n_nodes = right.shape[0]
    cdef Buffer node_buffer = Buffer(), point_buffer = Buffer()
    cdef Node* nodes = <Node*>reserve(node_buffer, n_nodes * sizeof(Node))
    cdef Point* points = <Point*>reserve(point_buffer, rows.shape[0] * sizeof(Point))
    cdef double unit = np.ptp(np.take(y, rows)) or 1, squares = 0, freedom = 0
    cdef Watch watch = Watch(0, 0)
    result = np.ones((n_nodes, 6))
    cdef double[:, ::1] out = result
    with nogil:
        nodes[0].parent = -1
        for i in range(n_nodes):
            nodes[i].n_rows, nodes[i].is_empty = stops[i] - starts[i], is_empty[i]
            fit_node(
                &nodes[i], &nodes[nodes[i].parent] if i else NULL, &x[0], &y[0], &weights[0],
                &rows[starts[i]], degree, unit, points,
            )
            if right[i] >= 0:
                nodes[i + 1].parent = nodes[right[i]].parent = i
            elif not is_empty[i]:
                squares, freedom = squares + nodes[i].squares, freedom + nodes[i].freedom
            poll(&watch, nodes[i].n_rows)
        if freedom == 0:  # the leaves fit exactly, which says nothing of the noise
            squares, freedom = nodes[0].squares, nodes[0].n_rows
        weigh_prunings(nodes, right, squares / freedom, temperature)
        for i in range(n_nodes):
            memcpy(&out[i, 0], nodes[i].terms, 3 * sizeof(double))
            out[i, 4], out[i, 5] = nodes[i].basis.centre, nodes[i].basis.scale
            if right[i] < 0:
                poll(&watch, blend_path(nodes, i, &out[i, 0]))
    return result
