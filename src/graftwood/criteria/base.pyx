"""The base class of all split criteria."""

from cpython.pystate cimport PyThreadState
from libc.string cimport memset

import copy
from types import SimpleNamespace

import numpy as np
from scipy import sparse

from graftwood import interrupts
from graftwood.criteria import faults, parameters, class_pickling
from graftwood.criteria.data import TrainingData, gather


cdef extern from "Python.h" nogil:
    """
    #if PY_VERSION_HEX >= 0x030C0000
    #define has_raised(thread) ((thread)->current_exception != NULL)
    #else
    #define has_raised(thread) ((thread)->curexc_type != NULL)
    #endif
    """
    # PyErr_Occurred needs the GIL, though a thread may always read its own state.
    bint has_raised(PyThreadState* thread)
    PyThreadState* PyGILState_GetThisThreadState()

ctypedef void (*RowStatistics)(Criteria, Py_ssize_t, double*) noexcept nogil

cdef enum:
    MAX_STATISTICS = 100_000
    SPARE_STATISTICS = 1024  # room for a row_statistics that writes more than it declared
    CHUNK = 128  # rows tabulated together, so that three passes over them stay in cache

COMPILED_METHODS = (
    "impurity", "n_statistics", "row_statistics", "proxy_improvement", "start_node", "start_scan",
    "can_prune",
)


cdef class Layout1:
    pass


