"""Waiting nodes: a stack, or a heap if each `push` is followed by `sift_up`."""

cimport cython


@cython.final
cdef class Frontier:
    def __init__(self):
        self.tasks = Buffer()


cdef inline bint comes_first(const NodeTask* a, const NodeTask* b) noexcept nogil:
    return a.priority > b.priority or a.priority == b.priority and a.node < b.node


cdef void sift_up(Frontier self) noexcept nogil:
    cdef NodeTask* heap = <NodeTask*>self.tasks.data
    cdef Py_ssize_t i = self.size - 1
    while i and comes_first(&heap[i], &heap[(i - 1) // 2]):
        heap[i], heap[(i - 1) // 2] = heap[(i - 1) // 2], heap[i]
        i = (i - 1) // 2


cdef NodeTask pop_best(Frontier self) noexcept nogil:
    cdef NodeTask* heap = <NodeTask*>self.tasks.data
    cdef NodeTask best = heap[0]
    cdef Py_ssize_t child = 1, i = 0
    heap[0] = pop(self)
    while child < self.size:
        child += child + 1 < self.size and comes_first(&heap[child + 1], &heap[child])
        if not comes_first(&heap[child], &heap[i]):
            break
        heap[i], heap[child] = heap[child], heap[i]
        i, child = child, 2 * child + 1
    return best
