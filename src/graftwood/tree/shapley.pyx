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

The interaction of two features is the same integral with both of their h. So an edge's credit,
times the h that another feature has on the path above, is its part in that pair.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memset

from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.simd cimport inlined_int, inlined_void
from graftwood.tree.arrivals cimport Sums
from graftwood.tree.matrix cimport Matrix
from graftwood.tree.rules cimport Rule
from graftwood.tree.topology cimport sum_subtrees

from functools import lru_cache

import numpy as np
from scipy.special import roots_sh_legendre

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
    double inverse_g[MAX_POINTS]    # for a row with s = 1
    double follows[MAX_ROWS]        # s
    double leaves_here[MAX_ROWS]    # 1 if s falls to 0 at this edge
    Py_ssize_t split_feature
    uint8_t goes_left[MAX_ROWS]
    double* reach               # [point, row]
    double* sums                # [column, point, row]: value * reach over the leaves below
    uint8_t* has_sum            # [column]; most nodes have few classes below them


def shapley_sums(
    trees, columns, bint is_centred, X, Py_ssize_t start, Py_ssize_t stop, bint with_pairs
):
    """These rows' values, summed over the trees, of shape (n_features, 1, n_columns, n_rows).

    `columns` are positions in a leaf's flattened values. An offset in the values changes no result
    but costs digits; `is_centred` takes it out. Otherwise zeros stay zeros, and are skipped.

    `with_pairs` adds n_features to the second axis: [j, 1 + i] is the part of the interaction of
    i and j that is credited to j's edges.
    """
    sums = np.zeros((X.shape[1], 1 + with_pairs * X.shape[1], len(columns), stop - start))
    cdef Walk walk = Walk(columns, is_centred, Matrix(X), start, sums)
    for tree in trees:
        if tree.n_features != walk.X.n_features:
            raise ValueError(f"X has {X.shape[1]} features; the trees have {tree.n_features}.")
        walk.add_tree(tree)
    return sums


@lru_cache
def quadrature_passes(n_points):
    """Gauss-Legendre points and weights on [0, 1], a few at a time to bound the memory."""
    points, weights = roots_sh_legendre(n_points)
    starts = range(0, n_points, MAX_POINTS)
    return [(points[i : i + MAX_POINTS], weights[i : i + MAX_POINTS]) for i in starts]


