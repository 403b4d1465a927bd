"""Read the loaded node's codes, and keep them while their scans wait in the scanner."""

cimport cython

from graftwood.growth.data.ranked_matrix cimport Column, gather, gather_stored, spread
from graftwood.growth.data.sorting cimport Range, range_of
from graftwood.growth.search.strategy cimport reads_as_dense
from graftwood.memory cimport reserve

import numpy as np


@cython.final
cdef class ColumnReader:
    def __init__(self, RankedMatrix table, Scanner scanner):
        cdef Py_ssize_t n_marks = table.n_rows * table.is_sparse
        self.table, self.scanner, self.node = table, scanner, scanner.work.node
        self.position_of_row = np.full(n_marks, -1, np.int32)
        self.positions = np.empty(n_marks + 1, np.int32)
        self.max_codes = max(5 * (table.n_rows + 1), 1 << 17)
        self.code_buffer, self.spare = Buffer(), Buffer()
        reserve(self.spare, n_marks * sizeof(uint32_t))
        self.codes = <uint32_t*>reserve(self.code_buffer, (2 * self.max_codes + 8) * 4)

    cdef Codes read(self, int32_t feature, uint32_t* out, bint spread_out) noexcept nogil:
        """With `spread_out`, even a sparse column gives a code for every row."""
        cdef const Node* node = self.node
        if not self.table.is_sparse:
            gather(self.table, &feature, 1, node.samples, node.n_rows, out, 0)
            return Codes(out, node.n_rows, range_of(out, node.n_rows), NULL)
        cdef const Column* column = &self.table.columns[feature]
        cdef Codes codes = Codes(out, node.n_rows, Range(0, 0), NULL)
        gather_stored(
            column, node.samples, node.n_rows, &self.position_of_row[0], &self.positions[0], &codes
        )
        if spread_out or codes.span.low != codes.span.high and (
            reads_as_dense(self.scanner.work.strategy, &codes)
            or codes.span.high == column.missing_code
        ):
            self.make_dense(&codes)
        return codes

    cdef void make_dense(self, Codes* codes) noexcept nogil:
        spread(codes, self.node.n_rows, <uint32_t*>self.spare.data)

    cdef int read_next(
        self, const int32_t* features, Py_ssize_t n_features, Codes* out
    ) except -1 nogil:
        """Read the first of some features. The others must be asked for next, in their order."""
        cdef Py_ssize_t n_rows = self.node.n_rows, step = n_rows + 1
        if self.n_ahead == 0:
            self.n_ahead = 1 if self.table.is_sparse else min(n_features, 4)
            if self.n_codes + self.n_ahead * step > self.max_codes:
                self.scanner.finish()
                self.n_codes, self.lap = 0, self.lap + 1
            if not self.table.is_sparse:
                gather(
                    self.table, features, self.n_ahead, self.node.samples, n_rows,
                    self.codes + self.n_codes, step,
                )
        cdef uint32_t* codes = self.codes + self.n_codes
        self.n_codes, self.n_ahead = self.n_codes + step, self.n_ahead - 1
        if self.table.is_sparse:
            out[0] = self.read(features[0], codes, False)
        else:
            out[0] = Codes(codes, n_rows, range_of(codes, n_rows), NULL)
        return 0
