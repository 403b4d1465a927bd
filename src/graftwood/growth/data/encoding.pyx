"""Turn a table into rank codes: once for a fit, to be shared by all of its trees."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from graftwood.growth.data.ranked_matrix cimport MAX_SHORT_COLUMN, Extent, RankedMatrix
from graftwood.growth.data.ranking cimport Ranker
from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.simd cimport bit_length

from functools import partial

import numpy as np

from graftwood.parallel import spans, thread_map

cdef enum:
    TILE_CELLS = 1 << 19
    SLACK = 4   # after the last code, since codes are read and written four bytes at a time


def rank_encode(X, n_levels, needs_values, n_threads=1):
    """Code a float64 array or CSC matrix. Columns with `n_levels` above 0 are categorical.

    Unless the search `needs_values`, a dense column's many distinct values are left in X.
    """
    is_sparse = not isinstance(X, np.ndarray)
    keeps_values = (n_levels > 0) | (needs_values or is_sparse)
    extents = np.empty(X.shape[1] * sizeof(Extent), np.uint8)
    parts = spans(X.shape[1], n_threads)
    blocks = thread_map(partial(code_block, X, keeps_values, extents), parts, n_threads)
    codes, values = zip(*blocks)
    cdef Extent* extent = <Extent*>data_of(extents)
    cdef Py_ssize_t j
    cdef bint reads_X = False
    for j in range(X.shape[1]):
        reads_X |= extent[j].values_start < 0
    if not is_sparse:
        codes = [merge_blocks(codes, parts, extent, X.shape[0], X.shape[1])] * len(parts)
    return RankedMatrix(
        X.shape[0], n_levels, extents, list(zip(parts, codes, values)),
        (X.indices, X.indptr) if is_sparse else None, X if reads_X else None,
    )


def code_block(X, const uint8_t[::1] keeps_values, extents, span):
    """Code some columns, one after another. Return their codes and their values."""
    cdef bint is_sparse = not isinstance(X, np.ndarray)
    cdef const double[:, :] dense = None if is_sparse else X
    cdef const double[::1] data = X.data if is_sparse else None
    cdef const int32_t[::1] indptr = X.indptr if is_sparse else None
    cdef Py_ssize_t j, n = X.shape[0], first = span.start, last = span.stop
    cdef Py_ssize_t n_cells = n * (last - first)
    if is_sparse:
        n_cells = indptr[last] - indptr[first] + last - first
    # Sized for the worst case. Pages that are never written cost nothing, and are given back.
    block = np.empty(4 * n_cells + SLACK, np.uint8), np.empty(n_cells)
    cdef char* codes = <char*>data_of(block[0])
    cdef double* values = <double*>data_of(block[1])
    cdef uint32_t[::1] ranks = np.empty(n + 1, np.uint32)
    cdef Extent* extent = <Extent*>data_of(extents)
    # Columns are copied out several at a time, so that a table in row order is read only once.
    cdef Py_ssize_t tile_width = min(max(1, TILE_CELLS // n, (last - first) // 5), 8)
    tile_width = 1 if is_sparse else tile_width
    cdef double[:, ::1] tile = np.empty((tile_width, n + 1))
    cdef Py_ssize_t i, k, width, n_values, n_bytes = 0, n_all_values = 0
    cdef Ranker ranker = Ranker(n + 1)
    cdef const double* column
    cdef bint has_missing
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
            column = &tile[(j - first) % tile_width, 0]
            n_values = ranker.rank(column, n, &ranks[0])
            width = max(1, (bit_length(n_values - 1) + 7) // 8)
            copy_codes(<char*>&ranks[0], 4, codes + n_bytes, width, n)
            has_missing = has_nan(column, n)
            extent[j] = Extent(n_bytes, -1, width, width, n_values - has_missing, has_missing)
            n_bytes += n * width
            if keeps_values[j] or n_values <= max(256, n // 8):
                extent[j].values_start = n_all_values
                for i in range(n):
                    values[n_all_values + ranks[i]] = column[i] + 0.0
                n_all_values += n_values
    block[0].resize(n_bytes + SLACK, refcheck=False)
    block[1].resize(n_all_values, refcheck=False)
    return block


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
    for i in range(n):
        memcpy(target + i * stride, source + i * source_stride, 4)


cdef merge_blocks(blocks, parts, Extent* extents, Py_ssize_t n_rows, Py_ssize_t n_features):
    """Put all the columns in one array, with one stride.

    Short columns stay in the cache, and are kept whole. Otherwise a row's codes go side by side.
    """
    cdef Buffer buffer = Buffer()
    cdef const char** sources = <const char**>reserve(buffer, n_features * sizeof(char*))
    cdef Py_ssize_t i, j, row_bytes = 0, widest = 0, n_bytes = 0
    for part, block in zip(parts, blocks):
        for j in range(part.start, part.stop):
            sources[j] = <const char*>data_of(block) + extents[j].codes_start
            row_bytes, widest = row_bytes + extents[j].width, max(widest, extents[j].width)
    cdef bint by_row = n_rows > MAX_SHORT_COLUMN
    for j in range(n_features):
        extents[j].codes_start, extents[j].stride = n_bytes, row_bytes if by_row else widest
        n_bytes += extents[j].width if by_row else n_rows * widest
    result = np.empty((n_rows * row_bytes if by_row else n_bytes) + SLACK, np.uint8)
    cdef char* codes = <char*>data_of(result)
    cdef Watch watch = Watch(0, 0)
    with nogil:
        if by_row:
            for i in range(n_rows):
                for j in range(n_features):
                    memcpy(codes, sources[j] + i * extents[j].width, 4)
                    codes += extents[j].width
                poll(&watch, n_features)
        else:
            for j in range(n_features):
                copy_codes(sources[j], extents[j].width, codes, widest, n_rows)
                codes += n_rows * widest
    return result
