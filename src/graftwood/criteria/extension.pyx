"""What criteria and splitters share: hyperparameters, and a copy for each tree with its data."""

import copy
from types import SimpleNamespace

import numpy as np
from scipy import sparse

from graftwood import interrupts
from graftwood.criteria import class_pickling, faults, parameters
from graftwood.criteria.data import TrainingData

cdef const double[:, :] ONE_NAN = np.full((1, 1), np.nan)


cdef class Layout2:
    pass


def __getattr__(name):
    if name.startswith("Layout"):
        raise ImportError(
            f"This criterion was compiled against another version of graftwood ({name}; the "
            f"installed one has {Layout2.__name__}). Please recompile it (in a notebook, with "
            "%%cython --force)."
        )
    raise AttributeError(name)


cdef class Extension:
    def __cinit__(self, *args, **kwargs):
        self._private = SimpleNamespace(call=parameters.Call(args, kwargs), absent=[])

    def __init__(self, *args, **kwargs):
        if args or kwargs:
            parameters.initialise(self, parameters.Call(args, kwargs))

    cdef int check_interrupt(self) except -1 nogil:
        with gil:
            interrupts.check()
        return 0

    def prepare(self, data):
        """Override this to validate the data or allocate memory, once for each tree.

        Like ``__cinit__``, it runs for every class in the hierarchy, bases first.

        Parameters
        ----------
        data : TrainingData
        """

    def get_params(self, deep=True):
        """Return the hyperparameters as a dict."""
        return parameters.get(self)

    def set_params(self, **params):
        """Change hyperparameters, and return self."""
        parameters.update(self, params)
        return self

    def __sklearn_clone__(self):
        return copy.deepcopy(self)

    def __deepcopy__(self, memo):
        # Each tree takes a copy, so the usual empty call is not walked.
        call = copy.deepcopy(self._call, memo) if any(self._call) else self._call
        twin = memo[id(self)] = parameters.construct(type(self), call)
        for name, value in parameters.attributes(self).items():
            setattr(twin, name, copy.deepcopy(value, memo))
        return twin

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

    def _bound(self, X, y, sample_weight, sample_data, n_classes, feature_names, is_checked=False):
        """Return a copy that is ready to grow one tree on these arrays.

        `is_checked` if another tree's copy has passed `_check` on the same table.
        """
        cdef Extension bound = copy.deepcopy(self)
        data = TrainingData(X, y, sample_weight, sample_data, n_classes, feature_names)
        bound.y = np.ascontiguousarray(y)
        bound.sample_weight = sample_weight
        bound.n_outputs = y.shape[1]
        bound.n_classes = n_classes
        # X has another type only if the criterion is known not to read it.
        is_readable = not sparse.issparse(X) and X.size > 0 and X.dtype == float
        bound.X = X if is_readable else empty_table()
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
            if not is_checked:
                bound._check()
        return bound

    def _prepared(self, data):
        """Runs after every `prepare`."""

    def _check(self):
        """Runs last, for the first tree of a fit."""

    def _fail(self):
        self._failed = True

    def _absent(self):
        return self._private.absent


cdef const double[:, :] empty_table():
    """An empty table, which even unchecked code can read anywhere: it finds NaN."""
    cdef const double[:, :] view = ONE_NAN
    cdef int axis
    for axis in range(2):
        view.shape[axis] = 0
        view.strides[axis] = 0
    return view
