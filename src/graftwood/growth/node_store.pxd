cimport cython
from libc.stdint cimport int32_t

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.split_store cimport Place, Rulebook
from graftwood.memory cimport Buffer, reserve


cdef struct Record:
    double impurity, weight
    Place rule
    const Sample* samples
    int32_t n_rows
    int32_t left    # 0 for a leaf; the right child comes straight after the left


cdef struct Bounds:
    double lowest, highest  # the means that monotonic constraints allow


@cython.final
cdef class Ledger:
    cdef RankedMatrix table
    cdef Rulebook book, ordered_book
    cdef Py_ssize_t n_nodes
    cdef bint has_bounds
    cdef Buffer records, bounds, stack

    cdef int graft(self, Py_ssize_t node, Ledger subtree) except -1
    cdef tuple export(self, double weight_unit)


cdef inline Record* record_of(Ledger self, Py_ssize_t node) noexcept nogil:
    return <Record*>self.records.data + node


cdef inline Bounds* bounds_of(Ledger self, Py_ssize_t node) noexcept nogil:
    return <Bounds*>self.bounds.data + node


cdef inline int add_nodes(Ledger self, Py_ssize_t n_new) except -1 nogil:
    self.n_nodes += n_new
    reserve(self.records, self.n_nodes * sizeof(Record))
    if self.has_bounds:
        reserve(self.bounds, self.n_nodes * sizeof(Bounds))
    return 0


cdef inline int start_ledger(Ledger self) except -1 nogil:
    """Leave only a root, which is node 0."""
    self.book.end, self.n_nodes = Place(0, 0), 0
    return add_nodes(self, 1)
