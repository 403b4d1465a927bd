# The nodes that are still to be dealt with, and the heap that orders them for best-first growth.

from libc.stdint cimport int32_t, uint64_t

from graftwood.growth.presorted cimport Lists


cdef struct Bud:
    int32_t node, depth, start, n_rows, n_left, n_labels
    int direction
    uint64_t seed
    double gain
    double lowest_mean, highest_mean
    Lists lists


cdef inline bint comes_first(const Bud* first, const Bud* second) noexcept nogil:
    return first.gain > second.gain or first.gain == second.gain and first.node < second.node


cdef inline void sift_up(Bud* heap, Py_ssize_t i) noexcept nogil:
    while i and comes_first(&heap[i], &heap[(i - 1) // 2]):
        heap[i], heap[(i - 1) // 2] = heap[(i - 1) // 2], heap[i]
        i = (i - 1) // 2


cdef inline void move_first_to_end(Bud* heap, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t child = 1, i = 0
    size -= 1
    heap[0], heap[size] = heap[size], heap[0]
    while child < size:
        child += child + 1 < size and comes_first(&heap[child + 1], &heap[child])
        if not comes_first(&heap[child], &heap[i]):
            break
        heap[i], heap[child] = heap[child], heap[i]
        i, child = child, 2 * child + 1
