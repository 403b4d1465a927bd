"""Criteria written in NumPy, which need no compiler."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY
from libc.string cimport memcpy

from graftwood.criteria.base cimport N_ROWS, SUMS, WEIGHT, Block, ScoreBlock, Summary
from graftwood.memory cimport data_of

import numpy as np

cdef object empty = np.empty, asarray = np.asarray, float64 = np.dtype(np.float64)


cdef class NumpyCriteria(Criteria):
    """A criterion made of two NumPy functions: pass them in, or define them in a subclass.

    Parameters
    ----------
    statistics : callable
        ``statistics(X, y, sample_data)`` returns an array of shape (n_rows, n_statistics).
        `y` has two dimensions, as has `sample_data` unless it is None.
    impurity : callable, optional
        ``impurity(sums, weight)`` returns the impurities of many sets of rows at once, from the
        weighted sums of their statistics, of shape (n_sets, n_statistics), and their weights.
    proxy_improvement : callable, optional
        In place of `impurity`, a split score: ``proxy_improvement(left_sums, left_weight,
        right_sums, right_weight)`` returns the gains of many splits at once.

    Examples
    --------
    >>> variance = NumpyCriteria(
    ...     statistics=lambda X, y, sample_data: np.hstack([y, y**2]),
    ...     impurity=lambda sums, weight: sums[:, 1] / weight - (sums[:, 0] / weight) ** 2,
    ... )
    >>> variance.evaluate([0, 10], sample_weight=[1, 3])
    18.75
    """

    def __init__(self, statistics=None, impurity=None, proxy_improvement=None, **attributes):
        functions = dict(
            statistics=statistics, impurity=impurity, proxy_improvement=proxy_improvement
        )
        vars(self).update({name: f for name, f in functions.items() if f is not None})
        Criteria.__init__(self, **attributes)

    def _prepared(self, data):
        self._impurity = getattr(self, "impurity", None)
        self._proxy = getattr(self, "proxy_improvement", None) if self._impurity is None else None
        for name in "statistics", "impurity" if self._proxy is None else "proxy_improvement":
            if not callable(getattr(self, name, None)):
                raise NotImplementedError(f"it does not define the function `{name}`")
        table = asarray(self.statistics(data.X, data.y, data.sample_data), float64, "C")
        if table.ndim not in (1, 2) or len(table) != len(data.y) or table.size == 0:
            raise ValueError(
                f"statistics returned shape {table.shape}, not ({len(data.y)}, n_statistics)"
            )
        self._statistics = table.reshape(len(table), -1)
        self._traits.holds_gil, self._score_block = True, <ScoreBlock>score_block
        self._traits.has_proxy = self._traits.is_split_score = self._proxy is not None

    def _check(self):
        """The table's shape has settled how many statistics there are."""

    cdef Py_ssize_t n_statistics(self) except? -1 nogil:
        return self._statistics.shape[1]

    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        cdef Py_ssize_t k
        for k in range(self._statistics.shape[1]):
            out[k] = self._statistics[row, k]

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        cdef double result
        with gil:
            if self._impurity is None:
                return Criteria.impurity(self, node)
            table = as_table(self, node)
            copy_out("impurity", self._impurity(table[1:].T, table[0]), 1, &result)
        return result

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil:
        cdef double result
        if self._proxy is None:
            return Criteria.proxy_improvement(self, left, right)
        with gil:
            a, b = as_table(self, left), as_table(self, right)
            copy_out("proxy_improvement", self._proxy(a[1:].T, a[0], b[1:].T, b[0]), 1, &result)
        return result


cdef object as_table(NumpyCriteria self, const Summary* rows):
    return np.array([rows.weight] + [rows.sums[k] for k in range(self.n_statistics())])[:, None]


cdef void score_block(void* criterion, const Block* block) except * with gil:
    """Call the user's function on new arrays, which it may change or keep."""
    cdef NumpyCriteria self = <NumpyCriteria>criterion
    cdef Py_ssize_t i, k, n = block.size, n_statistics = self._statistics.shape[1]
    cdef double right

    # Column by column, since that is how the function will read them: left sides, then right.
    table = empty((n_statistics + 1, 2 * n))
    cdef double* column = <double*>data_of(table)
    for k in range(SUMS + n_statistics):
        if k != N_ROWS:
            for i in range(n):
                column[i] = block.left[i * block.stride + k]
                column[n + i] = block.total[k] - column[i]
            column += 2 * n
    column = <double*>data_of(table)
    for i in range(n):  # rounding can cancel a light side
        column[n + i] = max(column[n + i], DBL_MIN)
    if block.by_proxy:
        scores = self._proxy(table[1:, :n].T, table[0, :n], table[1:, n:].T, table[0, n:])
        copy_out("proxy_improvement", scores, n, block.scores)
    else:
        costs = empty(2 * n)
        column = <double*>data_of(costs)
        copy_out("impurity", self._impurity(table[1:].T, table[0]), 2 * n, column)
    for i in range(n):
        right = block.total[WEIGHT] - block.left[i * block.stride]
        if not right > 0:
            block.scores[i] = -INFINITY
        elif not block.by_proxy:
            block.scores[i] = -block.left[i * block.stride] * column[i] - right * column[n + i]


cdef int copy_out(str name, result, Py_ssize_t n, double* out) except -1:
    result = asarray(result, float64, "C")
    if result.shape != (n,):
        raise ValueError(f"{name} returned shape {result.shape}, not ({n},): one for each set")
    memcpy(out, data_of(result), n * sizeof(double))
    return 0
