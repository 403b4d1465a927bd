"""The part shared by criteria that are not functions of sums."""

from graftwood.criteria.base cimport Summary

import numpy as np


cdef class PrefixCosts(Criteria):
    """Base of the built-in criteria that work out all of a scan's costs when it starts."""

    task = "regression"

    def prepare(self, data):
        self.first_cost = np.empty(len(data.y) + 1)
        self.last_cost = np.empty(len(data.y) + 1)

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil:
        if not self._plain:
            return Criteria.proxy_improvement(self, left, right)
        cdef double offset = self.first_cost[left.n_rows + right.n_rows]
        return -offset - self.first_cost[left.n_rows] - self.last_cost[right.n_rows]
