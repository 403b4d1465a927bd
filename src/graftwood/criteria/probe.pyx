"""Call a bound criterion from Python, the way the split search does."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, uint64_t

from graftwood.criteria.base cimport N_ROWS, SUMS, Criteria, Summary, summary_of

import numpy as np

ANY_SEED = 0x9E3779B97F4A7C15   # 0 would be special, to a criterion that uses its bits


cdef class Probe:
    """Starts the node that holds `rows`, and then asks about parts of it, given by position."""

    cdef Criteria criterion
    cdef object rows
    cdef object stats   # for each row, as the search keeps them

    def __init__(self, Criteria criterion not None, rows, uint64_t seed=ANY_SEED):
        cdef Py_ssize_t width = SUMS + criterion.n_statistics()
        self.criterion = criterion
        self.rows = np.array(rows, dtype=np.int32)
        self.stats = np.empty((len(rows), width))

        cdef double[:, ::1] stats = self.stats
        total = np.full(width, np.nan)
        total[:<int>SUMS] = np.asarray(criterion.sample_weight)[self.rows].sum(), len(rows)
        cdef Summary node = summarise(total, self.rows)
        criterion._start_node(&node, seed)
        criterion._tabulate(node.rows, node.n_rows, &stats[0, 0], width)

    @property
    def table(self):
        """For each row: its weight, then its weighted statistics."""
        return np.delete(self.stats, <int>N_ROWS, axis=1)

    @property
    def traits(self):
        """The fields of `Traits` in base.pxd."""
        return self.criterion._traits

    @property
    def n_counts(self):
        return self.criterion.n_counts()

    def level_key(self, part):
        total, rows = self.stats[part].sum(axis=0), self.rows[part]
        cdef Summary level = summarise(total, rows)
        return self.checked("level_key", self.criterion.level_key(&level))

    def impurity(self, part=slice(None), decoy=None):
        """Return the impurity of a part. With `decoy`, the summary lists those rows instead."""
        total, rows = self.stats[part].sum(axis=0), self.rows[part if decoy is None else decoy]
        cdef Summary node = summarise(total, rows)
        return self.checked("impurity", self.criterion.impurity(&node))

    def scan(self, order, cuts, decoy=None):
        """Return proxy_improvement at each of `cuts`, the increasing sizes of the left side."""
        rows = self.rows[order if decoy is None else decoy]
        prefixes = self.stats[order].cumsum(axis=0)
        cdef const double[:, ::1] lefts = prefixes, rights = prefixes[len(rows) - 1] - prefixes
        cdef const Py_ssize_t[::1] sizes = np.ascontiguousarray(cuts, dtype=np.intp)
        cdef double[::1] proxies = np.empty(len(cuts))
        cdef Summary left, right, node = summarise(lefts[len(rows) - 1], rows)
        cdef Py_ssize_t i, n
        if self.criterion._traits.reads_rows:
            self.criterion.start_scan(&node)
        for i in range(sizes.shape[0]):
            n = sizes[i]
            left = summary_of(&lefts[n - 1, 0], node.rows)
            right = summary_of(&rights[n - 1, 0], node.rows + n)
            proxies[i] = self.checked(
                "proxy_improvement", self.criterion.proxy_improvement(&left, &right)
            )
        return np.asarray(proxies)

    cdef double checked(self, str method, double result) except? -1:
        if isnan(result) or self.criterion._failed:
            raise ValueError(f"{method} returned NaN")
        return result


cdef Summary summarise(const double[::1] total, const int32_t[::1] rows):
    """The summary points into both arrays, which the caller must keep."""
    return summary_of(&total[0], &rows[0])
