"""The nodes of a growing tree, in the order in which they were made."""

cimport cython
from libc.stdint cimport uint8_t

from graftwood.growth.partition cimport close_gaps, decide_missing
from graftwood.growth.split_store cimport copy_split, is_heavier, rule_at
from graftwood.memory cimport data_of
from graftwood.tree.rules cimport Rule

import numpy as np

from graftwood.tree.tree import UNFILLED

BOOL, INT32 = np.dtype(np.bool_), np.dtype(np.int32)


cdef struct Arrays:
    uint8_t* is_split
    double* impurity
    int32_t* sizes
    double* weights
    int32_t* rows
    Bounds* bounds
    double* gains


@cython.final
cdef class NodeStore:
    def __init__(self, RankedMatrix table, bint has_extras, bint has_bounds):
        self.table, self.has_extras, self.has_bounds = table, has_extras, has_bounds
        self.splits, self.ordered_splits = SplitStore(), SplitStore()
        self.records, self.extras, self.stack = Buffer(), Buffer(), Buffer()

    cdef int graft(self, Py_ssize_t node, NodeStore subtree) except -1:
        """Put another store's tree in the place of a node. The GIL keeps threads apart."""
        cdef Py_ssize_t i, offset = self.n_nodes - 1
        cdef NodeRecord record
        cdef RuleIndex place
        add_nodes(self, subtree.n_nodes - 1)
        for i in range(subtree.n_nodes):
            record = record_of(subtree, i)[0]
            if record.left:
                place = self.splits.end
                copy_split(self.splits, subtree.splits, record.rule)
                record.left, record.rule = record.left + offset, place
            record_of(self, node)[0] = record
            if self.has_extras:
                extras_of(self, node)[0] = extras_of(subtree, i)[0]
            node = offset + i + 1
        return 0

    cdef const int32_t* features_above(self, Py_ssize_t node, Py_ssize_t depth) except NULL nogil:
        """From the root down. The store must hold the whole tree."""
        cdef int32_t* features = <int32_t*>reserve(self.stack, depth * sizeof(int32_t))
        while depth:
            node, depth = extras_of(self, node).parent, depth - 1
            features[depth] = rule_at(self.splits, record_of(self, node).rule).feature
        return features

    cdef tuple export(self, double weight_unit, bint with_gains):
        """Return the tree's arrays, as `Tree` takes them, and its rows in order of leaf."""
        cdef Py_ssize_t n_leaves = (self.n_nodes + 1) // 2
        is_split, impurity = np.empty(self.n_nodes, BOOL), np.empty(self.n_nodes)
        sizes, weights = np.empty(n_leaves, INT32), np.empty(n_leaves)
        rows = np.empty(record_of(self, 0).n_rows, INT32)
        bounds = np.empty((n_leaves, 2)) if self.has_bounds else None
        gains = np.empty(n_leaves - 1) if with_gains else None
        cdef Arrays arrays = Arrays(
            <uint8_t*>data_of(is_split), <double*>data_of(impurity), <int32_t*>data_of(sizes),
            <double*>data_of(weights), <int32_t*>data_of(rows), NULL, NULL,
        )
        if self.has_bounds:
            arrays.bounds = <Bounds*>data_of(bounds)
        if with_gains:
            arrays.gains = <double*>data_of(gains)
        with nogil:
            write_preorder(self, arrays, weight_unit)
        rules, levels = self.ordered_splits.to_arrays()
        fields = self.table.n_features, is_split, impurity, rules, levels, sizes, weights, bounds
        return (*fields, UNFILLED, None, gains), rows


cdef int write_preorder(NodeStore self, Arrays out, double weight_unit) except -1 nogil:
    cdef int32_t* stack = <int32_t*>reserve(self.stack, self.n_nodes * sizeof(int32_t))
    cdef Py_ssize_t i, j, node, leaf = 0, n_stacked = 1
    cdef const NodeRecord* record
    cdef Rule* rule
    stack[0], self.ordered_splits.end = 0, RuleIndex(0, 0)
    for i in range(self.n_nodes):
        n_stacked -= 1
        node = stack[n_stacked]
        record = record_of(self, node)
        out.is_split[i], out.impurity[i] = record.left > 0, record.impurity
        if record.left:
            stack[n_stacked], stack[n_stacked + 1] = record.left + 1, record.left
            n_stacked += 2
            rule = copy_split(self.ordered_splits, self.splits, record.rule)
            decide_missing(rule, is_heavier(record_of(self, record.left).weight, record.weight))
            if out.gains != NULL:
                out.gains[i - leaf] = extras_of(self, node).gain
        else:
            for j in range(record.n_rows):
                out.rows[j] = record.samples[j].row
            out.rows += record.n_rows
            out.sizes[leaf], out.weights[leaf] = record.n_rows, record.weight * weight_unit
            if self.has_bounds:
                out.bounds[leaf] = extras_of(self, node).bounds
            leaf += 1
    close_gaps(<Rule*>self.ordered_splits.rules.data, self.ordered_splits.end.rule, self.table)
    return 0
