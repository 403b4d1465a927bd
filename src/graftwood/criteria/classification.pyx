"""Criteria of a node's weighted class shares P, averaged over the outputs."""

from libc.math cimport log2

from graftwood.criteria.base cimport WEIGHT, Block, Summary, register
from graftwood.criteria.blocks cimport score_inlined
from graftwood.criteria.sums_of_squares cimport score_sums_of_squares
from graftwood.simd cimport cloned_void

import numpy as np


cdef class ClassCounts(Criteria):
    """Base of criteria whose statistics are the weights of the classes."""

    task = "classification"

    def prepare(self, data):
        if self.n_classes == 0:
            raise ValueError("it needs class labels, so it only works in a classifier")
        self.starts = np.r_[0, np.cumsum(data.y.max(axis=0) + 1)].astype(np.intp)
        self._plain = self._is_plain(GiniIndex) or self._is_plain(Entropy)

    cdef Py_ssize_t n_statistics(self) except? -1 nogil:
        return self.starts[self.n_outputs]

    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        cdef Py_ssize_t output
        for output in range(self.n_outputs):
            out[self.starts[output] + <Py_ssize_t> self.y[row, output]] = 1

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil:
        cdef double offset = left.weight + right.weight if self._plain else 0
        return Criteria.proxy_improvement(self, left, right) - offset

    cdef bint can_prune(self) except? -1 nogil:
        return self._plain


cdef class GiniIndex(ClassCounts):
    """The Gini index, 1 − Σ P[k]².

    Examples
    --------
    >>> from graftwood.criteria import GiniIndex
    >>> GiniIndex().evaluate(["no", "yes"])
    0.5
    """

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        cdef double total = 0, scale = 1 / node.weight
        cdef Py_ssize_t k
        for k in range(self.starts[self.n_outputs]):
            # As Σ P(1 − P), so that a pure node gives exactly 0.
            total += (node.sums[k] * scale) * ((node.weight - node.sums[k]) * scale)
        return max(total, 0.0) / self.n_outputs


cdef class Entropy(ClassCounts):
    """The entropy in bits, −Σ P[k] log₂ P[k].

    Examples
    --------
    >>> from graftwood.criteria import Entropy
    >>> Entropy().evaluate(["no", "yes"])
    1.0
    """

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        cdef double total = 0, share
        cdef Py_ssize_t k
        for k in range(self.starts[self.n_outputs]):
            share = node.sums[k] / node.weight
            if 0 < share < 1:
                total -= share * log2(share)
        return total / self.n_outputs


cdef cloned_void score_gini(void* self, const Block* block) noexcept nogil:
    cdef Py_ssize_t n_outputs = (<GiniIndex>self).n_outputs
    score_sums_of_squares(self, block, (<GiniIndex>self).starts[n_outputs], WEIGHT, n_outputs)


cdef cloned_void score_entropy(void* criterion, const Block* block) noexcept nogil:
    score_inlined(
        criterion, block, <void*>ClassCounts.n_statistics, <void*>Entropy.impurity,
        <void*>ClassCounts.proxy_improvement,
    )


register(GiniIndex, score_gini, False)
register(Entropy, score_entropy, False)
