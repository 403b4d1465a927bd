"""Scratch memory that can grow without the GIL, and is freed with its owner."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.string cimport memcpy, memmove

from numpy import empty

cdef enum:
    CACHE_LINE = 64


@cython.final
cdef class Buffer:
    def __dealloc__(self):
        PyMem_RawFree(self.allocation)

    cdef void* _grow(self, size_t n_bytes) except NULL nogil:
        cdef size_t capacity = max(n_bytes + 64, 2 * self.capacity)
        cdef size_t offset = <char*>self.data - <char*>self.allocation
        cdef char* start = <char*>PyMem_RawRealloc(self.allocation, capacity + CACHE_LINE)
        if start == NULL:
            with gil:
                raise MemoryError(f"Unable to allocate {capacity:,} bytes of working memory.")
        self.allocation, self.data = start, start + (-<size_t>start & (CACHE_LINE - 1))
        if self.data != start + offset:
            memmove(self.data, start + offset, self.capacity)
        self.capacity = capacity
        return self.data


cdef object to_array(Buffer buffer, Py_ssize_t n_items, dtype):
    """Copy out the start of a buffer."""
    array = empty(n_items, dtype)
    if n_items:
        memcpy(data_of(array), buffer.data, array.nbytes)
    return array


cdef void* data_of(array) except? NULL:
    """The memory of a C-contiguous array of known type, at a fraction of a memoryview's cost."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data