def __getattr__(name):
    if name.startswith("Layout"):
        raise ImportError(
            f"This criterion was compiled against another version of graftwood ({name}; the "
            f"installed one has {Layout1.__name__}). Please recompile it (in a notebook, with "
            "%%cython --force)."
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


cdef class Criteria:
    """Base class of split criteria, to be subclassed in Cython.

    A subclass defines ``cdef double impurity(self, const Summary* node)``; the other methods in
    ``base.pxd`` make it faster. Its constructor's arguments and ``cdef public`` attributes are
    its hyperparameters. Each tree works on a copy of its own.

    Attributes
    ----------
    task : {"classification", "regression", None}
        The estimators that accept the criterion; None for both kinds.
    """

    task = None

    def __cinit__(self, *args, **kwargs):
        self._private = SimpleNamespace(call=parameters.Call(args, kwargs), absent=[])

    def __init__(self, *args, **kwargs):
        if args or kwargs:
            parameters.initialise(self, parameters.Call(args, kwargs))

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

    cdef int check_interrupt(self) except -1 nogil:
        with gil:
            interrupts.check()
        return 0

    cdef int _tabulate(
        self, const int32_t* rows, Py_ssize_t n_rows, double* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef Py_ssize_t n_statistics = self.n_statistics()
        cdef RowStatistics row_statistics = <RowStatistics> self.row_statistics
        cdef PyThreadState* thread = PyGILState_GetThisThreadState()
        cdef Py_ssize_t i, k, size
        while n_rows > 0:
            size = min(n_rows, <Py_ssize_t> CHUNK)
            if stride == 1 + n_statistics:
                memset(out, 0, size * stride * sizeof(double))
            else:
                for k in range(1, 1 + n_statistics):
                    for i in range(size):
                        out[i * stride + k] = 0
            for i in range(size):
                out[i * stride] = self.sample_weight[rows[i]]
            for i in range(size if n_statistics else 0):
                row_statistics(self, rows[i], out + i * stride + 1)
                if has_raised(thread):
                    return -1
                if self._failed:
                    with gil:
                        raise RuntimeError("row_statistics has raised an exception")
            for k in range(1, 1 + n_statistics):
                for i in range(size):
                    out[i * stride + k] *= out[i * stride]
            rows += size
            out += size * stride
            n_rows -= size
        return 0

    def prepare(self, data):
        """Override this to validate the data or allocate memory, once for each tree.

        Like ``__cinit__``, it runs for every class in the hierarchy, bases first.

        Parameters
        ----------
        data : TrainingData
        """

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

    def get_params(self, deep=True):
        """Return the hyperparameters as a dict."""
        return parameters.get(self)

    def set_params(self, **params):
        """Change hyperparameters, and return the criterion."""
        parameters.update(self, params)
        return self

    def __sklearn_clone__(self):
        return copy.deepcopy(self)

    def __reduce__(self):
        cls = class_pickling.portable(type(self))
        return parameters.construct, (cls, self._call), parameters.attributes(self)

    def __setstate__(self, attributes):
        parameters.assign(self, attributes)

    def __repr__(self):
        shown = self._call.kwargs | {
            name: value for name, value in parameters.assigned(self).items() if name[0] != "_"
        }
        arguments = [*map(repr, self._call.args), *(f"{k}={v!r}" for k, v in sorted(shown.items()))]
        return f"{type(self).__name__}({', '.join(arguments)})"

    @property
    def _call(self):
        return self._private.call

    @_call.setter
    def _call(self, call):
        self._private.call = call

    def _bound(self, X, y, sample_weight, sample_data, n_classes, feature_names):
        """Return a copy that is ready to grow one tree on these arrays."""
        cdef Criteria bound = copy.deepcopy(self)
        data = TrainingData(X, y, sample_weight, sample_data, n_classes, feature_names)
        bound.y = y
        bound.sample_weight = sample_weight
        bound.n_outputs = y.shape[1]
        bound.n_classes = n_classes
        bound.X = empty_table() if sparse.issparse(X) or X.size == 0 else X
        bound.sample_data = empty_table() if sample_data is None else sample_data
        if sparse.issparse(X):
            bound._private.absent.append(
                "X is sparse, so self.X is empty; fetch columns in prepare, with data.column."
            )
        if sample_data is None:
            bound._private.absent.append("no sample_data was given, so there is none to read.")

        with faults.named(bound):
            for cls in reversed(type(self).__mro__):
                if "prepare" in vars(cls):
                    cls.prepare(bound, data)
            bound._prepared(data)
            check_statistics(bound)
        return bound

    def _prepared(self, data):
        """Runs after every `prepare`. Refuses Python methods that the engine would never call."""
        for name in COMPILED_METHODS:
            if hasattr(self, name):
                raise TypeError(
                    f"`{name}` must be a cdef method of a cdef class. A criterion in plain Python "
                    "must subclass NumpyCriteria."
                )

    def _is_plain(self, builtin):
        """Tell whether the compiled methods are those of `builtin`, so that its shortcuts hold."""
        return type(self).__pyx_vtable__ is builtin.__pyx_vtable__

    def _fail(self):
        self._failed = True

    def _absent(self):
        return self._private.absent


cdef int check_statistics(Criteria criterion) except -1:
    """Catch a wrong n_statistics here, before it can corrupt the memory of a search."""
    cdef Py_ssize_t i, n_statistics = criterion.n_statistics()
    if not 0 <= n_statistics <= MAX_STATISTICS:
        raise ValueError(f"n_statistics is {n_statistics}; it must be from 0 to {MAX_STATISTICS}")
    is_built_in = type(criterion).__module__.rpartition(".")[0] == "graftwood.criteria"
    if is_built_in or <void*> criterion.row_statistics == <void*> Criteria.row_statistics:
        return 0

    weights = np.asarray(criterion.sample_weight)
    cdef const int32_t[::1] rows = np.flatnonzero(weights).astype(np.int32)
    cdef double untouched = -np.pi
    cdef double[::1] out = np.r_[np.zeros(n_statistics), np.full(SPARE_STATISTICS, untouched)]
    cdef Summary root = Summary(weights.sum(), rows.shape[0], &out[0], &rows[0])
    criterion.start_node(&root)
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


cdef const double[:, :] empty_table():
    """An empty table, which even unchecked code can read anywhere: it finds NaN."""
    cdef const double[:, :] view = np.full((1, 1), np.nan)
    cdef int axis
    for axis in range(2):
        view.shape[axis] = 0
        view.strides[axis] = 0
    return view
