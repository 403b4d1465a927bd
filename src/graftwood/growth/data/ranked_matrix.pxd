cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport Range
from graftwood.memory cimport Buffer
from graftwood.simd cimport prefetch, unaligned
from graftwood.tree.matrix cimport CellType

cdef enum:
    MAX_SHORT_COLUMN = 50_000
    LOOK_AHEAD_ROWS = 32


cdef struct Extent:
    # Where a column is in the arrays of its block.
    int64_t codes_start, values_start   # the second is -1 if its values are left in X
    uint32_t width, stride              # of its codes, in bytes
    uint32_t missing_code
    bint has_missing


cdef struct Column:
    const char* codes       # one for each row; if sparse, for each stored row and then for zero
    const double* values    # what each code stands for, in rising order; or NULL
    const char* cells       # the values, or else the column in X itself
    Py_ssize_t stride
    CellType cell_type
    int32_t n_stored
    const int32_t* stored   # a sparse column's stored rows
    uint32_t missing_code   # above every other code, whether or not any row has it
    uint32_t code_stride    # the same for all the columns of a dense table
    uint32_t code_mask
    bint has_missing, is_categorical


cdef struct Codes:
    # One feature over the rows of a node.
    uint32_t* codes
    Py_ssize_t n_codes
    Range span
    # NULL if code i is for row i of the node. Otherwise code i is for row positions[i], and the
    # last code is for all the other rows.
    const int32_t* positions


@cython.final
cdef class RankedMatrix:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef readonly Py_ssize_t n_incomplete   # columns that have missing values
    cdef readonly bint is_sparse, has_categories
    cdef tuple arrays
    cdef Buffer storage
    cdef Column* columns
    cdef object varying     # the features that have more than one value; None in a view
    cdef const int32_t[::1] row_starts, row_features    # a sparse table's pattern, row by row


cdef void gather(
    RankedMatrix table, const int32_t* features, Py_ssize_t n_features, const Sample* samples,
    Py_ssize_t n_rows, uint32_t* out, Py_ssize_t step,
) noexcept nogil
cdef void gather_stored(
    const Column* column, const Sample* samples, Py_ssize_t n_rows,
    const int32_t* position_of_row, int32_t* positions, Codes* out,
) noexcept nogil
cdef void spread(Codes* sparse, Py_ssize_t n_rows, uint32_t* spare) noexcept nogil


cdef inline uint32_t code_at(const Column* column, Py_ssize_t cell) noexcept nogil:
    """Codes of any width are read alike, with no branch."""
    return unaligned(column.codes + cell * column.code_stride) & column.code_mask


cdef inline bint is_far(RankedMatrix table, Py_ssize_t n_rows) noexcept nogil:
    """Whether the codes of so many rows are unlikely to be in the cache."""
    return n_rows > 1024 and table.n_rows > MAX_SHORT_COLUMN


cdef inline void gather_each(
    RankedMatrix table, const int32_t* features, Py_ssize_t n_features, const Sample* samples,
    Py_ssize_t n_rows, uint32_t* out, Py_ssize_t step,
) noexcept nogil:
    """`gather`, for a number of features that the compiler knows."""
    cdef Column columns[4]
    cdef Py_ssize_t i, j, row
    cdef bint looks_ahead = is_far(table, n_rows)
    for j in range(n_features):
        columns[j] = table.columns[features[j]]
        columns[j].code_stride = columns[0].code_stride  # as it is anyway; this tells the compiler
    for i in range(n_rows):
        if looks_ahead:
            row = samples[min(i + LOOK_AHEAD_ROWS, n_rows - 1)].row
            for j in range(n_features):
                prefetch(columns[j].codes + row * columns[j].code_stride)
        row = samples[i].row
        for j in range(n_features):
            out[j * step + i] = code_at(&columns[j], row)


cdef inline const char* value_at(const Column* column, Py_ssize_t index) noexcept nogil:
    """The index is a code if the column has `values`, and otherwise a row."""
    return column.cells + index * column.stride
