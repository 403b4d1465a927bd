"""Call a bound criterion from Python, the way the split search does."""

from libc.math cimport isnan
from libc.stdint cimport int32_t

from graftwood.criteria.base cimport Criteria, Summary

import numpy as np


cdef class Probe:
    """Starts the node that holds `rows`, and then asks about parts of it, given by position."""

    cdef Criteria criterion
    cdef object rows
    cdef readonly object table  # for each row: its weight, then its weighted statistics
    cdef readonly Py_ssize_t n_statistics
    cdef readonly bint can_prune

    def __init__(self, Criteria criterion not None, rows):
        self.criterion = criterion
        self.rows = np.array(rows, dtype=np.int32)
        self.n_statistics = criterion.n_statistics()
        self.can_prune = self.n_statistics > 0 and criterion.can_prune()
        self.table = np.empty((len(rows), 1 + self.n_statistics))

        cdef double[:, ::1] table = self.table
        tally = np.zeros(1 + self.n_statistics)
        tally[0] = np.asarray(criterion.sample_weight)[self.rows].sum()
        cdef Summary node = summarise(tally, self.rows)
        criterion.start_node(&node)
        criterion._tabulate(node.rows, node.n_rows, &table[0, 0], table.shape[1])

    def impurity(self, part=slice(None)):
        tally, rows = self.table[part].sum(axis=0), self.rows[part]
        cdef Summary node = summarise(tally, rows)
        return self.checked("impurity", self.criterion.impurity(&node))

    cdef double checked(self, method, double result) except? -1:
        if isnan(result) or self.criterion._failed:
            raise ValueError(f"{method} returned NaN")
        return result


cdef Summary summarise(const double[::1] tally, const int32_t[::1] rows):
    """The summary points into both arrays, which the caller must keep."""
    return Summary(tally[0], rows.shape[0], &tally[0] + 1, &rows[0])
