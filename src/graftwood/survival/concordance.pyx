"""Harrell's concordance, in O(n log n)."""

from libc.math cimport NAN

from graftwood.custom cimport Buffer
from graftwood.survival.prefix_sums cimport Pair, PrefixSums, add_at, clear, make_room

import numpy as np

TIED_RISKS = 1e-8   # risks this close are tied, as in scikit-survival


def concordance(exits, risks, weights):
    """Of the pairs in which one row has its event while the other is still at risk, the share in
    which that row has the higher risk. A tie counts half, and a pair counts by the product of its
    weights. NaN if there is no such pair."""
    distinct, places = np.unique(risks, return_inverse=True)
    cdef const Py_ssize_t[::1] place = places, exit = exits.astype(np.intp)
    cdef const Py_ssize_t[::1] first_tied = distinct.searchsorted(distinct - TIED_RISKS)
    cdef const Py_ssize_t[::1] past_tied = distinct.searchsorted(distinct + TIED_RISKS, "right")
    cdef const Py_ssize_t[::1] latest_first = np.argsort(-exits, kind="stable")
    weights = np.ones(len(risks)) if weights is None else weights / weights.max()
    cdef const double[::1] weight = weights
    cdef Buffer buffer = Buffer()
    cdef PrefixSums by_risk
    make_room(&by_risk, buffer, len(distinct) + 1)
    clear(by_risk)
    cdef double later = 0, comparable = 0, concordant = 0, lower, not_higher
    cdef Py_ssize_t i, row, other, n_later = 0
    with nogil:
        for i in range(exit.shape[0]):
            row = latest_first[i]
            if exit[row] & 1:
                continue
            while exit[latest_first[n_later]] > exit[row]:
                other, n_later = latest_first[n_later], n_later + 1
                add_at(by_risk, place[other], Pair(weight[other], 0))
                later += weight[other]
            lower = add_at(by_risk, first_tied[place[row]], Pair(0, 0)).first
            not_higher = add_at(by_risk, past_tied[place[row]], Pair(0, 0)).first
            concordant += weight[row] * (lower + not_higher) / 2
            comparable += weight[row] * later
    return min(concordant / comparable, 1) if comparable else NAN
