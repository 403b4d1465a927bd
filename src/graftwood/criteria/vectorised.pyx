"""Criteria written in NumPy, which need no compiler."""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
)
from libc.string cimport memcpy

from graftwood.criteria.base cimport Summary

import numpy as np

cdef object empty = np.empty, asarray = np.asarray, float64 = np.dtype(np.float64)


cdef class NumpyCriteria(Criteria):
    """A criterion made of two NumPy functions: pass them in, or define them in a subclass.

    Parameters
    ----------
    statistics : callable
        ``statistics(X, y, sample_data)`` returns an array of shape (n_rows, n_statistics).
        `y` has two dimensions, as has `sample_data` unless it is None.
    impurity : callable
        ``impurity(sums, weight)`` returns the impurities of many sets of rows at once, from the
        weighted sums of their statistics, of shape (n_sets, n_statistics), and their weights.

    Examples
    --------
    >>> variance = NumpyCriteria(
    ...     statistics=lambda X, y, sample_data: np.hstack([y, y**2]),
    ...     impurity=lambda sums, weight: sums[:, 1] / weight - (sums[:, 0] / weight) ** 2,
    ... )
    >>> variance.evaluate([0, 10], sample_weight=[1, 3])
    18.75
    """

    def __init__(self, statistics=None, impurity=None, **attributes):
        functions = {"statistics": statistics, "impurity": impurity}
        vars(self).update({name: f for name, f in functions.items() if f is not None})
        Criteria.__init__(self, **attributes)

    def _prepared(self, data):
        for name in "statistics", "impurity":
            if not callable(getattr(self, name, None)):
                raise NotImplementedError(f"it does not define the function `{name}`")
        table = asarray(self.statistics(data.X, data.y, data.sample_data), float64, "C")
        if table.ndim not in (1, 2) or len(table) != len(data.y) or table.size == 0:
            raise ValueError(
                f"statistics returned shape {table.shape}, not ({len(data.y)}, n_statistics)"
            )
        self._statistics = table.reshape(len(table), -1)
        self._impurity = getattr(self, "impurity")

    cdef Py_ssize_t n_statistics(self) except? -1 nogil:
        return self._statistics.shape[1]

    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        cdef Py_ssize_t k
        for k in range(self._statistics.shape[1]):
            out[k] = self._statistics[row, k]

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        cdef double result
        with gil:
            impurities(self, &node.weight, node.sums, 1, 0, &result)
        return result

    cdef int costs(
        self, const double* tallies, Py_ssize_t n, Py_ssize_t stride, double* out
    ) except -1 nogil:
        cdef Py_ssize_t i
        if n == 0:
            return 0
        with gil:
            impurities(self, tallies, tallies + 1, n, stride, out)
        for i in range(n):
            out[i] *= tallies[i * stride]
        return 0


cdef int impurities(
    NumpyCriteria self, const double* weights, const double* sums, Py_ssize_t n, Py_ssize_t stride,
    double* out,
) except -1:
    """Call the user's function on new arrays, which it may change or keep."""
    cdef Py_ssize_t i, k, n_statistics = self._statistics.shape[1]
    cdef Py_buffer view  # a typed memoryview would cost as much as the rest of a small call

    # Column by column, since that is how the function will read them.
    table = empty((n_statistics + 1, n))
    PyObject_GetBuffer(table, &view, PyBUF_WRITABLE)
    cdef double* columns = <double*> view.buf
    for i in range(n):
        columns[i] = weights[i * stride]
    for k in range(n_statistics):
        columns += n
        for i in range(n):
            columns[i] = sums[i * stride + k]
    PyBuffer_Release(&view)

    result = asarray(self._impurity(table[1:].T, table[0]), float64, "C")
    if result.shape != (n,):
        raise ValueError(f"impurity returned shape {result.shape}, not ({n},): one for each set")
    PyObject_GetBuffer(result, &view, PyBUF_C_CONTIGUOUS)
    memcpy(out, view.buf, n * sizeof(double))
    PyBuffer_Release(&view)
    return 0
