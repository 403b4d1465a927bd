cimport cython
from libc.stdint cimport int32_t

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.split_store cimport RuleIndex, SplitStore
from graftwood.memory cimport Buffer, reserve


cdef struct NodeRecord:
    double impurity, weight
    RuleIndex rule
    const Sample* samples
    int32_t n_rows
    int32_t left    # 0 for a leaf; the right child comes straight after the left


cdef struct Bounds:
    double lowest, highest  # the values that monotonic constraints allow


cdef struct NodeExtras:
    # What only some trees need.
    Bounds bounds
    double gain
    int32_t parent


@cython.final
cdef class NodeStore:
    cdef RankedMatrix table
    cdef SplitStore splits, ordered_splits
    cdef Py_ssize_t n_nodes
    cdef bint has_extras, has_bounds
    cdef Buffer records, extras, stack

    cdef int graft(self, Py_ssize_t node, NodeStore subtree) except -1
    cdef tuple export(self, double weight_unit, bint with_gains)
    cdef const int32_t* features_above(self, Py_ssize_t node, Py_ssize_t depth) except NULL nogil


cdef inline NodeRecord* record_of(NodeStore self, Py_ssize_t node) noexcept nogil:
    return <NodeRecord*>self.records.data + node


cdef inline NodeExtras* extras_of(NodeStore self, Py_ssize_t node) noexcept nogil:
    return <NodeExtras*>self.extras.data + node


cdef inline int add_nodes(NodeStore self, Py_ssize_t n_new) except -1 nogil:
    self.n_nodes += n_new
    reserve(self.records, self.n_nodes * sizeof(NodeRecord))
    if self.has_extras:
        reserve(self.extras, self.n_nodes * sizeof(NodeExtras))
    return 0


cdef inline int clear_nodes(NodeStore self) except -1 nogil:
    """Leave only a root, which is node 0."""
    self.splits.end, self.n_nodes = RuleIndex(0, 0), 0
    return add_nodes(self, 1)
