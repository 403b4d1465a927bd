"""Scratch memory that can grow without the GIL, and is freed with its owner."""

cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc


@cython.final
cdef class Buffer:
    def __dealloc__(self):
        PyMem_RawFree(self.data)

    cdef void* _grow(self, size_t n_bytes) except NULL nogil:
        cdef size_t capacity = max(n_bytes + 64, 2 * self.capacity)
        cdef void* data = PyMem_RawRealloc(self.data, capacity)
        if data == NULL:
            with gil:
                raise MemoryError(f"Unable to allocate {capacity:,} bytes of working memory.")
        self.data, self.capacity = data, capacity
        return data
