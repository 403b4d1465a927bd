"""Turn a table into rank codes: once for a fit, to be shared by all of its trees."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from graftwood.growth.data.ranked_matrix cimport MAX_SHORT_COLUMN, Extent, RankedMatrix
from graftwood.growth.data.ranking cimport Ranker, rank_bytes, to_bytes
from graftwood.growth.data.tiles cimport copy_tile
from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.simd cimport bit_length
from graftwood.tree.matrix cimport FLOAT64, INT8, CellType, Matrix, read

from functools import partial

import numpy as np

from graftwood.parallel import spans, thread_map

cdef enum:
    TILE_CELLS = 1 << 19
    MAX_TILE_WIDTH = 8
    MAX_BYTE_TILE_WIDTH = 64    # a cache line
    CHUNK_ROWS = 2048
    GLANCE = 8  # rows that tell most columns from one of small whole numbers
    SLACK = 4   # after the last code, since codes are read and written four bytes at a time
    # A column's distinct values are kept if there are at most so many, or one for so many rows.
    FEW_VALUES = 256
    ROWS_PER_VALUE = 8


def rank_encode(X, n_levels, needs_values, n_threads=1, weights=None):
    """Code a CSC matrix of float64, or an array of any type that trees can route.

    Columns with `n_levels` above 0 are categorical. Unless the search `needs_values`, a dense
    column's many distinct values are left in X. Rows with `weights` of 0 make no column vary.
    """
    is_sparse = not isinstance(X, np.ndarray)
    keeps_values = (n_levels > 0) | (needs_values or is_sparse)
    extents = np.empty(X.shape[1] * sizeof(Extent), np.uint8)
    parts = spans(X.shape[1], n_threads)
    is_used = np.ones(X.shape[0], bool) if weights is None else weights > 0
    if is_sparse:
        blocks = thread_map(partial(code_sparse, X, extents), parts, n_threads)
        blocks = [(part, *block) for part, block in zip(parts, blocks)]
        pattern = X.indices, X.indptr
        return RankedMatrix(X.shape[0], n_levels, extents, blocks, pattern, None, is_used)

    cdef DenseCodes dense = DenseCodes(X.shape[0], X.shape[1], X.itemsize)
    values = thread_map(partial(code_dense, X, keeps_values, extents, dense), parts, n_threads)
    cdef Extent* extent = <Extent*>data_of(extents)
    codes = dense.finish(extent)
    cdef Py_ssize_t j
    cdef bint reads_X = False
    for j in range(X.shape[1]):
        reads_X |= extent[j].values_start < 0
    blocks = [(part, codes, each) for part, each in zip(parts, values)]
    X, n_rows = X if reads_X else None, X.shape[0]
    return RankedMatrix(n_rows, n_levels, extents, blocks, None, X, is_used)


def code_sparse(X, extents, span):
    """Code some columns, one after another. Return their codes and their values."""
    cdef const double[::1] data = X.data
    cdef const int32_t[::1] indptr = X.indptr
    cdef Py_ssize_t i, j, n, first = span.start, last = span.stop, n_bytes = 0
    cdef Py_ssize_t empty = -1  # a column with no cells, whose code the others share
    cdef Py_ssize_t n_cells = indptr[last] - indptr[first] + last - first
    # Sized for the worst case. Pages that are never written cost nothing, and are given back.
    code_array = np.empty(4 * n_cells + SLACK, np.uint8)
    cdef char* codes = <char*>data_of(code_array)
    cdef double[::1] column = np.empty(X.shape[0] + 1)
    cdef Extent* extent = <Extent*>data_of(extents)
    cdef ColumnCoder coder = ColumnCoder(X.shape[0] + 1, n_cells)
    with nogil:
        for j in range(first, last):
            n = indptr[j + 1] - indptr[j] + 1  # one more cell stands for the zeros
            if n == 1 and empty >= 0:
                extent[j] = extent[empty]
                continue
            empty = j if n == 1 else empty
            for i in range(n - 1):
                column[i] = data[indptr[j] + i]
            column[n - 1] = 0
            coder.code(<char*>&column[0], FLOAT64, sizeof(double), n, True, &extent[j])
            extent[j].codes_start = n_bytes
            copy_codes(<char*>coder.ranks, 4, codes + n_bytes, extent[j].width, n)
            n_bytes += n * extent[j].width
    code_array.resize(n_bytes + SLACK, refcheck=False)
    return code_array, coder.kept_values()


def code_dense(X, const uint8_t[::1] keeps_values, extents, DenseCodes codes, span):
    """Code some columns, one after another. Return their values."""
    cdef Matrix cells = Matrix(X)
    cdef Py_ssize_t j, n = X.shape[0], size = X.itemsize, first = span.start, last = span.stop
    cdef Py_ssize_t max_values = 0
    for j in range(first, last):
        max_values += min(
            n if keeps_values[j] else max(FEW_VALUES, n // ROWS_PER_VALUE), 1LL << 8 * codes.width
        )
    cdef ColumnCoder coder = ColumnCoder(n, max_values)
    # Columns are copied out several at a time, so that a table in row order is read only once.
    cdef Py_ssize_t width = max(1, TILE_CELLS // n, (last - first) // 10)
    if width > MAX_TILE_WIDTH:
        width = min(width & ~7, MAX_BYTE_TILE_WIDTH if size == 1 else MAX_TILE_WIDTH)
    tile_array = np.empty((width, n), X.dtype)
    cdef char* tile = <char*>data_of(tile_array)
    cdef char* source
    cdef Extent* extent = <Extent*>data_of(extents)
    with nogil:
        for j in range(first, last):
            if (j - first) % width == 0:
                copy_tile(cells, j, min(width, last - j), size, tile)
            source = tile + (j - first) % width * n * size
            coder.code(source, cells.cell_type, size, n, keeps_values[j], &extent[j])
            codes.write(j, coder.ranks)
    return coder.kept_values()


@cython.final
cdef class ColumnCoder:
    """Ranks one column after another, and collects their distinct values."""

    cdef Ranker ranker
    cdef object rank_array, value_array
    cdef Buffer doubles, bytes  # the latest column, converted
    cdef uint32_t* ranks        # of the latest column
    cdef double* values
    cdef Py_ssize_t n_kept

    def __init__(self, Py_ssize_t max_rows, Py_ssize_t max_values):
        self.ranker, self.doubles, self.bytes = Ranker(max_rows), Buffer(), Buffer()
        self.rank_array, self.value_array = np.empty(max_rows, np.uint32), np.empty(max_values)
        self.ranks = <uint32_t*>data_of(self.rank_array)
        self.values = <double*>data_of(self.value_array)

    cdef int code(
        self, const char* cells, CellType cell_type, Py_ssize_t size, Py_ssize_t n,
        bint keeps_values, Extent* extent,
    ) except -1 nogil:
        cdef double* column = <double*>cells
        cdef double* values = self.values + self.n_kept
        cdef uint8_t* small = <uint8_t*>cells if size == 1 else <uint8_t*>reserve(self.bytes, n)
        cdef Py_ssize_t i, n_values
        cdef bint has_missing = False
        if 1 < size < sizeof(double):
            column = <double*>reserve(self.doubles, n * sizeof(double))
            for i in range(n):
                column[i] = read(cells + i * size, cell_type)
        if size == 1 or to_bytes(column, min(n, GLANCE), small) and to_bytes(column, n, small):
            poll(&self.ranker.watch, n)
            n_values = rank_bytes(small, n, cell_type == INT8, self.ranks, values)
            keeps_values = True
        else:
            n_values, has_missing = self.ranker.rank(column, n, self.ranks), has_nan(column, n)
            keeps_values |= n_values <= max(FEW_VALUES, n // ROWS_PER_VALUE)
            for i in range(n if keeps_values else 0):
                values[self.ranks[i]] = column[i] + 0.0
        cdef Py_ssize_t width = code_width(n_values)
        extent[0] = Extent(0, -1, width, width, n_values - has_missing, has_missing)
        if keeps_values:
            extent.values_start, self.n_kept = self.n_kept, self.n_kept + n_values
        return 0

    cdef kept_values(self):
        self.value_array.resize(self.n_kept, refcheck=False)
        return self.value_array


@cython.final
cdef class DenseCodes:
    """The codes of all the columns in one array, which is put in its final order in place.

    Until then it is cut into chunks of rows. A chunk has a slot for each column, with room for the
    widest codes possible. Short columns stay in the cache, so they are one chunk and end up whole.
    Otherwise a row's codes end up side by side.
    """

    cdef object array
    cdef char* codes
    cdef Py_ssize_t n_rows, n_features, chunk_rows, width, slot_bytes, chunk_bytes

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t cell_size):
        self.n_rows, self.n_features = n_rows, n_features
        self.chunk_rows = CHUNK_ROWS if n_rows > MAX_SHORT_COLUMN else n_rows
        self.width = min(code_width(n_rows), cell_size)
        self.slot_bytes = self.chunk_rows * self.width + SLACK
        self.chunk_bytes = n_features * self.slot_bytes
        self.array = np.empty(((n_rows - 1) // self.chunk_rows + 1) * self.chunk_bytes, np.uint8)
        self.codes = <char*>data_of(self.array)

    cdef void write(self, Py_ssize_t feature, const uint32_t* ranks) noexcept nogil:
        cdef char* slot = self.codes + feature * self.slot_bytes
        cdef Py_ssize_t start = 0
        while start < self.n_rows:
            copy_codes(<const char*>(ranks + start), 4, slot, self.width, self.n_rows_from(start))
            start, slot = start + self.chunk_rows, slot + self.chunk_bytes

    cdef Py_ssize_t n_rows_from(self, Py_ssize_t start) noexcept nogil:
        return min(self.chunk_rows, self.n_rows - start)

    cdef finish(self, Extent* extents):
        """Give every column one stride, and return the array."""
        cdef Py_ssize_t j, row_bytes = 0, widest = 0
        for j in range(self.n_features):
            extents[j].codes_start = row_bytes
            row_bytes, widest = row_bytes + extents[j].width, max(widest, extents[j].width)
        cdef bint by_row = self.chunk_rows < self.n_rows
        for j in range(self.n_features):
            extents[j].stride = row_bytes if by_row else widest
            if not by_row:
                extents[j].codes_start = j * self.n_rows * widest
        spare = np.empty(self.chunk_bytes if by_row else self.slot_bytes, np.uint8)
        if by_row:
            self.pack_rows(extents, <char*>data_of(spare))
        else:
            self.pack_columns(extents, <char*>data_of(spare))
        n_bytes = self.n_rows * (row_bytes if by_row else widest * self.n_features)
        self.array.resize(n_bytes + SLACK, refcheck=False)
        return self.array

    cdef int pack_rows(self, const Extent* extents, char* spare) except -1:
        cdef Py_ssize_t i, j, start = 0, n_features = self.n_features, slot_bytes = self.slot_bytes
        cdef const char* chunk = self.codes
        cdef const char* row
        cdef char* out = self.codes
        cdef Watch watch = Watch(0, 0)
        with nogil:
            while start < self.n_rows:
                memcpy(spare, chunk, self.chunk_bytes)
                for i in range(self.n_rows_from(start)):
                    row = spare + i * self.width
                    for j in range(n_features):
                        memcpy(out, row + j * slot_bytes, 4)
                        out += extents[j].width
                poll(&watch, self.chunk_bytes)
                start, chunk = start + self.chunk_rows, chunk + self.chunk_bytes
        return 0

    cdef void pack_columns(self, const Extent* extents, char* spare) noexcept:
        cdef Py_ssize_t j
        for j in range(self.n_features):
            memcpy(spare, self.codes + j * self.slot_bytes, self.slot_bytes)
            copy_codes(
                spare, self.width, self.codes + extents[j].codes_start, extents[j].stride,
                self.n_rows,
            )


cdef inline Py_ssize_t code_width(Py_ssize_t n_values) noexcept nogil:
    return max(1, (bit_length(n_values - 1) + 7) // 8)


cdef inline bint has_nan(const double* column, Py_ssize_t n) noexcept nogil:
    cdef double value
    cdef bint found = False
    for value in column[:n]:
        found |= isnan(value) != 0
    return found


cdef inline void copy_codes(
    const char* source, Py_ssize_t source_stride, char* target, Py_ssize_t stride, Py_ssize_t n
) noexcept nogil:
    """The spare bytes of a narrow code land on the codes after it, which are yet to be written."""
    cdef Py_ssize_t i
    if stride == source_stride:
        memcpy(target, source, n * stride)
    elif stride == 2 and source_stride == 4:    # this and the next two vectorise
        for i in range(n):
            target[2 * i], target[2 * i + 1] = source[4 * i], source[4 * i + 1]
    elif stride == 1 and source_stride == 2:
        for i in range(n):
            target[i] = source[2 * i]
    elif stride == 1 and source_stride == 4:
        for i in range(n):
            target[i] = source[4 * i]
    else:
        for i in range(n):
            memcpy(target + i * stride, source + i * source_stride, 4)
