cimport cython
from libc.stdint cimport int32_t, uint64_t

from graftwood.growth.node_store cimport Bounds
from graftwood.growth.search.presorted cimport SortedLists
from graftwood.memory cimport Buffer, reserve


cdef struct NodeTask:
    # A node that is still to be dealt with. `n_left` and `direction` come with its split.
    int32_t node, depth, start, n_rows, n_left, n_labels
    int direction
    uint64_t seed
    double priority
    Bounds bounds
    SortedLists lists


@cython.final
cdef class Frontier:
    cdef Buffer tasks
    cdef Py_ssize_t size


cdef void sift_up(Frontier self) noexcept nogil
cdef NodeTask pop_best(Frontier self) noexcept nogil


cdef inline NodeTask* push(Frontier self) except NULL nogil:
    """Return room for one more task."""
    self.size += 1
    return <NodeTask*>reserve(self.tasks, self.size * sizeof(NodeTask)) + self.size - 1


cdef inline NodeTask pop(Frontier self) noexcept nogil:
    self.size -= 1
    return (<NodeTask*>self.tasks.data)[self.size]
