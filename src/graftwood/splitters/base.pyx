"""The base class of users' splitters."""

from libc.math cimport NAN, isnan

from graftwood.memory cimport reserve
from graftwood.randomness cimport random_below, random_bits, random_fraction

from collections.abc import Iterable, Mapping

import numpy as np

from graftwood.splitters.node import Node


cdef class Splitter(Extension):
    """Base class for a splitter of your own, which an estimator takes as `splitter=`.

    At each node it says which features to try, and if it likes, which thresholds. The criterion
    scores them, and the best becomes the split. Define `candidates` in Python, or `propose` in
    Cython. As with a criterion, each tree works on a copy, and the constructor's arguments are
    hyperparameters.

    Examples
    --------
    >>> from graftwood import DecisionTreeRegressor, Splitter
    >>> class InTurn(Splitter):
    ...     def candidates(self, node):
    ...         return [node.depth % node.n_features]
    >>> tree = DecisionTreeRegressor(splitter=InTurn())
    >>> tree.fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 9, 1, 8]).tree_.feature[:2].tolist()
    [0, 1]
    """

    def candidates(self, node):
        """Return what to try at a node. If none of it can split the node, it is a leaf.

        Parameters
        ----------
        node : graftwood.splitters.Node

        Returns
        -------
        list of int, or dict
            The positions of features, of which every split is tried. Or a dict from a position
            to a threshold, a list of thresholds, or None for all. Ties go to the first.
        """
        raise NotImplementedError("it defines neither `candidates` nor a cdef method `propose`")

    def _prepared(self, data):
        if hasattr(self, "propose"):
            raise TypeError("`propose` must be a cdef method. In Python, define `candidates`.")
        self.n_features, self._data = data.X.shape[1], data
        self._proposals, self._path = Buffer(), Buffer()

    def _use_columns(self, features, is_categorical):
        """A feature with many levels may have further columns in the search, after the last."""
        self._features = np.int32(np.arange(self.n_features) if features is None else features)
        self._is_categorical = is_categorical

    cdef int propose(self, const SplitNode* node) except? -1 nogil:
        with gil:
            chosen = self.candidates(Node(
                self._data, as_array(node.rows, node.n_rows),
                as_array(node.features_above, node.depth), random_bits(&self._random),
            ))
            for feature, thresholds in by_feature(chosen).items():
                if thresholds is None:
                    self.try_feature(feature)
                else:
                    for threshold in np.ravel(thresholds).tolist():
                        self.try_threshold(feature, threshold)
        return 0

    cdef int try_feature(self, Py_ssize_t feature) except -1 nogil:
        cdef Py_ssize_t column
        check_feature(self, feature)
        add(self, Proposal(feature, NAN))
        for column in range(self.n_features, self._features.shape[0]):
            if self._features[column] == feature:
                add(self, Proposal(column, NAN))
        return 0

    cdef int try_threshold(self, Py_ssize_t feature, double threshold) except -1 nogil:
        check_feature(self, feature)
        if self._is_categorical[feature]:
            with gil:
                raise ValueError(f"feature {feature} is categorical, so it has no thresholds")
        # The median of missing values is NaN, which parts no rows.
        return 0 if isnan(threshold) else add(self, Proposal(feature, threshold))

    cdef double random_uniform(self) noexcept nogil:
        return random_fraction(&self._random)

    cdef Py_ssize_t random_integer(self, Py_ssize_t n) noexcept nogil:
        return random_below(&self._random, n)

    cdef int _ask(self, const SplitNode* node, uint64_t seed) except -1 nogil:
        cdef int32_t* path = <int32_t*>reserve(self._path, node.depth * sizeof(int32_t))
        cdef SplitNode shown = SplitNode(node.n_rows, node.depth, node.rows, path)
        cdef Py_ssize_t i
        for i in range(node.depth):
            path[i] = self._features[node.features_above[i]]
        self._n_proposals, self._random, self._is_running = 0, seed, True
        self.propose(&shown)
        if self._failed:
            with gil:
                raise RuntimeError("propose has raised an exception")
        self._is_running = False
        return 0


cdef object by_feature(chosen):
    """What `candidates` returned, as a mapping to thresholds."""
    if not isinstance(chosen, Iterable):
        raise ValueError(f"candidates returned {chosen!r}, and not a list or a dict")
    if not isinstance(chosen, Mapping):
        chosen = dict.fromkeys(chosen)
    for feature in chosen:
        if isinstance(feature, bool) or not isinstance(feature, (int, np.integer)):
            raise ValueError(f"candidates must give features by their positions, not {feature!r}")
    return chosen


cdef int check_feature(Splitter self, Py_ssize_t feature) except -1 nogil:
    if not 0 <= feature < self.n_features:
        with gil:
            raise IndexError(f"there is no feature {feature}: X has {self.n_features}")
    return 0


cdef int add(Splitter self, Proposal proposal) except -1 nogil:
    reserve(self._proposals, (self._n_proposals + 1) * sizeof(Proposal))
    (<Proposal*>self._proposals.data)[self._n_proposals] = proposal
    self._n_proposals += 1
    return 0


cdef object as_array(const int32_t* values, Py_ssize_t n):
    return np.frombuffer((<const char*>values)[:4 * n], np.int32)
