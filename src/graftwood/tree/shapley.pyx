"""Exact path-dependent Shapley values of a tree, by Gaussian quadrature.

Let each feature be known with probability t. At a split on a known feature a row goes its own
way; otherwise it goes each way by the share of training weight. On the path to a node, let z be
the product of the shares at one feature's splits, and s be 1 if the row follows them all, else 0.
The feature lets the row through with probability g = z (1 - t) + s t, and the node's *reach* is
the product of the features' g. A Shapley value is the integral over t of the gain from knowing
the feature:

    the sum over leaves of value * reach * h,  where h = (s - z) / g.

That is a polynomial of degree below d, the most distinct features on a path, so d / 2 points
integrate it exactly. Each edge changes one feature's g and h. It is credited with the change in h
times the sum of value * reach below it, and these changes add up to each leaf's own h. A row thus
costs O(nodes * d), not O(leaves * d^2), and reaches are products of numbers in [0, 1], so depth
brings no loss of precision. All that depends on the edge alone is shared by a block of rows.
"""

cimport cython
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.tree.matrix cimport Matrix
from graftwood.tree.rules cimport Rule

from functools import lru_cache

import numpy as np
from scipy.special import roots_sh_legendre

from graftwood.tree import topology

cdef enum:
    MAX_POINTS = 8      # in one pass through the tree
    MAX_ROWS = 64       # in a block
    MAX_SCRATCH_BYTES = 1 << 25


cdef struct Step:
    # A node on the current path, and the edge into it.
    Py_ssize_t node, feature
    Py_ssize_t earlier          # the depth of the last edge on the same feature, or 0
    bint is_left
    double z
    double follows[MAX_ROWS]    # s
    double leaves_here[MAX_ROWS]  # 1 if s falls to 0 at this edge
    Py_ssize_t split_feature
    uint8_t goes_left[MAX_ROWS]
    double* reach               # [point, row]
    double* sums                # [column, point, row]: value * reach over the leaves below
    uint8_t* has_sum            # [column]; most nodes have few classes below them


