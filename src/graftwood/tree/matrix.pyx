"""The rows to be routed, read in place from an array or a CSR matrix with sorted indices."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport isnan

from graftwood.simd cimport prefetch
from graftwood.tree.packed cimport UNKNOWN, rounded
from graftwood.tree.rules cimport MISSING_LEFT, sends_left

from numpy import dtype, ndarray

cdef enum:
    CELLS_AHEAD = 64    # with millions of features, their slots are far apart in memory

cdef dict CELL_TYPES = {
    dtype("f8"): FLOAT64, dtype("f4"): FLOAT32, dtype("i4"): INT32, dtype("i2"): INT16,
    dtype("u2"): UINT16, dtype("i1"): INT8, dtype("u1"): UINT8, dtype(bool): UINT8,
}

ctypedef fused Cell:
    double
    float
    int32_t
    int16_t
    uint16_t
    int8_t
    uint8_t


@cython.final
cdef class Matrix:
    def __init__(self, X):
        self.n_rows, self.n_features = X.shape
        self.is_sparse = not isinstance(X, ndarray)
        self.array = X.data if self.is_sparse else X
        if self.is_sparse:
            self.indices, self.indptr = X.indices, X.indptr
        self.cell_type = CELL_TYPES[self.array.dtype]
        cdef Py_buffer view
        PyObject_GetBuffer(self.array, &view, PyBUF_STRIDES)
        self.cells = <const char*>view.buf
        self.row_stride, self.stride = view.strides[0], view.strides[view.ndim - 1]
        PyBuffer_Release(&view)

    cdef double value(self, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
        if not self.is_sparse:
            return read(self.cells + row * self.row_stride + feature * self.stride, self.cell_type)
        cdef Py_ssize_t middle, low = self.indptr[row], high = self.indptr[row + 1]
        while low < high:
            middle = (low + high) >> 1
            if self.indices[middle] == feature:
                return read(self.cells + middle * self.stride, self.cell_type)
            if self.indices[middle] < feature:
                low = middle + 1
            else:
                high = middle
        return 0

    cdef bint goes_left(
        self, Py_ssize_t row, const Rule* rule, const uint16_t* levels
    ) noexcept nogil:
        """Follow a split's rule, or else the first of its surrogates whose value is there."""
        cdef Py_ssize_t i
        cdef double value
        for i in range(1 + rule.n_surrogates):
            value = self.value(row, rule[i].feature)
            if not isnan(value):
                return sends_left(&rule[i], levels, value)
            levels += rule[i].n_levels
        return rule.flags & MISSING_LEFT

    cdef bint round_rows(
        self, PackedTrees packed, const int32_t* rows, Py_ssize_t n, int32_t* out
    ) noexcept nogil:
        """Fill the value slots for each row, and return whether any value is missing.

        For a sparse matrix, `out` must hold zeros.
        """
        if self.is_sparse:
            return round_sparse(self, packed, rows, n, out)
        if self.cell_type == FLOAT64:
            return round_dense(<const double*>NULL, self, packed, rows, n, out)
        if self.cell_type == FLOAT32:
            return round_dense(<const float*>NULL, self, packed, rows, n, out)
        if self.cell_type == INT32:
            return round_dense(<const int32_t*>NULL, self, packed, rows, n, out)
        if self.cell_type == INT16:
            return round_dense(<const int16_t*>NULL, self, packed, rows, n, out)
        if self.cell_type == UINT16:
            return round_dense(<const uint16_t*>NULL, self, packed, rows, n, out)
        if self.cell_type == INT8:
            return round_dense(<const int8_t*>NULL, self, packed, rows, n, out)
        return round_dense(<const uint8_t*>NULL, self, packed, rows, n, out)

    cdef void clear_rows(
        self, PackedTrees packed, const int32_t* rows, Py_ssize_t n, int32_t* out
    ) noexcept nogil:
        """Make `out` ready for the next call of `round_rows`."""
        cdef Py_ssize_t row, i
        if self.is_sparse:
            for row in rows[:n]:
                for i in range(self.indptr[row], self.indptr[row + 1]):
                    out[packed.value_slots[self.indices[i]]] = 0
                out += packed.n_slots


cdef bint round_sparse(
    Matrix X, PackedTrees packed, const int32_t* rows, Py_ssize_t n, int32_t* out
) noexcept nogil:
    cdef Py_ssize_t row, i, last = X.indices.shape[0] - 1
    cdef int32_t value, any_missing = 0
    for row in rows[:n]:
        for i in range(X.indptr[row], X.indptr[row + 1]):
            prefetch(packed.value_slots + X.indices[min(i + CELLS_AHEAD, last)])
            value = rounded(read(X.cells + i * X.stride, X.cell_type))
            out[packed.value_slots[X.indices[i]]] = value
            any_missing |= value == UNKNOWN
        out += packed.n_slots
    return any_missing


cdef bint round_dense(
    const Cell* cells, Matrix X, PackedTrees packed, const int32_t* rows, Py_ssize_t n, int32_t* out
) noexcept nogil:
    """`cells` only names their type."""
    cdef Py_ssize_t row, i, n_slots = packed.n_value_slots, stride = X.stride
    cdef const char* start
    cdef int32_t value, any_missing = 0
    for row in rows[:n]:
        start = X.cells + row * X.row_stride
        cells = <const Cell*>start
        if stride == sizeof(Cell) and not packed.is_compact:  # which the compiler can vectorise
            for i in range(n_slots):
                value = rounded(cells[i])
                out[i], any_missing = value, any_missing | (value == UNKNOWN)
        else:
            for i in range(n_slots):
                value = rounded((<const Cell*>(start + packed.features[i] * stride))[0])
                out[i], any_missing = value, any_missing | (value == UNKNOWN)
        out += packed.n_slots
    return any_missing