@cython.final
cdef class Walk:
    """Takes blocks of rows through every node of a tree, in preorder."""

    cdef Matrix X
    cdef double[:, :, :, ::1] out
    cdef const Py_ssize_t[::1] columns
    cdef bint is_centred
    cdef Py_ssize_t start, n_columns
    cdef Py_ssize_t first_row, n_rows   # of the block, within `out`

    # The tree.
    cdef Py_ssize_t n_nodes, depth, leaf_size
    cdef const uint8_t* is_split
    cdef const Rule* rules
    cdef const uint16_t* levels
    cdef const double* values
    cdef double* node_weights

    # The pass.
    cdef Py_ssize_t n_points
    cdef const double* points
    cdef const double* point_weights
    cdef double h_off_path[MAX_POINTS]  # with s = 0, h does not depend on z

    cdef Step* path
    cdef Py_ssize_t[::1] last_edge      # for each feature, a depth on the current path, or 0
    cdef Py_ssize_t[::1] n_uses         # for each feature, its splits on the current path
    cdef double[::1] leaf               # the current leaf's columns
    cdef Buffer steps, sums, flags, weights
    cdef Watch watch

    def __init__(self, columns, bint is_centred, Matrix X, Py_ssize_t start, out):
        self.columns, self.n_columns, self.is_centred = columns, len(columns), is_centred
        self.X, self.start, self.out = X, start, out
        self.last_edge, self.n_uses = np.zeros((2, X.n_features), np.intp)
        self.leaf = np.empty(self.n_columns)
        self.steps, self.sums, self.flags, self.weights = Buffer(), Buffer(), Buffer(), Buffer()

    cdef int add_tree(self, tree) except -1:
        cdef Py_ssize_t n_leaves = len(tree.leaf_values)
        self.is_split, self.n_nodes = <const uint8_t*>data_of(tree.is_split), 2 * n_leaves - 1
        self.node_weights = <double*>reserve(self.weights, 3 * n_leaves * sizeof(double))
        sum_subtrees(
            self.is_split, <const double*>data_of(tree.leaf_weights), n_leaves, self.node_weights,
            self.node_weights + self.n_nodes,
        )
        self.rules = <const Rule*>data_of(tree.rules)
        self.levels = <const uint16_t*>data_of(tree.levels)
        self.values = <const double*>data_of(tree.leaf_values)
        self.leaf_size = tree.leaf_values.size // n_leaves
        if self.n_nodes > 1:
            for points, weights in quadrature_passes((self.measure_paths() + 1) // 2):
                self.points, self.n_points = <const double*>data_of(points), len(points)
                self.point_weights = <const double*>data_of(weights)
                self.integrate()
        return 0

    cdef Py_ssize_t measure_paths(self) except -1:
        """Set the depth, and return the most distinct features on a path."""
        cdef const Rule* rule = self.rules
        # The feature of each split above; its complement once the path has turned right there.
        cdef int32_t* above = <int32_t*>reserve(self.flags, self.n_nodes * sizeof(int32_t))
        cdef Py_ssize_t node, depth = 0, n_distinct = 0, max_distinct = 0
        self.depth = 0
        for node in range(self.n_nodes):
            if self.is_split[node]:
                above[depth] = rule.feature
                n_distinct += self.n_uses[rule.feature] == 0
                self.n_uses[rule.feature] += 1
                rule, depth = rule + 1 + rule.n_surrogates, depth + 1
                continue
            self.depth, max_distinct = max(self.depth, depth), max(max_distinct, n_distinct)
            while depth and above[depth - 1] < 0:
                depth -= 1
                self.n_uses[~above[depth]] -= 1
                n_distinct -= self.n_uses[~above[depth]] == 0
            if depth:
                above[depth - 1] = ~above[depth - 1]
        return max_distinct

    cdef int integrate(self) except -1:
        cdef Py_ssize_t n_steps = self.depth + 1, row_size = (1 + self.n_columns) * self.n_points
        cdef Py_ssize_t block_rows = MAX_SCRATCH_BYTES // (8 * n_steps * row_size)
        block_rows = max(1, min(block_rows, MAX_ROWS, self.out.shape[3]))
        self.lay_out(n_steps, block_rows)
        self.first_row = 0
        with nogil:
            while self.first_row < self.out.shape[3]:
                self.n_rows = min(block_rows, self.out.shape[3] - self.first_row)
                if self.n_rows == 1:  # a copy of the code in which the loops over rows vanish
                    self.visit_nodes(1)
                else:
                    self.visit_nodes(self.n_rows)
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
        for i in range(self.n_points):
            self.path.inverse_g[i] = 1
            self.h_off_path[i] = -1 / (1 - self.points[i])
        for i in range(size):
            self.path.reach[i] = 1
        return 0

    cdef inline inlined_int visit_nodes(self, Py_ssize_t n) except -1 nogil:
        cdef const Rule* rule = self.rules
        cdef const uint16_t* levels = self.levels
        cdef const double* values = self.values
        cdef Step* step = self.path
        cdef Py_ssize_t node
        for node in range(self.n_nodes):
            poll(&self.watch, n + self.n_columns)
            step.node = node
            if self.is_split[node]:
                if node:
                    self.descend(step, n)
                self.route(step, rule, levels, n)
                for _ in range(1 + rule.n_surrogates):
                    rule, levels = rule + 1, levels + rule.n_levels
                step += 1
                step.is_left = True
                continue
            if self.read_leaf(values):
                self.descend(step, n)
                self.ascend(step, &self.leaf[0], n)
            values += self.leaf_size
            while not step.is_left and step > self.path + 1:
                step -= 1
                self.ascend(step, NULL, n)
            step.is_left = False
        return 0

    cdef bint read_leaf(self, const double* values) noexcept nogil:
        """Return whether it has anything to contribute."""
        cdef Py_ssize_t i, column
        cdef bint counts = False
        for i in range(self.n_columns):
            column = self.columns[i]
            self.leaf[i] = values[column] - (self.values[column] if self.is_centred else 0)
            counts |= self.leaf[i] != 0
        return counts

    cdef inline inlined_void route(
        self, Step* step, const Rule* rule, const uint16_t* levels, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t row, first = self.start + self.first_row
        step.split_feature = rule.feature
        memset(step.has_sum, 0, self.n_columns)
        for row in range(n):
            step.goes_left[row] = self.X.goes_left(first + row, rule, levels)

    cdef inline inlined_void descend(self, Step* step, Py_ssize_t n) noexcept nogil:
        """Find a node's reach from its parent's, by putting one feature's new g for its old."""
        cdef const Step* parent = step - 1
        step.feature = parent.split_feature
        step.earlier, self.last_edge[step.feature] = self.last_edge[step.feature], step - self.path
        cdef const Step* earlier = self.path + step.earlier
        cdef double share = self.node_weights[step.node] / self.node_weights[parent.node]
        step.z = earlier.z * share

        cdef Py_ssize_t point, row
        cdef uint8_t is_right = not step.is_left
        for row in range(n):
            step.follows[row] = earlier.follows[row] * (parent.goes_left[row] ^ is_right)
            step.leaves_here[row] = earlier.follows[row] - step.follows[row]

        # For a row that left the path at an earlier edge on this feature, g shrinks by `share`.
        cdef double t, g_off_path, if_follows, if_leaves
        cdef const double* above = parent.reach
        cdef double* reach = step.reach
        for point in range(self.n_points):
            t = self.points[point]
            g_off_path = step.z * (1 - t)
            step.inverse_g[point] = 1 / (g_off_path + t)
            if_follows = (g_off_path + t) * earlier.inverse_g[point] - share
            if_leaves = g_off_path * earlier.inverse_g[point] - share
            for row in range(n):
                reach[row] = above[row] * (
                    share + if_follows * step.follows[row] + if_leaves * step.leaves_here[row]
                )
            above, reach = above + n, reach + n

    cdef inline inlined_void ascend(
        self, Step* step, const double* leaf, Py_ssize_t n
    ) noexcept nogil:
        """Credit the edge into a finished node, and pass the node's sums to its parent."""
        cdef double if_follows[MAX_POINTS]
        cdef double if_leaves[MAX_POINTS]
        cdef const Step* earlier = self.path + step.earlier
        cdef const double* sums
        cdef double* out
        cdef double weight, old_h, scale
        cdef Py_ssize_t point, column, size = self.n_points * n
        self.last_edge[step.feature] = step.earlier
        for point in range(self.n_points):
            weight, old_h = self.point_weights[point], (1 - earlier.z) * earlier.inverse_g[point]
            if_follows[point] = weight * ((1 - step.z) * step.inverse_g[point] - old_h)
            if_leaves[point] = weight * (self.h_off_path[point] - old_h)
        for column in range(self.n_columns):
            if leaf == NULL and step.has_sum[column]:
                sums, scale = step.sums + column * size, 1
            elif leaf != NULL and leaf[column] != 0:
                sums, scale = step.reach, leaf[column]
            else:
                continue
            out = &self.out[step.feature, 0, column, self.first_row]
            self.credit(step, column, sums, scale, if_follows, if_leaves, out, n)

    cdef inline inlined_void credit(
        self, Step* step, Py_ssize_t column, const double* sums, double scale,
        const double* if_follows, const double* if_leaves, Sums out, Py_ssize_t n,
    ) noexcept nogil:
        cdef Step* parent = step - 1
        cdef Py_ssize_t point, row
        cdef double* above = parent.sums + column * self.n_points * n
        cdef double follows, leaves, amount
        if self.out.shape[1] > 1:
            self.credit_pairs(step, column, sums, scale, if_follows, if_leaves)
        if not parent.has_sum[column]:
            parent.has_sum[column] = True
            memset(above, 0, self.n_points * n * sizeof(double))
        for point in range(self.n_points):
            follows, leaves = if_follows[point], if_leaves[point]
            for row in range(n):
                amount = scale * sums[row]
                above[row] += amount
                out[row] += amount * (follows * step.follows[row] + leaves * step.leaves_here[row])
            sums, above = sums + n, above + n

    cdef void credit_pairs(
        self, const Step* step, Py_ssize_t column, const double* sums, double scale,
        const double* if_follows, const double* if_leaves,
    ) noexcept nogil:
        cdef double credits[MAX_POINTS][MAX_ROWS]
        cdef double off_path[MAX_ROWS]  # the result for a feature whose s is 0
        cdef Py_ssize_t point, row, depth, n = self.n_rows
        cdef double follows, leaves, h
        memset(off_path, 0, n * sizeof(double))
        for point in range(self.n_points):
            follows, leaves = scale * if_follows[point], scale * if_leaves[point]
            h = self.h_off_path[point]
            for row in range(n):
                credits[point][row] = sums[point * n + row] * (
                    follows * step.follows[row] + leaves * step.leaves_here[row]
                )
                off_path[row] += credits[point][row] * h

        cdef double on_path[MAX_ROWS]
        cdef const Step* other
        cdef double* out
        for depth in range(1, step - self.path):
            other = self.path + depth
            if other.feature == step.feature or self.last_edge[other.feature] != depth:
                continue
            memset(on_path, 0, n * sizeof(double))
            for point in range(self.n_points):
                h = (1 - other.z) * other.inverse_g[point]
                for row in range(n):
                    on_path[row] += credits[point][row] * h
            out = &self.out[step.feature, 1 + other.feature, column, self.first_row]
            for row in range(n):
                out[row] += off_path[row] + other.follows[row] * (on_path[row] - off_path[row])