def add_shapley_values(tree, values, X, Py_ssize_t start, out):
    """Explain the rows of X from `start` on.

    `values` has shape (n_leaves, n_columns), and `out` (n_features, n_columns, n_rows).
    """
    depth, n_distinct = measure_paths(tree.is_split, tree.rules, tree.n_features)
    if depth == 0:
        return
    points, weights = quadrature((n_distinct + 1) // 2)
    cdef Walk walk = Walk(tree, values, Matrix(X), start, out, depth)
    for first in range(0, len(points), MAX_POINTS):
        walk.integrate(points[first : first + MAX_POINTS], weights[first : first + MAX_POINTS])


quadrature = lru_cache(roots_sh_legendre)


cdef tuple measure_paths(const uint8_t[::1] is_split, rules, Py_ssize_t n_features):
    """The most splits on a path, and the most distinct features."""
    cdef const Rule* rule = <const Rule*>data_of(rules)
    cdef Py_ssize_t[::1] n_uses = np.zeros(n_features, np.intp)
    cdef Py_ssize_t[::1] path = np.empty(is_split.shape[0], np.intp)  # ~feature after going right
    cdef Py_ssize_t node, depth = 0, n_distinct = 0, max_depth = 0, max_distinct = 0
    for node in range(is_split.shape[0]):
        if is_split[node]:
            path[depth] = rule.feature
            n_distinct += n_uses[rule.feature] == 0
            n_uses[rule.feature] += 1
            rule, depth = rule + 1 + rule.n_surrogates, depth + 1
            continue
        max_depth, max_distinct = max(max_depth, depth), max(max_distinct, n_distinct)
        while depth and path[depth - 1] < 0:
            depth -= 1
            n_uses[~path[depth]] -= 1
            n_distinct -= n_uses[~path[depth]] == 0
        if depth:
            path[depth - 1] = ~path[depth - 1]
    return max_depth, max_distinct


@cython.final
cdef class Walk:
    """Takes blocks of rows through every node of one tree, in preorder."""

    cdef Matrix X
    cdef const uint8_t[::1] is_split
    cdef const double[::1] node_weights, points, point_weights
    cdef const double[:, ::1] values
    cdef const Rule* rules
    cdef const uint16_t* levels
    cdef double[:, :, ::1] out
    cdef Py_ssize_t[::1] last_edge      # for each feature, a depth on the current path, or 0
    cdef Py_ssize_t start, depth, n_columns, n_points
    cdef Py_ssize_t first_row, n_rows   # of the block, within `out`
    cdef Buffer steps, sums, flags
    cdef Step* path
    cdef Watch watch

    def __init__(self, tree, values, Matrix X, Py_ssize_t start, out, Py_ssize_t depth):
        self.X, self.start, self.values, self.out, self.depth = X, start, values, out, depth
        self.is_split, self.n_columns = tree.is_split, values.shape[1]
        self.node_weights = topology.subtree_sums(tree.is_split, tree.leaf_weights)
        self.rules = <const Rule*>data_of(tree.rules)
        self.levels = <const uint16_t*>data_of(tree.levels)
        self.last_edge = np.zeros(tree.n_features, np.intp)
        self.steps, self.sums, self.flags = Buffer(), Buffer(), Buffer()

    cdef int integrate(self, points, weights) except -1:
        self.points, self.point_weights, self.n_points = points, weights, len(points)
        cdef Py_ssize_t n_steps = self.depth + 1, row_size = (1 + self.n_columns) * self.n_points
        cdef Py_ssize_t block_rows = MAX_SCRATCH_BYTES // (8 * n_steps * row_size)
        block_rows = max(1, min(block_rows, MAX_ROWS, self.out.shape[2]))
        self.lay_out(n_steps, block_rows)
        self.first_row = 0
        with nogil:
            while self.first_row < self.out.shape[2]:
                self.n_rows = min(block_rows, self.out.shape[2] - self.first_row)
                self.visit_nodes()
                self.first_row += self.n_rows
        return 0

    cdef int lay_out(self, Py_ssize_t n_steps, Py_ssize_t block_rows) except -1:
        cdef Py_ssize_t i, size = self.n_points * block_rows, stride = (1 + self.n_columns) * size
        cdef double* sums = <double*>reserve(self.sums, n_steps * stride * sizeof(double))
        cdef uint8_t* flags = <uint8_t*>reserve(self.flags, n_steps * self.n_columns)
        self.path = <Step*>reserve(self.steps, n_steps * sizeof(Step))
        for i in range(n_steps):
            self.path[i].reach, self.path[i].sums = sums + i * stride, sums + i * stride + size
            self.path[i].has_sum = flags + i * self.n_columns
        # The root stands in for the edge before a feature's first: g = 1 and h = 0.
        self.path.node, self.path.z = 0, 1
        for i in range(block_rows):
            self.path.follows[i] = 1
        for i in range(size):
            self.path.reach[i] = 1
        return 0

    cdef int visit_nodes(self) except -1 nogil:
        cdef const Rule* rule = self.rules
        cdef const uint16_t* levels = self.levels
        cdef const double* values = &self.values[0, 0]
        cdef Step* step = self.path
        cdef Py_ssize_t node
        for node in range(self.is_split.shape[0]):
            poll(&self.watch, self.n_rows + self.n_columns)
            step.node = node
            if self.is_split[node]:
                if node:
                    self.descend(step)
                self.route(step, rule, levels)
                for _ in range(1 + rule.n_surrogates):
                    rule, levels = rule + 1, levels + rule.n_levels
                step += 1
                step.is_left = True
                continue
            if any_nonzero(values, self.n_columns):
                self.descend(step)
                self.ascend(step, values)
            values += self.n_columns
            while not step.is_left and step > self.path + 1:
                step -= 1
                self.ascend(step, NULL)
            step.is_left = False
        return 0

    cdef void route(self, Step* step, const Rule* rule, const uint16_t* levels) noexcept nogil:
        cdef Py_ssize_t row, first = self.start + self.first_row
        step.split_feature = rule.feature
        memset(step.has_sum, 0, self.n_columns)
        for row in range(self.n_rows):
            step.goes_left[row] = self.X.goes_left(first + row, rule, levels)

    cdef void descend(self, Step* step) noexcept nogil:
        """Find a node's reach from its parent's, by putting one feature's new g for its old."""
        cdef const Step* parent = step - 1
        step.feature = parent.split_feature
        step.earlier, self.last_edge[step.feature] = self.last_edge[step.feature], step - self.path
        cdef const Step* earlier = self.path + step.earlier
        cdef double share = self.node_weights[step.node] / self.node_weights[parent.node]
        step.z = earlier.z * share

        cdef Py_ssize_t point, row, n = self.n_rows
        cdef uint8_t is_right = not step.is_left
        for row in range(n):
            step.follows[row] = earlier.follows[row] * (parent.goes_left[row] ^ is_right)
            step.leaves_here[row] = earlier.follows[row] - step.follows[row]

        # For a row that left the path at an earlier edge on this feature, g shrinks by `share`.
        cdef double t, old_g, if_follows, if_leaves
        cdef const double* above = parent.reach
        cdef double* reach = step.reach
        for point in range(self.n_points):
            t = self.points[point]
            old_g = earlier.z * (1 - t) + t
            if_follows = (step.z * (1 - t) + t) / old_g - share
            if_leaves = step.z * (1 - t) / old_g - share
            for row in range(n):
                reach[row] = above[row] * (
                    share + if_follows * step.follows[row] + if_leaves * step.leaves_here[row]
                )
            above, reach = above + n, reach + n

    cdef void ascend(self, Step* step, const double* leaf_values) noexcept nogil:
        """Credit the edge into a finished node, and pass the node's sums to its parent."""
        cdef double if_follows[MAX_POINTS]
        cdef double if_leaves[MAX_POINTS]
        cdef double t, old_h, old_z = self.path[step.earlier].z
        cdef Py_ssize_t point, column, size = self.n_points * self.n_rows
        self.last_edge[step.feature] = step.earlier
        for point in range(self.n_points):
            t = self.points[point]
            old_h = (1 - old_z) / (old_z * (1 - t) + t)
            if_follows[point] = (1 - step.z) / (step.z * (1 - t) + t) - old_h
            if_leaves[point] = -1 / (1 - t) - old_h
        for column in range(self.n_columns):
            if leaf_values == NULL:
                if step.has_sum[column]:
                    self.credit(step, column, step.sums + column * size, 1, if_follows, if_leaves)
            elif leaf_values[column] != 0:
                self.credit(step, column, step.reach, leaf_values[column], if_follows, if_leaves)

    cdef void credit(
        self, Step* step, Py_ssize_t column, const double* sums, double scale,
        const double* if_follows, const double* if_leaves,
    ) noexcept nogil:
        cdef Step* parent = step - 1
        cdef Py_ssize_t point, row, n = self.n_rows
        cdef double* above = parent.sums + column * self.n_points * n
        cdef double* out = &self.out[step.feature, column, self.first_row]
        cdef double follows, leaves, amount
        cdef double gain[MAX_ROWS]
        memset(gain, 0, n * sizeof(double))
        if not parent.has_sum[column]:
            parent.has_sum[column] = True
            memset(above, 0, self.n_points * n * sizeof(double))
        for point in range(self.n_points):
            follows = self.point_weights[point] * if_follows[point]
            leaves = self.point_weights[point] * if_leaves[point]
            for row in range(n):
                amount = scale * sums[row]
                above[row] += amount
                gain[row] += amount * (follows * step.follows[row] + leaves * step.leaves_here[row])
            sums, above = sums + n, above + n
        for row in range(n):
            out[row] += gain[row]


cdef inline bint any_nonzero(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if values[i] != 0:
            return True
    return False
