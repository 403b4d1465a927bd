"""Single passes over nodes in preorder. Going backwards meets children before their parent."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.tree.rules cimport Rule

import numpy as np

INT32 = np.dtype(np.int32)

ctypedef fused Index:
    int32_t
    int64_t


def right_children(const uint8_t[::1] is_split):
    """Each node's right child; -1 at leaves."""
    cdef Py_ssize_t node, n_waiting = 0, n_nodes = is_split.shape[0]
    result = np.full(n_nodes, -1, np.intp)
    cdef Py_ssize_t[::1] right = result, waiting = np.empty(n_nodes, np.intp)
    for node in range(n_nodes):
        if is_split[node]:
            waiting[n_waiting] = node
            n_waiting += 1
        elif n_waiting:
            n_waiting -= 1
            right[waiting[n_waiting]] = node + 1
    return result


def depths(const Py_ssize_t[::1] right):
    result = np.zeros(right.shape[0], np.int32)
    cdef int32_t[::1] depth = result
    cdef Py_ssize_t node
    for node in range(right.shape[0]):
        if right[node] >= 0:
            depth[node + 1] = depth[right[node]] = depth[node] + 1
    return result


def subtree_sums(const uint8_t[::1] is_split, const Amount[::1] at_leaves):
    """For each node, the total of an amount over the leaves below it."""
    result = np.empty(is_split.shape[0])
    cdef double[::1] total = result, spare = np.empty(at_leaves.shape[0])
    sum_subtrees(&is_split[0], &at_leaves[0], at_leaves.shape[0], &total[0], &spare[0])
    return result


def average_upward(const Py_ssize_t[::1] right, const double[::1] weight, double[:, ::1] value):
    """Set each split's value to the weighted mean of its children's."""
    cdef Py_ssize_t node, k
    cdef double left_share, right_share
    for node in reversed(range(right.shape[0])):
        if right[node] >= 0:
            left_share = weight[node + 1] / weight[node]
            right_share = weight[right[node]] / weight[node]
            for k in range(value.shape[1]):
                value[node, k] = (
                    left_share * value[node + 1, k] + right_share * value[right[node], k]
                )


def primary_rules(const Rule[::1] rules):
    """The positions of the rules that are not surrogates."""
    cdef Py_ssize_t rule = 0, n_found = 0
    result = np.empty(rules.shape[0], np.intp)
    cdef Py_ssize_t[::1] found = result
    while rule < rules.shape[0]:
        found[n_found] = rule
        n_found += 1
        rule += 1 + rules[rule].n_surrogates
    return result[:n_found]


def write_paths(
    const Py_ssize_t[::1] right, const Py_ssize_t[:] ends, const Py_ssize_t[:] starts,
    Py_ssize_t first_node, Index[::1] out,
):
    """Write the nodes from the root to `ends[i]` at `starts[i]`, numbered from `first_node`."""
    cdef Py_ssize_t i, place, node
    with nogil:
        for i in range(ends.shape[0]):
            node, place = 0, starts[i]
            out[place] = first_node
            while node != ends[i]:
                node += 1 + (right[node] - node - 1) * (ends[i] >= right[node])
                place += 1
                out[place] = first_node + node


def leaf_ranges(is_split, leaf_sizes):
    """The first part of `row_ranges`, which takes no walk through the tree if no leaf is empty."""
    cdef Py_ssize_t leaf, n_leaves = len(leaf_sizes)
    result = np.empty(n_leaves + 1, INT32)
    cdef const int32_t* sizes = <const int32_t*>data_of(leaf_sizes)
    cdef int32_t* edges = <int32_t*>data_of(result)
    edges[0] = 0
    for leaf in range(n_leaves):
        if sizes[leaf] == 0:
            return tuple(row_ranges(is_split, leaf_sizes)[0])
        edges[leaf + 1] = edges[leaf] + sizes[leaf]
    return result[:n_leaves], result[1:]


def row_ranges(const uint8_t[::1] is_split, const int32_t[::1] leaf_sizes):
    """Where each node's rows start and stop, given rows in order of leaf: leaves, then splits.

    A node with no rows is given those of its nearest ancestor that has some.
    """
    cdef Py_ssize_t node, leaf = 0, split = 0, n_leaves = leaf_sizes.shape[0]
    cdef Py_ssize_t n_splits = n_leaves - 1
    at_leaves, at_splits = np.empty((2, n_leaves), np.int32), np.empty((2, n_splits), np.int32)
    cdef int32_t* leaf_starts = <int32_t*>data_of(at_leaves)
    cdef int32_t* split_starts = <int32_t*>data_of(at_splits)
    cdef int32_t* leaf_stops = leaf_starts + n_leaves
    cdef int32_t* split_stops = split_starts + n_splits
    cdef Buffer buffer = Buffer()
    cdef int32_t* parents = <int32_t*>reserve(buffer, 2 * n_leaves * sizeof(int32_t))
    cdef int32_t* split_parents = parents + n_leaves
    cdef int32_t parent = -1, n_rows = 0
    with nogil:
        for node in range(is_split.shape[0]):
            if is_split[node]:
                split_starts[split], split_stops[split], split_parents[split] = n_rows, -1, parent
                parent, split = split, split + 1
                continue
            leaf_starts[leaf], parents[leaf] = n_rows, parent
            n_rows += leaf_sizes[leaf]
            leaf_stops[leaf], leaf = n_rows, leaf + 1
            # A split's stop is first set when its left subtree ends, and again after its right.
            while parent >= 0 and split_stops[parent] >= 0:
                split_stops[parent], parent = n_rows, split_parents[parent]
            if parent >= 0:
                split_stops[parent] = n_rows
        for split in range(1, n_splits):
            if split_starts[split] == split_stops[split]:
                parent = split_parents[split]
                split_starts[split], split_stops[split] = split_starts[parent], split_stops[parent]
        for leaf in range(n_leaves if n_splits else 0):
            if leaf_sizes[leaf] == 0:
                parent = parents[leaf]
                leaf_starts[leaf], leaf_stops[leaf] = split_starts[parent], split_stops[parent]
    return at_leaves, at_splits
