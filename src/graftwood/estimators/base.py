"""The one path from a table to fitted trees."""

from abc import ABC, abstractmethod
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils import Tags

from graftwood.criteria import Criteria, TrainingData, resolve
from graftwood.criteria.names import BUILT_IN
from graftwood.ensemble import Ensemble, FittedTree, LeafFitter, Sampler, Trainer
from graftwood.ensemble.remote import needs_X
from graftwood.ensemble.sampling import checksum
from graftwood.estimators.explanations import Explanations
from graftwood.estimators.fitted import Fitted, remembered, training_data
from graftwood.estimators.forest_weights import ForestWeightMethods
from graftwood.estimators.groups import read_groups
from graftwood.estimators.parameters import GrowthParameters
from graftwood.estimators.pickling import Pickling
from graftwood.growth import Grower, Settings, rank_encode
from graftwood.growth.levels import renumber_levels
from graftwood.leaves import LeafModel
from graftwood.parallel import count_threads
from graftwood.partitions import is_collection
from graftwood.tables import Schema, as_matrix, read_training, read_weights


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

    # A splitter's groups must not reach the model unasked, under scikit-learn's metadata routing.
    __metadata_request__fit: ClassVar = {"groups": False}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        sample_data: Any = None,
    ) -> Self:
        """Grow the model. If this fails or is interrupted, an earlier fit stays as it was.

        Returns
        -------
        self
            The fitted estimator.
        """
        if is_collection(X):
            self._fitted = self._fit_partitioned(X, y, sample_weight, groups, sample_data)
            return self
        earlier = self._earlier_fit()
        known = None if earlier is None else earlier.schema
        schema, matrix = read_training(X, self.categorical_features, known, as_is=True)
        y, classes = self._read_y(y, matrix.shape[0])
        rows, extras = self._read_rows(y, classes, sample_weight, groups)
        data = training_data(schema, matrix, y, classes, sample_data)
        n_rows = len(y) if rows.weights is None else int(np.count_nonzero(rows.weights))
        settings, criterion, leaf = self._design(schema, n_rows, y.shape[1], classes, earlier)
        if isinstance(matrix, np.ndarray) and needs_X(criterion, settings, leaf):
            data = data._replace(X=as_matrix(matrix))  # only they pay for float64
        seed = self._seed()
        sampler = self._sampler(rows, data, seed, earlier)
        if leaf.has_errors and sampler.can_pair:
            sampler = replace(sampler, is_paired=True)
        used = self._remembered()

        n_threads = 1 if matrix.size < 50_000 else count_threads(self.n_jobs)
        table = rank_encode(matrix, schema.n_levels, settings.needs_values, n_threads, rows.weights)
        renumber_levels(table, rows.weights)
        trainer = Trainer(leaf, sampler, data, Grower(table, criterion, settings, y.shape[1]))
        trainer, tuning = self._tune(trainer, seed)
        trees = [] if earlier is None else list(earlier.ensemble.fitted_trees)
        trees += [each._replace(parameters=used) for each in self._grow(trainer, seed, earlier)]
        fitted = Fitted(
            schema, classes, leaf, Ensemble(trees), settings.max_features, extras | tuning
        )
        self._fitted = self._finish(fitted, trainer)
        return self

    def _design(
        self, schema: Schema, n_rows: int, n_outputs: int, classes: Any, earlier: Fitted | None
    ) -> tuple[Settings, Criteria, LeafModel]:
        """What the parameters come to on a table of this kind."""
        model = self._for_table(schema)
        settings, criterion = model._settings(schema, n_rows), model._criterion()
        leaf = model._leaf_model(criterion, schema)
        n_classes = 0 if classes is None else max(map(len, classes))
        if settings.monotonic_cst is not None:
            _check_can_be_monotonic(n_outputs, n_classes, leaf)
        if n_classes == 1:  # there is no second class to constrain
            settings = replace(settings, monotonic_cst=None)
        if earlier is not None:
            earlier.check_compatible(classes, leaf, n_outputs)
        return settings, criterion, leaf

    def _for_table(self, schema: Schema) -> Self:
        """The estimator whose parameters the trees follow."""
        return self

    def _remembered(self) -> dict[str, Any]:
        return remembered({each.name: getattr(self, each.name) for each in fields(self)})

    def _read_rows(
        self, y: NDArray, classes: Any, sample_weight: Any, groups: Any
    ) -> tuple[Sampler, dict[str, NDArray]]:
        """A sampler that takes every row, and the extras that record what it does not."""
        given = read_weights(sample_weight, len(y))
        given = None if given is None else given.copy()
        weights = self._weigh(given, y, classes)
        rows = Sampler(len(y), weights, y_checksum=checksum(y), groups=read_groups(groups, len(y)))
        if weights is given:
            return rows, {}
        return rows, {"sample_weight": np.ones(len(y)) if given is None else given}

    # What the task decides.

    @abstractmethod
    def _read_y(self, y: Any, n_rows: int) -> tuple[NDArray[np.float64], list[NDArray] | None]: ...

    @abstractmethod
    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel: ...

    def _weigh(self, weights: NDArray | None, y: NDArray, classes: Any) -> NDArray | None:
        """The rows' weights, once those of their classes are applied."""
        return weights

    def _criterion(self) -> Criteria:
        criterion = resolve(self.criterion)
        if criterion.task not in (None, self._task):
            names = [name for name, cls in BUILT_IN.items() if cls().task in (None, self._task)]
            raise ValueError(
                f"The criterion {criterion!r} is not for {self._task}. Use one of {names}, or a "
                "Criteria of your own."
            )
        return criterion

    # What the size decides.

    def _earlier_fit(self) -> Fitted | None:
        """The model that this fit adds trees to, if any."""
        return None

    def _sampler(
        self, rows: Sampler, data: TrainingData, seed: int, earlier: Fitted | None
    ) -> Sampler:
        return rows

    def _fit_partitioned(self, *arguments: Any) -> Fitted:
        raise TypeError(
            f"{type(self).__name__} needs all the rows in one place, but X is a Dask collection. "
            "Call .compute() on it, or on a sample of it. Random forests and extra trees can be "
            "fitted on a collection."
        )

    def _tune(self, trainer: Trainer, seed: int) -> tuple[Trainer, dict[str, NDArray]]:
        """Settle what is chosen from the data, and give the extras that record how."""
        return trainer, {}

    @abstractmethod
    def _grow(self, trainer: Trainer, seed: int, earlier: Fitted | None) -> list[FittedTree]:
        """The new trees."""

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        """Add the extras, while the table that filled the leaves is at hand."""
        return fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _check_can_be_monotonic(n_outputs: int, n_classes: int, leaf: LeafModel) -> None:
    obstacles = {
        "multiple outputs": n_outputs > 1,
        "multiclass classification": n_classes > 2,
        "leaves that are not constant": not leaf.is_constant,
    }
    for obstacle, is_present in obstacles.items():
        if is_present:
            raise ValueError(
                f"Monotonicity constraints are not supported with {obstacle}: monotonic_cst needs "
                "constant leaves, and either two classes or one numeric output."
            )
