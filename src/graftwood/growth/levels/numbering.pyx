"""Number the levels of each categorical column in a way that owes nothing to their names."""

from libc.stdint cimport uint32_t

from graftwood.growth.data.ranked_matrix cimport Column, RankedMatrix, code_at

import numpy as np


def renumber_levels(RankedMatrix table, weights):
    """Put the commonest levels first, among the rows that have weight, and then the earliest.

    Codes break ties between splits, and index random subsets. The table is changed in place.
    """
    if not table.has_categories:
        return
    rows = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
    cdef const Column* column
    for feature in np.flatnonzero(table.n_levels).tolist():
        column, codes = &table.columns[feature], table.codes(feature, rows)
        firsts = np.full(column.missing_code + 1, len(rows))
        np.minimum.at(firsts, codes, np.arange(len(rows)))
        counts = np.bincount(codes, minlength=len(firsts))
        order = np.lexsort((firsts[:len(firsts) - 1], -counts[:len(firsts) - 1]))
        new_codes = np.append(order.argsort(), column.missing_code).astype(np.uint32)
        recode(column, table.n_rows, new_codes, table.levels(feature)[order])


cdef void recode(
    const Column* column, Py_ssize_t n_rows, const uint32_t[::1] new_codes,
    const Py_ssize_t[::1] levels,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t code
    cdef char* cell
    for i in range(n_rows):
        code, cell = new_codes[code_at(column, i)], <char*>column.codes + i * column.code_stride
        cell[0] = code
        if column.code_mask > 0xFF:
            cell[1] = code >> 8
    for i in range(levels.shape[0]):
        (<double*>column.values)[i] = levels[i]
