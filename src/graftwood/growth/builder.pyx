"""Grow a tree node by node, and write it out in preorder."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t

from graftwood.criteria.base cimport Criteria
from graftwood.growth.contest cimport Limits
from graftwood.growth.frontier cimport Bud, move_first_to_end, sift_up
from graftwood.growth.node cimport Node, NodeLoader
from graftwood.growth.partition cimport MISSING_UNDECIDED, Partitioner
from graftwood.growth.rulebook cimport Place, Rulebook
from graftwood.growth.splitter cimport Splitter
from graftwood.growth.table cimport CodedTable
from graftwood.memory cimport Buffer, data_of, reserve, to_array
from graftwood.randomness cimport random_bits
from graftwood.tree.rules cimport MISSING_LEFT, Rule

import numpy as np

BOOL, INT32 = np.dtype(np.bool_), np.dtype(np.int32)


cdef struct Record:
    double impurity, weight
    Place rule
    int32_t n_rows
    int32_t left    # 0 for a leaf; the right child comes straight after the left


cdef struct Arrays:
    uint8_t* is_split
    double* impurity
    int32_t* sizes
    double* weights
    double* bounds


@cython.final
cdef class Builder:
    """The working memory to grow trees from one table, one after another."""

    cdef NodeLoader loader
    cdef Splitter splitter
    cdef Partitioner partitioner
    cdef Rulebook book, ordered_book
    cdef Buffer row_buffer, records, bounds, buds
    cdef int32_t* rows
    cdef Py_ssize_t n_nodes, n_buds
    cdef Py_ssize_t max_depth, max_leaves, min_split_rows, min_leaf_rows
    cdef double min_weight_fraction, min_decrease, min_leaf_weight, min_gain
    cdef bint is_monotonic

    def __init__(self, CodedTable table, y, n_classes, method, settings):
        self.is_monotonic = settings.directions is not None
        self.loader = NodeLoader(y, n_classes, method, self.is_monotonic or table.has_categories)
        self.splitter = Splitter(table, self.loader, settings)
        self.partitioner = Partitioner(self.splitter)
        self.book, self.ordered_book = Rulebook(), Rulebook()
        self.row_buffer, self.records = Buffer(), Buffer()
        self.bounds, self.buds = Buffer(), Buffer()
        self.rows = <int32_t*>reserve(self.row_buffer, (table.n_rows + 1) * sizeof(int32_t))
        self.max_depth, self.max_leaves = settings.max_depth, settings.max_leaves
        self.min_split_rows = max(settings.min_split_rows, 2 * settings.min_leaf_rows)
        # Every candidate has a row on each side, so a limit of one needs no counting.
        self.min_leaf_rows = settings.min_leaf_rows if settings.min_leaf_rows > 1 else 0
        self.min_weight_fraction = settings.min_weight_fraction
        self.min_decrease = settings.min_decrease

    def build(self, const double[::1] weights, uint64_t seed, Criteria criterion):
        """Return the tree's arrays, as `Tree` takes them, and its rows in order of leaf."""
        cdef Py_ssize_t n_rows = self.loader.start_tree(weights, criterion, self.rows)
        with nogil:
            self.splitter.start_tree()
            self.book.end, self.n_nodes, self.n_buds = Place(0, 0), 0, 0
            self.add_nodes(1)
            self.examine(Bud(0, 0, 0, n_rows, 0, 0, seed, 0, -INFINITY, INFINITY))
            while self.n_buds and (self.n_nodes + 1) // 2 != self.max_leaves:
                if self.max_leaves:
                    move_first_to_end(<Bud*>self.buds.data, self.n_buds)
                self.n_buds -= 1
                self.branch((<Bud*>self.buds.data)[self.n_buds])
        return self.export(), to_array(self.row_buffer, n_rows, INT32)

    cdef inline Record* record(self, Py_ssize_t node) noexcept nogil:
        return <Record*>self.records.data + node

    cdef int add_nodes(self, Py_ssize_t n_new) except -1 nogil:
        self.n_nodes += n_new
        reserve(self.records, self.n_nodes * sizeof(Record))
        if self.is_monotonic:
            reserve(self.bounds, 2 * self.n_nodes * sizeof(double))
        return 0

    cdef int branch(self, Bud parent) except -1 nogil:
        cdef Bud left = parent, right = parent
        self.record(parent.node).left = left.node = self.n_nodes
        right.node = left.node + 1
        self.add_nodes(2)
        left.depth = right.depth = parent.depth + 1
        left.n_rows = parent.n_left
        right.start, right.n_rows = parent.start + parent.n_left, parent.n_rows - parent.n_left
        left.seed, right.seed = random_bits(&parent.seed), random_bits(&parent.seed)
        cdef double middle
        if parent.direction:
            middle = (
                self.loader.mean(self.rows + left.start, left.n_rows) / 2
                + self.loader.mean(self.rows + right.start, right.n_rows) / 2
            )
            middle = min(max(middle, parent.lowest_mean), parent.highest_mean)
            if parent.direction > 0:
                left.highest_mean = right.lowest_mean = middle
            else:
                left.lowest_mean = right.highest_mean = middle
        self.examine(right)
        return self.examine(left)

    cdef int examine(self, Bud bud) except -1 nogil:
        """Record a node. If it has a split, divide its rows and put it on the frontier."""
        cdef const Node* node = &self.loader.node
        self.loader.load(self.rows + bud.start, bud.n_rows)
        self.record(bud.node)[0] = Record(node.impurity, node.weight, self.book.end, bud.n_rows, 0)
        if self.is_monotonic:
            (<double*>self.bounds.data)[2 * bud.node] = bud.lowest_mean
            (<double*>self.bounds.data)[2 * bud.node + 1] = bud.highest_mean
        if bud.node == 0:
            self.min_leaf_weight = self.min_weight_fraction * node.weight
            self.min_gain = self.min_decrease / self.loader.y_unit / self.loader.y_unit * node.weight
        if (
            node.is_pure
            or bud.depth >= self.max_depth
            or bud.n_rows < self.min_split_rows
            or node.weight < 2 * self.min_leaf_weight
        ):
            return 0
        self.splitter.contest.limits = Limits(
            self.min_leaf_rows, self.min_leaf_weight, bud.lowest_mean, bud.highest_mean
        )
        self.splitter.find(random_bits(&bud.seed))
        bud.gain = self.splitter.best.gain
        # A split that gains nothing may still lead to ones that do, so rounding must not stop it.
        if self.splitter.best.feature < 0 or bud.gain + 100 * node.noise < self.min_gain:
            return 0
        bud.direction = self.splitter.directions[self.splitter.best.feature]
        bud.n_left = self.partitioner.divide(self.rows + bud.start, self.book)
        cdef Bud* buds = <Bud*>reserve(self.buds, (self.n_buds + 1) * sizeof(Bud))
        buds[self.n_buds] = bud
        if self.max_leaves:
            sift_up(buds, self.n_buds)
        self.n_buds += 1
        return 0

    cdef tuple export(self):
        cdef Py_ssize_t n_leaves = (self.n_nodes + 1) // 2
        is_split, impurity = np.empty(self.n_nodes, BOOL), np.empty(self.n_nodes)
        sizes, weights = np.empty(n_leaves, INT32), np.empty(n_leaves)
        bounds = np.empty((n_leaves, 2)) if self.is_monotonic else None
        cdef Arrays arrays = Arrays(
            <uint8_t*>data_of(is_split), <double*>data_of(impurity), <int32_t*>data_of(sizes),
            <double*>data_of(weights), NULL,
        )
        if self.is_monotonic:
            arrays.bounds = <double*>data_of(bounds)
        with nogil:
            self.write_preorder(arrays)
        rules, levels = self.ordered_book.to_arrays()
        return self.splitter.table.n_features, is_split, impurity, rules, levels, sizes, weights, bounds

    cdef int write_preorder(self, Arrays out) except -1 nogil:
        cdef int32_t* stack = <int32_t*>reserve(self.buds, self.n_nodes * sizeof(int32_t))
        cdef Py_ssize_t i, node, leaf = 0, n_stacked = 1
        cdef const Record* record
        cdef Rule* rule
        stack[0], self.ordered_book.end = 0, Place(0, 0)
        for i in range(self.n_nodes):
            n_stacked -= 1
            node = stack[n_stacked]
            record = self.record(node)
            out.is_split[i] = record.left > 0
            out.impurity[i] = record.impurity * self.loader.y_unit * self.loader.y_unit
            if record.left:
                stack[n_stacked], stack[n_stacked + 1] = record.left + 1, record.left
                n_stacked += 2
                rule = self.ordered_book.copy_split(self.book, record.rule)
                if rule.flags == MISSING_UNDECIDED:
                    rule.flags = MISSING_LEFT * (
                        self.record(record.left).weight > self.record(record.left + 1).weight
                    )
            else:
                out.sizes[leaf] = record.n_rows
                out.weights[leaf] = record.weight * self.loader.weight_unit
                if self.is_monotonic:
                    out.bounds[2 * leaf] = (<double*>self.bounds.data)[2 * node]
                    out.bounds[2 * leaf + 1] = (<double*>self.bounds.data)[2 * node + 1]
                leaf += 1
        return 0
