cimport cython


@cython.final
cdef class Buffer:
    cdef void* data     # at the start of a cache line
    cdef void* allocation
    cdef size_t capacity

    cdef void* _grow(self, size_t n_bytes) except NULL nogil


cdef inline void* reserve(Buffer buffer, size_t n_bytes) except NULL nogil:
    """Return room for `n_bytes`. The contents are kept, but may move."""
    return buffer.data if n_bytes < buffer.capacity else buffer._grow(n_bytes)


cdef object to_array(Buffer buffer, Py_ssize_t n_items, dtype)
cdef void* data_of(array) except? NULL
