cimport cython
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from graftwood.growth.samples cimport Sample
from graftwood.growth.sorting cimport Range, range_of
from graftwood.memory cimport Buffer


cdef struct Column:
    const void* codes       # one for each row; if sparse, for each stored row and then for zero
    const double* values    # what each code stands for, in rising order; or NULL, and then:
    const char* cells       # the column in X itself
    Py_ssize_t stride
    const int32_t* stored   # a sparse column's stored rows
    int32_t n_stored
    uint32_t missing_code   # above every other code, whether or not any row has it
    uint8_t code_bytes
    bint is_categorical


cdef struct Codes:
    # One feature over the rows of a node.
    uint32_t* codes
    Py_ssize_t n_codes
    Range span
    # NULL if code i is for row i of the node. Otherwise code i is for row positions[i], and the
    # last code is for all the other rows.
    const int32_t* positions


@cython.final
cdef class CodedTable:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef readonly bint is_sparse, has_categories
    cdef tuple arrays
    cdef Buffer storage
    cdef Column* columns


cdef void gather_stored(
    const Column* column, const Sample* samples, Py_ssize_t n_rows,
    const int32_t* position_of_row, int32_t* positions, Codes* out,
) noexcept nogil
cdef void spread(Codes* sparse, Py_ssize_t n_rows, uint32_t* spare) noexcept nogil


ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t


cdef inline Range gather_from(
    const Code* codes, const Sample* samples, Py_ssize_t n, uint32_t* out
) noexcept nogil:
    cdef uint32_t code, low = <uint32_t>-1, high = 0
    cdef Py_ssize_t i, lane
    if n < 48:
        for i in range(n):
            code = codes[samples[i].row]
            out[i], low, high = code, min(low, code), max(high, code)
        return Range(low, high)
    for i in range(0, n - 4, 4):
        for lane in range(4):
            out[i + lane] = codes[samples[i + lane].row]
    for lane in range(4):
        out[n - 4 + lane] = codes[samples[n - 4 + lane].row]
    return range_of(out, n)


cdef inline Range gather(
    const Column* column, const Sample* samples, Py_ssize_t n, uint32_t* out
) noexcept nogil:
    """Copy out a dense column's codes for these samples."""
    if column.code_bytes == 1:
        return gather_from(<const uint8_t*>column.codes, samples, n, out)
    if column.code_bytes == 2:
        return gather_from(<const uint16_t*>column.codes, samples, n, out)
    return gather_from(<const uint32_t*>column.codes, samples, n, out)


cdef inline double value_at(const Column* column, Py_ssize_t index) noexcept nogil:
    """The index is a code if the column has `values`, and otherwise a row."""
    if column.values != NULL:
        return column.values[index]
    return (<const double*>(column.cells + index * column.stride))[0]
