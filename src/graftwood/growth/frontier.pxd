cimport cython
from libc.stdint cimport int32_t, uint64_t

from graftwood.growth.node_store cimport Bounds
from graftwood.growth.search.presorted cimport Lists
from graftwood.memory cimport Buffer, reserve


cdef struct Bud:
    # A node that is still to be dealt with. `n_left` and `direction` come with its split.
    int32_t node, depth, start, n_rows, n_left, n_labels
    int direction
    uint64_t seed
    double priority
    Bounds bounds
    Lists lists


@cython.final
cdef class Frontier:
    cdef Buffer buds
    cdef Py_ssize_t size


cdef void sift_up(Frontier self) noexcept nogil
cdef Bud pop_best(Frontier self) noexcept nogil


cdef inline Bud* push(Frontier self) except NULL nogil:
    """Return room for one more bud."""
    self.size += 1
    return <Bud*>reserve(self.buds, self.size * sizeof(Bud)) + self.size - 1


cdef inline Bud pop(Frontier self) noexcept nogil:
    self.size -= 1
    return (<Bud*>self.buds.data)[self.size]
