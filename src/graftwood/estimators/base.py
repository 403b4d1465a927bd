"""The one path from a table to fitted trees, and from a table to their leaves."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, get_index_dtype
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils import Tags

from graftwood.criteria import Criteria, TrainingData, resolve
from graftwood.ensemble import Ensemble, LeafFitter, Sampler, Trainer
from graftwood.ensemble.sampling import checksum
from graftwood.estimators.explanations import Explanations
from graftwood.estimators.fitted import Fitted, training_data
from graftwood.estimators.forest_weights import ForestWeightMethods
from graftwood.estimators.parameters import GrowthParameters
from graftwood.estimators.pickling import Pickling
from graftwood.growth import Grower, code_table
from graftwood.leaves import LeafModel
from graftwood.parallel import count_threads
from graftwood.tables import Schema, read_training, read_weights
from graftwood.tree import Routes, topology


class Model(
    GrowthParameters,
    ForestWeightMethods,
    Explanations,
    Pickling,
    MultiOutputMixin,
    BaseEstimator,
    ABC,
):
    """An estimator combines a task (`Classifier`, `Regressor`) and a size (one tree, a forest)."""

    _task: ClassVar[str]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, sample_data: Any = None) -> Self:
        """Grow the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            It may have missing values and categorical columns.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional
        sample_data : array-like of shape (n_rows,) or (n_rows, n_columns), optional
            Extra data about each row, for a criterion or a leaf of your own.
        """
        schema, matrix = self._read_training(X)
        n_rows = matrix.shape[0]
        y, classes = self._read_y(y, n_rows)
        weights = self._weigh(read_weights(sample_weight, n_rows), y, classes)
        data = training_data(schema, matrix, y, classes, sample_data)
        settings = self._settings(schema, n_rows, self._has_random_splits())
        criterion, seed = self._criterion(), self._seed()
        leaf = self._leaf_model(criterion, schema)
        if settings.directions is not None and (
            y.shape[1] > 1 or data.n_classes > 2 or not leaf.is_constant
        ):
            raise ValueError(
                "monotonic_cst needs constant leaves, and either two classes or one numeric output."
            )
        if data.n_classes == 1:  # there is no second class to constrain
            settings = replace(settings, directions=None)
        sampler = replace(self._sampler(weights, data, seed), y_checksum=checksum(y))

        n_threads = 1 if matrix.size < 50_000 else count_threads(self.n_jobs)
        table = code_table(matrix, schema.n_levels, settings.needs_values, n_threads)
        trainer = Trainer(leaf, sampler, data, Grower(table, criterion, settings, y.shape[1]))
        ensemble = self._grow(trainer, seed, schema, classes)
        fitted = Fitted(schema, classes, leaf, ensemble, settings.max_features)
        self._fitted = self._finish(fitted, trainer)
        return self

    # What the task decides.

    @abstractmethod
    def _read_y(self, y: Any, n_rows: int) -> tuple[NDArray[np.float64], list[NDArray] | None]: ...

    @abstractmethod
    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel: ...

    def _weigh(self, weights: NDArray | None, y: NDArray, classes: Any) -> NDArray | None:
        """The rows' weights, as an array that the model may keep."""
        return None if weights is None else weights.copy()

    def _criterion(self) -> Criteria:
        criterion = resolve(self.criterion)
        if criterion.task not in (None, self._task):
            raise ValueError(f"The criterion {criterion!r} is not for {self._task}.")
        return criterion

    # What the size decides.

    @abstractmethod
    def _has_random_splits(self) -> bool: ...

    @abstractmethod
    def _sampler(self, weights: NDArray | None, data: TrainingData, seed: int) -> Sampler: ...

    @abstractmethod
    def _grow(self, trainer: Trainer, seed: int, schema: Schema, classes: Any) -> Ensemble: ...

    def _read_training(self, X: Any) -> tuple[Schema, Any]:
        return read_training(X, self.categorical_features)

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        """Add the extras, while the table that filled the leaves is at hand."""
        return fitted

    # Routing.

    def _routes(self, X: Any, oob: bool = False) -> Routes:
        state = self._state
        return state.ensemble.routes(state.schema.read(X), self.n_jobs, oob)

    def _nodes(self, X: Any) -> NDArray[np.intp]:
        """The node that each row ends in, of shape (n_rows, n_trees)."""
        routes = self._routes(X)
        nodes = np.empty((len(routes.trees), routes.X.shape[0]), np.intp)
        leaf_nodes = [tree.leaf_nodes for tree in routes.trees]

        def look_up(rows: slice) -> None:
            for out, table, leaves in zip(nodes, leaf_nodes, routes.leaves(rows).T, strict=True):
                out[rows] = table[leaves]

        routes.map(look_up)
        return nodes.T

    def _paths(self, X: Any) -> tuple[csr_matrix, NDArray[np.intp]]:
        """The nodes that each row visits, and the column at which each tree starts."""
        trees, ends = self._state.ensemble.trees, self._nodes(X).T
        columns = np.cumsum([0] + [tree.node_count for tree in trees])
        lengths = [tree.node_depths[nodes] + 1 for tree, nodes in zip(trees, ends, strict=True)]
        offsets = np.r_[0, np.cumsum(np.transpose(lengths), dtype=np.intp)]
        visited = np.empty(offsets[-1], get_index_dtype(maxval=max(offsets[-1], columns[-1])))
        for i, tree in enumerate(trees):
            starts = offsets[i : -1 : len(trees)]
            topology.write_paths(tree.children_right, ends[i], starts, columns[i], visited)
        cells = np.ones(len(visited), np.intp), visited, offsets[:: len(trees)]
        return csr_matrix(cells, shape=(ends.shape[1], columns[-1])), columns

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
