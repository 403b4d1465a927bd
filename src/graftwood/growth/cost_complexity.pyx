"""The strength of each split under cost-complexity pruning, in O(n log n).

A split is pruned together with those below it that are stronger than it, so it absorbs them,
strongest first, for as long as that raises its mean gain. The groups that are still apart in a
subtree wait in a skew heap.
"""

from libc.math cimport NAN

from graftwood.memory cimport Buffer, reserve

import numpy as np


cdef struct Group:
    double gain, strength
    Py_ssize_t n_splits
    Py_ssize_t first, second    # children in the heap, or -1


cdef Py_ssize_t merge(Group* groups, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t top = -1
    cdef Py_ssize_t* link = &top
    while a >= 0 and b >= 0:
        if groups[a].strength < groups[b].strength:
            a, b = b, a
        link[0] = a
        link = &groups[a].first
        groups[a].second, a = groups[a].first, groups[a].second
    link[0] = max(a, b)
    return top


def weakest_links(const Py_ssize_t[::1] right, const double[::1] gains):
    """For each node: the alpha that prunes it, and the cost that this adds (NaN if it goes only
    with an ancestor). Leaves have NaN for both."""
    cdef Py_ssize_t node, heap, n_nodes = right.shape[0]
    cdef Buffer buffer = Buffer()
    cdef Group* groups = <Group*>reserve(buffer, n_nodes * sizeof(Group))
    cdef Py_ssize_t[::1] heaps = np.full(n_nodes, -1, np.intp)
    result = np.full((2, n_nodes), np.nan)
    cdef double[::1] strength = result[0], added = result[1]
    cdef Group* group
    for node in reversed(range(n_nodes)):
        if right[node] < 0:
            continue
        group = &groups[node]
        group.gain = group.strength = gains[node]
        group.n_splits, group.first, group.second = 1, -1, -1
        heap = merge(groups, heaps[node + 1], heaps[right[node]])
        while heap >= 0 and groups[heap].strength >= group.strength:
            group.gain += groups[heap].gain
            group.n_splits += groups[heap].n_splits
            group.strength = group.gain / group.n_splits
            added[heap] = NAN
            heap = merge(groups, groups[heap].first, groups[heap].second)
        strength[node], added[node] = group.strength, group.gain
        heaps[node] = merge(groups, heap, node)
    return result
