"""Grow a tree node by node, and write it out in preorder."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t

from graftwood.criteria.base cimport Criteria
from graftwood.growth.contest cimport Limits
from graftwood.growth.frontier cimport Bud, move_first_to_end, sift_up
from graftwood.growth.node cimport VIRTUAL, Node, NodeLoader
from graftwood.growth.partition cimport Partitioner, finish_rule
from graftwood.growth.presorted cimport Lists, Presorter, Stretch, left_lists, right_lists
from graftwood.growth.rulebook cimport Place, Rulebook, copy_split
from graftwood.growth.samples cimport Sample
from graftwood.growth.splitter cimport Splitter
from graftwood.growth.table cimport CodedTable
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.randomness cimport random_bits
from graftwood.tree.rules cimport Rule

import numpy as np

from graftwood.growth.presorted import max_presorted

BOOL, INT32 = np.dtype(np.bool_), np.dtype(np.int32)


cdef struct Record:
    double impurity, weight
    Place rule
    const Sample* samples
    int32_t n_rows
    int32_t left    # 0 for a leaf; the right child comes straight after the left


cdef struct Arrays:
    uint8_t* is_split
    double* impurity
    int32_t* sizes
    double* weights
    int32_t* rows
    double* bounds


@cython.final
cdef class Builder:
    """The working memory to grow trees from one table, one after another."""

    cdef NodeLoader loader
    cdef Splitter splitter
    cdef Partitioner partitioner
    cdef Presorter presorter
    cdef Rulebook book, ordered_book
    cdef Buffer sample_buffer, records, bounds, buds
    cdef Sample* samples[2]
    cdef Py_ssize_t n_nodes, n_buds
    cdef Py_ssize_t max_depth, max_leaves, min_split_rows, min_leaf_rows, max_listed_rows
    cdef double min_weight_fraction, min_decrease, min_leaf_weight, min_gain
    cdef bint is_monotonic

    def __init__(self, CodedTable table, y, n_classes, method, settings):
        self.is_monotonic = settings.directions is not None
        self.loader = NodeLoader(y, n_classes, method, self.is_monotonic or table.has_categories)
        self.min_split_rows = max(settings.min_split_rows, 2 * settings.min_leaf_rows)
        self.presorter = Presorter(table, max(self.min_split_rows, 3), max_presorted(table, settings))
        self.splitter = Splitter(table, self.loader, self.presorter, settings)
        self.partitioner = Partitioner(self.splitter)
        self.book, self.ordered_book = Rulebook(), Rulebook()
        self.sample_buffer, self.records = Buffer(), Buffer()
        self.bounds, self.buds = Buffer(), Buffer()
        self.samples[0] = <Sample*>reserve(self.sample_buffer, 2 * (table.n_rows + 1) * sizeof(Sample))
        self.samples[1] = self.samples[0] + table.n_rows + 1
        self.max_depth, self.max_leaves = settings.max_depth, settings.max_leaves
        # Every candidate has a row on each side, so a limit of one needs no counting.
        self.min_leaf_rows = settings.min_leaf_rows if settings.min_leaf_rows > 1 else 0
        self.min_weight_fraction = settings.min_weight_fraction
        self.min_decrease = settings.min_decrease
        self.splitter.contest.is_limited = (
            self.min_leaf_rows or self.min_weight_fraction or self.is_monotonic
        )

    def build(self, const double[::1] weights, uint64_t seed, Criteria criterion):
        """Return the tree's arrays, as `Tree` takes them, and its rows in order of leaf."""
        cdef Py_ssize_t n_rows = self.loader.start_tree(weights, criterion, self.samples[0])
        # Lists offer every threshold. The dearer that is, the sooner pruning does better.
        self.max_listed_rows = self.presorter.max_rows
        if self.loader.method < VIRTUAL:
            self.max_listed_rows = min(self.max_listed_rows, 4096)
        elif self.loader.method == VIRTUAL and not self.loader.needs_rows:
            self.max_listed_rows = min(self.max_listed_rows, 100)
        cdef Bud root
        root.node = root.depth = root.start = 0
        root.n_rows, root.n_labels, root.seed = n_rows, self.loader.n_classes, random_bits(&seed)
        root.lowest_mean, root.highest_mean, root.lists = -INFINITY, INFINITY, Lists(NULL, NULL)
        with nogil:
            self.splitter.start_tree(seed)
            self.book.end, self.n_nodes, self.n_buds = Place(0, 0), 0, 0
            self.add_nodes(1)
            if self.max_leaves:
                self.grow_best_first(&root)
            else:
                self.grow_depth_first(&root)
        return self.export(n_rows)

    cdef int grow_depth_first(self, Bud* bud) except -1 nogil:
        while True:
            if self.examine(bud):
                self.branch(bud, self.new_bud())
            elif self.n_buds:
                self.n_buds -= 1
                bud[0] = (<Bud*>self.buds.data)[self.n_buds]
            else:
                return 0

    cdef int grow_best_first(self, Bud* bud) except -1 nogil:
        cdef Bud right
        self.enqueue(bud)
        while self.n_buds and (self.n_nodes + 1) // 2 < self.max_leaves:
            move_first_to_end(<Bud*>self.buds.data, self.n_buds)
            self.n_buds -= 1
            bud[0] = (<Bud*>self.buds.data)[self.n_buds]
            self.branch(bud, &right)
            self.enqueue(bud)
            self.enqueue(&right)
        return 0

    cdef int enqueue(self, Bud* bud) except -1 nogil:
        if self.examine(bud):
            self.new_bud()[0] = bud[0]
            sift_up(<Bud*>self.buds.data, self.n_buds - 1)
        return 0

    cdef inline Bud* new_bud(self) except NULL nogil:
        self.n_buds += 1
        return <Bud*>reserve(self.buds, self.n_buds * sizeof(Bud)) + self.n_buds - 1

    cdef inline Record* record(self, Py_ssize_t node) noexcept nogil:
        return <Record*>self.records.data + node

    cdef inline Sample* samples_of(self, const Bud* bud) noexcept nogil:
        """A split moves its samples to the same place in the other array."""
        return self.samples[bud.depth & 1] + bud.start

    cdef inline int add_nodes(self, Py_ssize_t n_new) except -1 nogil:
        self.n_nodes += n_new
        reserve(self.records, self.n_nodes * sizeof(Record))
        if self.is_monotonic:
            reserve(self.bounds, 2 * self.n_nodes * sizeof(double))
        return 0

    cdef inline int branch(self, Bud* left, Bud* right) except -1 nogil:
        """Turn `left`, which holds a node that has a split, into its left child."""
        self.record(left.node).left = self.n_nodes
        right.node, right.depth, right.n_labels = self.n_nodes + 1, left.depth + 1, left.n_labels
        right.start, right.n_rows = left.start + left.n_left, left.n_rows - left.n_left
        right.lowest_mean, right.highest_mean = left.lowest_mean, left.highest_mean
        right.seed = random_bits(&left.seed)
        left.node, left.depth, left.n_rows = self.n_nodes, left.depth + 1, left.n_left
        right.lists = right_lists(left.lists)
        if left.lists.keys != NULL:
            left.lists = left_lists(self.presorter, left.lists, right.n_rows)
        cdef double middle
        if left.direction:
            middle = (
                self.loader.mean(self.samples_of(left), left.n_rows) / 2
                + self.loader.mean(self.samples_of(right), right.n_rows) / 2
            )
            middle = min(max(middle, left.lowest_mean), left.highest_mean)
            if left.direction > 0:
                left.highest_mean = right.lowest_mean = middle
            else:
                left.lowest_mean = right.highest_mean = middle
        return self.add_nodes(2)

    cdef int examine(self, Bud* bud) except -1 nogil:
        """Record a node. If it has a split, divide its samples and return True."""
        cdef const Node* node = &self.loader.node
        self.loader.load(self.samples_of(bud), bud.n_rows, bud.n_labels)
        self.record(bud.node)[0] = Record(
            node.impurity, node.weight, self.book.end, node.samples, bud.n_rows, 0
        )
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
            return False
        cdef Stretch here = Stretch(bud.start, bud.start + bud.n_rows)
        if bud.n_rows < self.presorter.min_rows:
            bud.lists = Lists(NULL, NULL)
        elif (
            bud.lists.keys == NULL
            and bud.n_rows <= self.max_listed_rows
            and self.max_depth - bud.depth > 3
        ):
            bud.lists = self.presorter.sort(
                node.samples, here, self.partitioner.codes, self.splitter.scanner.keys
            )
        self.splitter.contest.limits = Limits(
            self.min_leaf_rows, self.min_leaf_weight, bud.lowest_mean, bud.highest_mean
        )
        self.splitter.find(here, bud.lists.keys, random_bits(&bud.seed))
        bud.gain = self.splitter.best.gain
        # A split that gains nothing may still lead to ones that do, so rounding must not stop it.
        if self.splitter.best.feature < 0 or bud.gain + 100 * node.noise < self.min_gain:
            return False
        bud.direction, bud.n_labels = self.splitter.directions[self.splitter.best.feature], node.width
        bud.n_left = self.partitioner.divide(self.samples[~bud.depth & 1] + bud.start, self.book)
        if bud.lists.keys != NULL and (
            max(bud.n_left, bud.n_rows - bud.n_left) >= self.presorter.min_rows
        ):
            self.presorter.divide(
                bud.lists, here, self.partitioner.codes, self.partitioner.cut, bud.n_left
            )
        return True

    cdef tuple export(self, Py_ssize_t n_rows):
        cdef Py_ssize_t n_leaves = (self.n_nodes + 1) // 2
        is_split, impurity = np.empty(self.n_nodes, BOOL), np.empty(self.n_nodes)
        sizes, weights = np.empty(n_leaves, INT32), np.empty(n_leaves)
        rows = np.empty(n_rows, INT32)
        bounds = np.empty((n_leaves, 2)) if self.is_monotonic else None
        cdef Arrays arrays = Arrays(
            <uint8_t*>data_of(is_split), <double*>data_of(impurity), <int32_t*>data_of(sizes),
            <double*>data_of(weights), <int32_t*>data_of(rows), NULL,
        )
        if self.is_monotonic:
            arrays.bounds = <double*>data_of(bounds)
        with nogil:
            self.write_preorder(arrays)
        rules, levels = self.ordered_book.to_arrays()
        n_features = self.splitter.table.n_features
        return (n_features, is_split, impurity, rules, levels, sizes, weights, bounds), rows

    cdef int write_preorder(self, Arrays out) except -1 nogil:
        cdef int32_t* stack = <int32_t*>reserve(self.buds, self.n_nodes * sizeof(int32_t))
        cdef Py_ssize_t i, j, node, leaf = 0, n_stacked = 1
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
                rule = copy_split(self.ordered_book, self.book, record.rule)
                finish_rule(
                    rule, &self.splitter.table.columns[rule.feature],
                    self.record(record.left).weight > self.record(record.left + 1).weight,
                )
            else:
                for j in range(record.n_rows):
                    out.rows[j] = record.samples[j].row
                out.rows += record.n_rows
                out.sizes[leaf] = record.n_rows
                out.weights[leaf] = record.weight * self.loader.weight_unit
                if self.is_monotonic:
                    out.bounds[2 * leaf] = (<double*>self.bounds.data)[2 * node]
                    out.bounds[2 * leaf + 1] = (<double*>self.bounds.data)[2 * node + 1]
                leaf += 1
        return 0
