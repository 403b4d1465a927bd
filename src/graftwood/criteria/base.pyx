"""The base class of all split criteria."""

from libc.math cimport NAN
from libc.string cimport memset

from graftwood.criteria.blocks cimport has_raised, score_by_methods, this_thread
from graftwood.criteria.centring cimport node_means

import numpy as np

from graftwood.criteria import faults
from graftwood.criteria.data import gather
# Modules that were compiled against layout 1 look for it here.
from graftwood.criteria.extension import __getattr__  # no-cython-lint

ctypedef void (*RowStatistics)(Criteria, Py_ssize_t, double*) noexcept nogil

cdef enum:
    MAX_STATISTICS = 100_000
    SPARE_STATISTICS = 1024     # room for a row_statistics that writes more than it declared
    CHUNK_DOUBLES = 1024        # tabulated together, so that the passes over them stay in cache

COMPILED_METHODS = (
    "impurity", "n_statistics", "row_statistics", "proxy_improvement", "start_node", "start_scan",
    "can_prune", "n_counts", "level_key", "monotonic_value",
)

# By a class's table of compiled methods, which Python subclasses share and compiled ones do not,
# and by the number of classes.
cdef dict inlined = {}


cdef int register(type cls, ScoreBlock scorer, bint reads_rows, Py_ssize_t n_classes=0) except -1:
    inlined[cls.__pyx_vtable__, n_classes] = <size_t>scorer, reads_rows
    return 0


