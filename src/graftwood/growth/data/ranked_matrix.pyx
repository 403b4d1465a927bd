"""The training table as rank codes, and ways to read those of a node's rows."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from graftwood.growth.data.sorting cimport range_of
from graftwood.memory cimport data_of, reserve
from graftwood.simd cimport bit_length
from graftwood.tree.matrix cimport FLOAT64, Matrix

import numpy as np
from scipy.sparse import csc_array


@cython.final
cdef class RankedMatrix:
    def __init__(
        self, n_rows, const int32_t[::1] n_levels not None, extents, blocks, pattern, X, is_used
    ):
        """A block is a slice of the columns, with the arrays of their codes and their values."""
        self.arrays = n_rows, np.asarray(n_levels), extents, blocks, pattern, X, is_used
        cdef Matrix dense = None if X is None else Matrix(X)
        self.n_rows, self.n_features = n_rows, n_levels.shape[0]
        self.is_sparse = pattern is not None
        self.storage = Buffer()
        self.columns = <Column*>reserve(self.storage, self.n_features * sizeof(Column))
        cdef const int32_t[::1] indices, indptr
        if self.is_sparse:
            indices, indptr = pattern
            by_row = csc_array((np.empty(len(indices), bool), *pattern), (n_rows, len(n_levels)))
            by_row = by_row.tocsr()
            self.row_starts, self.row_features = by_row.indptr, by_row.indices
        cdef const Extent* all_extents = <const Extent*>data_of(extents)
        cdef const char* codes
        cdef const double* values
        cdef Extent extent
        cdef Column* column
        cdef Py_ssize_t j
        for span, code_array, value_array in blocks:
            codes, values = <const char*>data_of(code_array), <const double*>data_of(value_array)
            for j in range(span.start, span.stop):
                column, extent = &self.columns[j], all_extents[j]
                column.codes, column.code_stride = codes + extent.codes_start, extent.stride
                column.code_mask = (1ULL << 8 * extent.width) - 1
                if extent.values_start >= 0:
                    column.values = values + extent.values_start
                    column.cells, column.stride = <const char*>column.values, sizeof(double)
                    column.cell_type = FLOAT64
                else:
                    column.values, column.cells = NULL, dense.cells + j * dense.stride
                    column.stride, column.cell_type = dense.row_stride, dense.cell_type
                column.missing_code, column.has_missing = extent.missing_code, extent.has_missing
                column.is_categorical = n_levels[j] > 0
                self.has_categories |= column.is_categorical
                self.n_incomplete += extent.has_missing
                if self.is_sparse:
                    column.n_stored = indptr[j + 1] - indptr[j]
                    column.stored = &indices[indptr[j]] if column.n_stored else NULL
        cdef const uint8_t[::1] used = is_used
        cdef uint8_t[::1] varies = np.empty(self.n_features, bool)
        cdef Py_ssize_t n_used = np.count_nonzero(is_used)
        for j in range(self.n_features):
            varies[j] = has_two_values(self, &self.columns[j], &used[0], n_used)
        self.varying = np.flatnonzero(varies).astype(np.int32)

    def __reduce__(self):
        return RankedMatrix, self.arrays

    @property
    def n_levels(self):
        """For each feature; 0 if it is not categorical."""
        return self.arrays[1]

    def levels(self, Py_ssize_t feature):
        """The level that each code of a categorical column stands for, but the missing code."""
        cdef const Column* column = &self.columns[feature]
        if column.missing_code == 0:
            return np.empty(0, np.intp)
        return np.asarray(<const double[:column.missing_code]>column.values).astype(np.intp)

    def codes(self, Py_ssize_t feature, const Py_ssize_t[:] rows):
        """Those of some rows of a dense table."""
        result = np.empty(rows.shape[0], np.uint32)
        cdef uint32_t* out = <uint32_t*>data_of(result)
        cdef Column column = self.columns[feature]
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            out[i] = code_at(&column, rows[i])
        return result

    def with_ranks(self, features, const Py_ssize_t[::1] rows, dict ranks):
        """A view of some features of a dense table, in which some categories become numbers.

        `ranks` maps a column of the view to new codes for `rows`, each standing for itself. They
        are no higher than the feature's missing code, which keeps its meaning.
        """
        cdef RankedMatrix view = RankedMatrix.__new__(RankedMatrix)
        view.n_rows, view.n_features, view.storage = self.n_rows, len(features), Buffer()
        view.columns = <Column*>reserve(view.storage, view.n_features * sizeof(Column))
        cdef Py_ssize_t i, j, width, stride = self.columns[0].code_stride, n_used = stride
        cdef const uint32_t[::1] codes
        cdef Column* column
        cdef char* out
        arrays = [self]
        for j in range(view.n_features):
            column = &view.columns[j]
            column[0] = self.columns[features[j]]
            if j in ranks:
                # All columns have one stride, so new ones lie side by side as far as it allows.
                codes, width = ranks[j], (bit_length(column.code_mask) + 7) // 8
                if n_used + width > stride:
                    block, n_used = np.zeros(self.n_rows * stride + sizeof(uint32_t), np.uint8), 0
                out, n_used = <char*>data_of(block) + n_used, n_used + width
                for i in range(rows.shape[0]):
                    out[rows[i] * stride] = codes[i]
                for i in range(rows.shape[0] if width > 1 else 0):
                    out[rows[i] * stride + 1] = codes[i] >> 8
                values = np.append(np.arange(column.missing_code), np.nan)
                arrays += [block, values]
                column.codes, column.values = out, <const double*>data_of(values)
                column.cells, column.is_categorical = <const char*>column.values, False
            view.has_categories |= column.is_categorical
            view.n_incomplete += column.has_missing
        view.arrays = tuple(arrays)
        return view


cdef bint has_two_values(
    RankedMatrix table, const Column* column, const uint8_t* is_used, Py_ssize_t n_used
) noexcept:
    cdef Py_ssize_t cell, n_seen = 0
    cdef uint32_t first = 0
    for cell in range(column.n_stored if table.is_sparse else table.n_rows):
        if is_used[column.stored[cell] if table.is_sparse else cell]:
            if n_seen and code_at(column, cell) != first:
                return True
            first, n_seen = code_at(column, cell), n_seen + 1
    return 0 < n_seen < n_used and code_at(column, column.n_stored) != first


cdef void gather(
    RankedMatrix table, const int32_t* features, Py_ssize_t n_features, const Sample* samples,
    Py_ssize_t n_rows, uint32_t* out, Py_ssize_t step,
) noexcept nogil:
    """Copy out up to four dense columns' codes, `step` apart, with one visit to each row."""
    if n_features == 4:
        gather_each(table, features, 4, samples, n_rows, out, step)
    elif n_features == 3:
        gather_each(table, features, 3, samples, n_rows, out, step)
    elif n_features == 2:
        gather_each(table, features, 2, samples, n_rows, out, step)
    elif n_features == 1:
        gather_each(table, features, 1, samples, n_rows, out, step)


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
