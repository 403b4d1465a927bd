"""Everything that a fit learns.

It is set in one step, so a failed fit changes nothing. A public call reads it once and passes it
on, so a fit in another thread cannot make the call mix two models.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from graftwood.criteria import TrainingData
from graftwood.ensemble import Ensemble, FittedTree, Sampler
from graftwood.ensemble.little_bags import LittleBags
from graftwood.estimators import checks
from graftwood.estimators.outputs import without_single_output
from graftwood.leaves import LeafModel
from graftwood.tables import Schema, read_sample_data
from graftwood.tree import Routes

IMMUTABLE = {type(None), bool, int, float, str}


@dataclass(frozen=True, eq=False)
class Fitted:
    schema: Schema
    classes: list[NDArray] | None  # for each output; None in a regressor
    leaf: LeafModel
    ensemble: Ensemble
    max_features: int
    #: Arrays that only some models have, such as out-of-bag results.
    extras: dict[str, NDArray] = field(default_factory=dict)

    @property
    def n_outputs(self) -> int:
        return self.ensemble.trees[0].n_outputs

    @property
    def sampler(self) -> Sampler:
        """That of the latest fit."""
        return self.ensemble.fitted_trees[-1].sampler

    @property
    def sample_weight(self) -> NDArray[np.float64] | None:
        """The training rows' weights, before `class_weight`."""
        return self.extras.get("sample_weight", self.sampler.weights)

    def routes(self, X: Any, n_jobs: int | None, oob: bool = False) -> Routes:
        """Read a user's table, and set it on its way through the trees."""
        matrix = self.schema.read(X, as_is=not self.leaf.reads_X)
        return self.ensemble.routes(matrix, n_jobs, checks.flag("oob", oob))

    def predict_numbers(self, X: Any, n_jobs: int | None, oob: bool, return_std: bool) -> Any:
        """What a regression forest's `predict` returns."""
        routes = self.routes(X, n_jobs, oob)
        if not checks.flag("return_std", return_std):
            return without_single_output(self.leaf.predict(routes))
        return tuple(map(without_single_output, self.predict_with_std(routes)))

    def predict_with_std(self, routes: Routes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Predictions and their standard errors, each of shape (n_rows, n_columns)."""
        if not self.leaf.has_errors:
            raise ValueError(self.leaf.why_no_errors)
        return self._little_bags.predict(self.leaf, routes)

    @cached_property
    def _little_bags(self) -> LittleBags:
        return LittleBags(self.ensemble)

    def check_compatible(self, classes: Any, leaf: LeafModel, n_outputs: int) -> None:
        """Refuse trees that could not be averaged with these."""
        matches = {
            "number of outputs": n_outputs == self.n_outputs,
            "kind of leaf": leaf == self.leaf,
            "classes": all(map(np.array_equal, classes or (), self.classes or (), strict=False)),
        }
        for name, match in matches.items():
            if not match:
                raise ValueError(f"The new trees differ from the forest's in their {name}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted, tuple(getattr(self, each.name) for each in fields(self))  # no caches

    def with_trees(self, fitted_trees: Sequence[FittedTree]) -> Fitted:
        """The model of other trees, for which out-of-bag results no longer hold."""
        extras = {name: array for name, array in self.extras.items() if not name.startswith("oob_")}
        return replace(self, ensemble=Ensemble(fitted_trees), extras=extras)


class fitted_attribute[Value]:
    """A property that a subclass's `fit` may assign to, as it can in scikit-learn."""

    def __init__(self, getter: Callable[[Any], Value]) -> None:
        self.getter, self.__doc__ = getter, getter.__doc__

    def __get__(self, model: Any, owner: type | None = None) -> Value:
        return cast(Value, self) if model is None else self.getter(model)


class FittedAttributes:
    """scikit-learn's fitted attributes, as views of a `Fitted`."""

    _fitted: Fitted

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in self.__dict__

    @property
    def _state(self) -> Fitted:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with "
                "appropriate arguments before using this estimator."
            ) from None

    @fitted_attribute
    def n_features_in_(self) -> int:
        """The number of columns in the training table."""
        return self._state.schema.n_features

    @fitted_attribute
    def feature_names_in_(self) -> NDArray:
        """The names of the columns, if the training table had them."""
        names = self._state.schema.names
        if names is None:
            raise AttributeError("feature_names_in_ needs a training table with column names.")
        return np.array(names, dtype=object)

    @property
    def categories_(self) -> list[tuple[Any, ...] | None]:
        """For each column, its levels in order of code, or None if it is not categorical."""
        schema = self._state.schema
        return [schema.levels(j) for j in range(schema.n_features)]

    @fitted_attribute
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which columns are categorical, ordered or not; None if none is."""
        return self._state.schema.is_categorical

    @fitted_attribute
    def n_outputs_(self) -> int:
        """The number of columns in y."""
        return self._state.n_outputs

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of a tree's fall in impurity, averaged over the trees."""
        trees = self._state.ensemble.trees
        return _shares(sum(_shares(tree.impurity_decreases()) for tree in trees))


def remembered(parameters: dict[str, Any]) -> dict[str, Any]:
    """What a tree keeps of its estimator's parameters, safe from `set_params`."""
    return {
        name: value if type(value) in IMMUTABLE else copy(value)
        for name, value in parameters.items()
        if name != "random_state"
    }


def _shares(amounts: Any) -> NDArray[np.float64]:
    return amounts / (amounts.sum() or 1)


def training_data(
    schema: Schema, X: Any, y: NDArray, classes: list[NDArray] | None, sample_data: Any
) -> TrainingData:
    """The weights are left empty, for each tree to put in its own."""
    n_classes = 0 if classes is None else max(map(len, classes))
    names = None if schema.names is None else list(schema.names)
    return TrainingData(X, y, np.empty(0), read_sample_data(sample_data, len(y)), n_classes, names)