cdef class Criteria(Extension):
    """Base class of split criteria, to be subclassed in Cython.

    A subclass defines ``cdef double impurity(self, const Summary* node)``, or else scores whole
    splits in ``proxy_improvement``; the other methods in ``base.pxd`` make it faster. Its
    constructor's arguments and ``cdef public`` attributes are its hyperparameters. Each tree works
    on a copy of its own.

    Attributes
    ----------
    task : {"classification", "regression", None}
        The estimators that accept the criterion; None for both kinds.
    reads_rows : bool or None
        False declares that sums alone decide the score of a split, which makes the search faster.
        With None, `compile_criteria` works it out from the source.

    Examples
    --------
    >>> from graftwood.criteria import GiniIndex
    >>> GiniIndex().evaluate(["no", "no", "no", "yes"])
    0.375
    """

    task = None
    reads_rows = None

    cdef double impurity(self, const Summary* node) except? -1 nogil:
        with gil:
            raise NotImplementedError(
                "it does not define `cdef double impurity(self, const Summary* node)`"
            )

    cdef Py_ssize_t n_statistics(self) except? -1 nogil:
        return 0

    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil:
        with gil:
            raise NotImplementedError("it defines n_statistics but not row_statistics")

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil:
        return -(left.weight * self.impurity(left) + right.weight * self.impurity(right))

    cdef int start_node(self, const Summary* node) except? -1 nogil:
        return 0

    cdef int start_scan(self, const Summary* node) except? -1 nogil:
        return 0

    cdef bint can_prune(self) except? -1 nogil:
        return False

    cdef Py_ssize_t n_counts(self) except? -1 nogil:
        return 0

    cdef double level_key(self, const Summary* level) except? -1 nogil:
        return NAN

    cdef double monotonic_value(self, const Summary* node) except? -1 nogil:
        return NAN

    cdef double centred_y(self, Py_ssize_t row, Py_ssize_t output) noexcept nogil:
        if not (0 <= row < self.y.shape[0] and 0 <= output < self.n_outputs):
            return NAN
        if not self._has_y_means:
            node_means(&self._node, self.y, self.sample_weight, &self._y_means[0])
            self._has_y_means = self._traits.depends_on_node = True
        return self.y[row, output] - self._y_means[output]

    cdef uint64_t node_seed(self) noexcept nogil:
        self._traits.depends_on_node = True
        return self._seed

    cdef int _start_node(self, const Summary* node, uint64_t seed) except -1 nogil:
        self._node, self._has_y_means, self._seed = node[0], False, seed
        self.start_node(node)
        return 0

    cdef bint _divide_levels(self, const Summary* levels, int n, double* keys) except -1 nogil:
        """If the best subset of the node's levels is known, give those in it negative keys."""
        return False

    cdef int _tabulate(
        self, const int32_t* rows, Py_ssize_t n_rows, double* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef Py_ssize_t n_statistics = self.n_statistics()
        cdef Py_ssize_t i, size, n_weighted = n_statistics - self.n_counts()
        cdef RowStatistics row_statistics = <RowStatistics> self.row_statistics
        cdef void* thread = this_thread()
        while n_rows > 0:
            size = min(n_rows, 1 + CHUNK_DOUBLES // stride)
            memset(out, 0, size * stride * sizeof(double))
            for i in range(size):
                out[i * stride + WEIGHT], out[i * stride + N_ROWS] = self.sample_weight[rows[i]], 1
            for i in range(size if n_statistics else 0):
                row_statistics(self, rows[i], out + i * stride + SUMS)
                if has_raised(thread):
                    return -1
                if self._failed:
                    with gil:
                        raise RuntimeError("row_statistics has raised an exception")
            for i in range(size):
                weigh(out + i * stride + SUMS, n_weighted, out[i * stride + WEIGHT])
            rows += size
            out += size * stride
            n_rows -= size
        return 0

    def default_leaf(self):
        """Return the leaf that suits this criterion, or None for the estimator's usual one.

        It is used unless the estimator is given a `leaf`.

        Returns
        -------
        graftwood.leaves.Leaf or None
        """
        return None

    def evaluate(self, y, X=None, sample_weight=None, sample_data=None):
        """Return the impurity of one node that holds all the given rows.

        Parameters
        ----------
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels of any type if `task` is "classification", otherwise numbers.
        X : array-like of shape (n_rows, n_features), optional
        sample_weight : array-like of shape (n_rows,), optional
        sample_data : array-like of shape (n_rows,) or (n_rows, n_columns), optional

        Returns
        -------
        float
        """
        from graftwood.criteria.probe import Probe  # which is built on this module

        data = gather(y, X, sample_weight, sample_data, self.task)
        bound = self._bound(*data)
        with faults.named(bound):
            return Probe(bound, np.flatnonzero(data.sample_weight)).impurity()

    def _prepared(self, data):
        """Refuse Python methods that the engine would never call, and learn the traits."""
        for name in COMPILED_METHODS:
            if hasattr(self, name):
                raise TypeError(
                    f"`{name}` must be a cdef method of a cdef class. A criterion in plain Python "
                    "must subclass NumpyCriteria."
                )
        self._y_means = np.empty(self.n_outputs)
        learn_traits(self)

    def _check(self):
        check_statistics(self)

    def _is_plain(self, builtin):
        """Tell whether the compiled methods are those of `builtin`, so that its shortcuts hold."""
        return type(self).__pyx_vtable__ is builtin.__pyx_vtable__


cdef inline void weigh(double* sums, Py_ssize_t n, double weight) noexcept nogil:
    cdef Py_ssize_t k
    if n == 2:  # the commonest case, which would not pay for a vector loop's set-up
        sums[0], sums[1] = sums[0] * weight, sums[1] * weight
    elif weight != 1:
        for k in range(n):
            sums[k] *= weight


cdef int learn_traits(Criteria self) except -1:
    cdef Traits* traits = &self._traits
    methods, n_classes = type(self).__pyx_vtable__, self.n_classes * (self.n_outputs == 1)
    general = inlined.get((methods, 0), (<size_t>score_by_methods, True))
    scorer, reads_rows = inlined.get((methods, n_classes), general)
    self._score_block = <ScoreBlock><size_t>scorer
    cdef Py_ssize_t n_statistics = self.n_statistics()
    if not 0 <= n_statistics <= MAX_STATISTICS:
        raise ValueError(f"n_statistics is {n_statistics}; it must be from 0 to {MAX_STATISTICS}")
    if not 0 <= self.n_counts() <= n_statistics:
        raise ValueError(f"n_counts is {self.n_counts()}; it must be from 0 to n_statistics")
    traits.is_built_in = type(self).__module__.rpartition(".")[0] == "graftwood.criteria"
    traits.has_proxy = <void*>self.proxy_improvement != <void*>Criteria.proxy_improvement
    traits.is_split_score = traits.has_proxy and <void*>self.impurity == <void*>Criteria.impurity
    traits.has_level_key = <void*>self.level_key != <void*>Criteria.level_key
    traits.has_monotonic_value = <void*>self.monotonic_value != <void*>Criteria.monotonic_value
    traits.depends_on_node = <void*>self.start_node != <void*>Criteria.start_node
    traits.has_bound = n_statistics > 0 and self.can_prune()
    traits.reads_rows = not traits.has_bound and (
        n_statistics == 0
        or <void*>self.start_scan != <void*>Criteria.start_scan
        or (reads_rows if self.reads_rows is None else self.reads_rows)
    )
    if traits.is_split_score and traits.has_bound:
        raise ValueError("can_prune is a promise about `impurity`, which it does not define")
    return 0


cdef int check_statistics(Criteria criterion) except -1:
    """Catch a wrong n_statistics here, before it can corrupt the memory of a search."""
    cdef Py_ssize_t i, n_statistics = criterion.n_statistics()
    has_statistics = <void*>criterion.row_statistics != <void*>Criteria.row_statistics
    if criterion._traits.is_built_in or not has_statistics:
        return 0

    weights = np.asarray(criterion.sample_weight)
    cdef const int32_t[::1] rows = np.flatnonzero(weights).astype(np.int32)
    cdef double untouched = -np.pi
    cdef double[::1] out = np.r_[np.zeros(n_statistics), np.full(SPARE_STATISTICS, untouched)]
    cdef Summary root = Summary(weights.sum(), rows.shape[0], &out[0], &rows[0])
    criterion._start_node(&root, 0)
    for i in range(0, root.n_rows, 1 + root.n_rows // 32):
        if not criterion._failed:
            criterion.row_statistics(rows[i], &out[0])
    beyond = np.flatnonzero(np.not_equal(out[n_statistics:], untouched))
    if len(beyond):
        raise ValueError(
            f"row_statistics writes out[{n_statistics + beyond.max()}], "
            f"but n_statistics is {n_statistics}"
        )
    return 0
