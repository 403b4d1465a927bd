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
    cdef readonly bint can_prune

    def __init__(self, Criteria criterion not None, rows):
        cdef Py_ssize_t width = 1 + criterion.n_statistics()
        self.criterion = criterion
        self.rows = np.array(rows, dtype=np.int32)
        self.table = np.empty((len(rows), width))
        self.can_prune = width > 1 and criterion.can_prune()

        cdef double[:, ::1] table = self.table
        tally = np.full(width, np.nan)
        tally[0] = np.asarray(criterion.sample_weight)[self.rows].sum()
        cdef Summary node = summarise(tally, self.rows)
        criterion.start_node(&node)
        criterion._tabulate(node.rows, node.n_rows, &table[0, 0], width)

    def impurity(self, part=slice(None), decoy=None):
        """Return the impurity of a part. With `decoy`, the summary lists those rows instead."""
        tally, rows = self.table[part].sum(axis=0), self.rows[part if decoy is None else decoy]
        cdef Summary node = summarise(tally, rows)
        return self.checked("impurity", self.criterion.impurity(&node))

    def scan(self, order, cuts, decoy=None):
        """Return proxy_improvement at each of `cuts`, the increasing sizes of the left side."""
        rows = self.rows[order if decoy is None else decoy]
        prefixes = self.table[order].cumsum(axis=0)
        cdef const double[:, ::1] lefts = prefixes, rights = prefixes[len(rows) - 1] - prefixes
        cdef const Py_ssize_t[::1] sizes = np.ascontiguousarray(cuts, dtype=np.intp)
        cdef double[::1] proxies = np.empty(len(cuts))
        cdef Summary left, right, node = summarise(lefts[len(rows) - 1], rows)
        cdef Py_ssize_t i, n
        if not self.can_prune:
            self.criterion.start_scan(&node)
        for i in range(sizes.shape[0]):
            n = sizes[i]
            left = Summary(lefts[n - 1, 0], n, &lefts[n - 1, 0] + 1, node.rows)
            right = Summary(rights[n - 1, 0], node.n_rows - n, &rights[n - 1, 0] + 1, node.rows + n)
            proxies[i] = self.checked(
                "proxy_improvement", self.criterion.proxy_improvement(&left, &right)
            )
        return np.asarray(proxies)

    cdef double checked(self, str method, double result) except? -1:
        if isnan(result) or self.criterion._failed:
            raise ValueError(f"{method} returned NaN")
        return result


cdef Summary summarise(const double[::1] tally, const int32_t[::1] rows):
    """The summary points into both arrays, which the caller must keep."""
    return Summary(tally[0], rows.shape[0], &tally[0] + 1, &rows[0])
