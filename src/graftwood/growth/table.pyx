"""The training table as rank codes: made once for a fit, and shared by all of its trees."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from graftwood.growth.ranking cimport Ranker
from graftwood.memory cimport reserve

from functools import partial

import numpy as np

from graftwood.parallel import spans, thread_map

# Columns are coded in blocks, one for each thread. A block is (codes, values, extents).
cdef enum:
    CODES_START, VALUES_START, N_VALUES, HAS_MISSING

cdef Py_ssize_t TILE_CELLS = 1 << 19


def code_table(X, n_levels, needs_values, n_threads=1):
    """Code a float64 array or CSC matrix. Columns with `n_levels` above 0 are categorical.

    Unless the search `needs_values`, a dense column's many distinct values are left in X.
    """
    is_sparse = not isinstance(X, np.ndarray)
    keeps_values = (n_levels > 0) | (needs_values or is_sparse)
    code = partial(code_block, X, keeps_values)
    blocks = thread_map(code, spans(X.shape[1], n_threads), n_threads)
    pattern = (X.indices, X.indptr) if is_sparse else None
    reads_X = any([(extents[:, <int>VALUES_START] < 0).any() for _, _, extents in blocks])
    return CodedTable(X.shape[0], n_levels, blocks, pattern, X if reads_X else None)


cdef inline uint8_t bytes_for(Py_ssize_t n_values) noexcept nogil:
    return 1 if n_values <= 1 << 8 else 2 if n_values <= 1 << 16 else 4


cdef inline void narrow(const uint32_t* ranks, Py_ssize_t n, Code* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <Code>ranks[i]


def code_block(X, const uint8_t[::1] keeps_values, span):
    cdef bint is_sparse = not isinstance(X, np.ndarray)
    cdef const double[:, :] dense = None if is_sparse else X
    cdef const double[::1] data = X.data if is_sparse else None
    cdef const int32_t[::1] indptr = X.indptr if is_sparse else None
    cdef Py_ssize_t j, n = X.shape[0], first = span.start, last = span.stop
    cdef Py_ssize_t n_cells = n * (last - first)
    if is_sparse:
        n_cells = indptr[last] - indptr[first] + last - first
    # Sized for the worst case. Pages that are never written cost nothing, and are given back.
    block = np.empty(n_cells, np.uint32), np.empty(n_cells), np.empty((last - first, 4), np.int64)
    cdef uint32_t[::1] words = block[0], ranks = np.empty(n + 1, np.uint32)
    cdef double[::1] values = block[1]
    cdef int64_t[:, ::1] extents = block[2]
    # Columns are copied out several at a time, so that a table in row order is read only once.
    cdef Py_ssize_t tile_width = 1 if is_sparse else min(max(1, TILE_CELLS // n), 8)
    cdef double[:, ::1] tile = np.empty((tile_width, n + 1))
    cdef Py_ssize_t i, k, n_values, n_words = 0, n_all_values = 0
    cdef Ranker ranker = Ranker()
    with nogil:
        for j in range(first, last):
            if is_sparse:
                n = indptr[j + 1] - indptr[j] + 1  # one more cell stands for the zeros
                for i in range(n - 1):
                    tile[0, i] = data[indptr[j] + i]
                tile[0, n - 1] = 0
            elif (j - first) % tile_width == 0:
                for i in range(n):
                    for k in range(min(tile_width, last - j)):
                        tile[k, i] = dense[i, j + k]
            n_values = ranker.rank(
                &tile[(j - first) % tile_width, 0], n, &ranks[0], &values[n_all_values]
            )
            if bytes_for(n_values) == 1:
                narrow(&ranks[0], n, <uint8_t*>&words[n_words])
            elif bytes_for(n_values) == 2:
                narrow(&ranks[0], n, <uint16_t*>&words[n_words])
            else:
                narrow(&ranks[0], n, &words[n_words])
            extents[j - first, <int>CODES_START] = n_words
            extents[j - first, <int>VALUES_START] = -1
            extents[j - first, <int>HAS_MISSING] = isnan(values[n_all_values + n_values - 1]) != 0
            extents[j - first, <int>N_VALUES] = n_values
            n_words += (n * bytes_for(n_values) + 3) // 4
            if keeps_values[j] or n_values <= max(256, n // 8):
                extents[j - first, <int>VALUES_START] = n_all_values
                n_all_values += n_values
    words, values = None, None
    block[0].resize(n_words, refcheck=False)
    block[1].resize(n_all_values, refcheck=False)
    return block


@cython.final
cdef class CodedTable:
    def __init__(self, n_rows, const int32_t[::1] n_levels not None, blocks, pattern, X):
        self.arrays = n_rows, np.asarray(n_levels), blocks, pattern, X
        cdef const double[:, :] dense = X
        self.n_rows, self.n_features = n_rows, n_levels.shape[0]
        self.is_sparse = pattern is not None
        self.storage = Buffer()
        self.columns = <Column*>reserve(self.storage, self.n_features * sizeof(Column))
        cdef const int32_t[::1] indices, indptr
        if self.is_sparse:
            indices, indptr = pattern
        cdef const uint32_t[::1] words
        cdef const double[::1] values
        cdef const int64_t[:, ::1] extents
        cdef Column* column
        cdef Py_ssize_t i, n_values, j = 0
        for words, values, extents in blocks:
            for i in range(extents.shape[0]):
                column, n_values = &self.columns[j], extents[i, <int>N_VALUES]
                column.codes = &words[extents[i, <int>CODES_START]]
                if extents[i, <int>VALUES_START] >= 0:
                    column.values = &values[extents[i, <int>VALUES_START]]
                else:
                    column.values, column.cells = NULL, <const char*>&dense[0, j]
                    column.stride = dense.strides[0]
                column.code_bytes = bytes_for(n_values)
                column.missing_code = n_values - extents[i, <int>HAS_MISSING]
                column.is_categorical = n_levels[j] > 0
                self.has_categories |= column.is_categorical
                if self.is_sparse:
                    column.n_stored = indptr[j + 1] - indptr[j]
                    column.stored = &indices[indptr[j]] if column.n_stored else NULL
                j += 1

    def __reduce__(self):
        return CodedTable, self.arrays


cdef void gather_stored(
    const Column* column, const Sample* samples, Py_ssize_t n_rows,
    const int32_t* position_of_row, int32_t* positions, Codes* out,
) noexcept nogil:
    """Find the cells that a sparse column stores for these samples."""
    cdef Py_ssize_t i, position, half, n_left, n_found = 0
    cdef const int32_t* found
    # The cells' indices are collected where their codes will go.
    cdef int32_t* cells = <int32_t*>out.codes
    if 16 * n_rows < column.n_stored:
        for position in range(n_rows):
            found, n_left = column.stored, column.n_stored
            while n_left > 1:
                half = n_left >> 1
                found += half if found[half] <= samples[position].row else 0
                n_left -= half
            cells[n_found], positions[n_found] = found - column.stored, position
            n_found += found[0] == samples[position].row
    else:
        for i in range(column.n_stored):
            position = position_of_row[column.stored[i]]
            cells[n_found], positions[n_found] = i, position
            n_found += position >= 0
    # If no row is left to be zero, the last code must not widen the span.
    cells[n_found] = column.n_stored if n_found < n_rows else cells[0]
    out.positions, n_found = positions, n_found + 1
    for i in range(n_found):
        out.codes[i] = code_at(column, cells[i])
    out.n_codes, out.span = n_found, range_of(out.codes, n_found)


cdef inline uint32_t code_at(const Column* column, Py_ssize_t cell) noexcept nogil:
    if column.code_bytes == 1:
        return (<const uint8_t*>column.codes)[cell]
    if column.code_bytes == 2:
        return (<const uint16_t*>column.codes)[cell]
    return (<const uint32_t*>column.codes)[cell]


cdef void spread(Codes* sparse, Py_ssize_t n_rows, uint32_t* spare) noexcept nogil:
    """Give each row a code of its own."""
    if sparse.positions == NULL:
        return
    cdef Py_ssize_t i, n_stored = sparse.n_codes - 1
    cdef uint32_t others = sparse.codes[n_stored]
    memcpy(spare, sparse.codes, n_stored * sizeof(uint32_t))
    for i in range(n_rows):
        sparse.codes[i] = others
    for i in range(n_stored):
        sparse.codes[sparse.positions[i]] = spare[i]
    sparse.n_codes, sparse.positions = n_rows, NULL
