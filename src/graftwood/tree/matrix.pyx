"""The rows to be routed, from a float64 array or a CSR matrix with sorted indices."""

cimport cython
from libc.math cimport isnan

from graftwood.tree.packed cimport UNKNOWN, rounded
from graftwood.tree.rules cimport MISSING_LEFT, sends_left

from numpy import ndarray


@cython.final
cdef class Matrix:
    def __init__(self, X):
        self.n_rows, self.n_features = X.shape
        self.is_sparse = not isinstance(X, ndarray)
        if self.is_sparse:
            self.data, self.indices, self.indptr = X.data, X.indices, X.indptr
        else:
            self.dense = X

    cdef double value(self, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
        if not self.is_sparse:
            return self.dense[row, feature]
        cdef Py_ssize_t middle, low = self.indptr[row], high = self.indptr[row + 1]
        while low < high:
            middle = (low + high) >> 1
            if self.indices[middle] == feature:
                return self.data[middle]
            if self.indices[middle] < feature:
                low = middle + 1
            else:
                high = middle
        return 0

    cdef bint goes_left(
        self, Py_ssize_t row, const Rule* rule, const uint16_t* levels
    ) noexcept nogil:
        """Follow a split's rule, or else the first of its surrogates whose value is there."""
        cdef Py_ssize_t i
        cdef double value
        for i in range(1 + rule.n_surrogates):
            value = self.value(row, rule[i].feature)
            if not isnan(value):
                return sends_left(&rule[i], levels, value)
            levels += rule[i].n_levels
        return rule.flags & MISSING_LEFT

    cdef bint round_rows(self, const int32_t* rows, Py_ssize_t n, int32_t* out) noexcept nogil:
        """Return whether any value is missing. For a sparse matrix, `out` must hold zeros."""
        cdef Py_ssize_t row, i, n_features = self.n_features
        cdef int32_t value, any_missing = 0
        cdef const double* values
        for row in rows[:n]:
            if self.is_sparse:
                for i in range(self.indptr[row], self.indptr[row + 1]):
                    value = rounded(self.data[i])
                    out[self.indices[i]], any_missing = value, any_missing | (value == UNKNOWN)
            elif self.dense.strides[1] == sizeof(double):  # which the compiler can vectorise
                values = &self.dense[row, 0]
                for i in range(n_features):
                    value = rounded(values[i])
                    out[i], any_missing = value, any_missing | (value == UNKNOWN)
            else:
                for i in range(n_features):
                    value = rounded(self.dense[row, i])
                    out[i], any_missing = value, any_missing | (value == UNKNOWN)
            out += n_features
        return any_missing

    cdef void clear_rows(self, const int32_t* rows, Py_ssize_t n, int32_t* out) noexcept nogil:
        """Make `out` ready for the next call of `round_rows`."""
        cdef Py_ssize_t row, i
        if self.is_sparse:
            for row in rows[:n]:
                for i in range(self.indptr[row], self.indptr[row + 1]):
                    out[self.indices[i]] = 0
                out += self.n_features
