"""The base classes of estimators that users write."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graftwood.criteria import Criteria
from graftwood.custom.snapshot import Snapshot, check_one_table
from graftwood.ensemble import LeafFitter, Sampler
from graftwood.estimators import checks
from graftwood.estimators.base import Model
from graftwood.estimators.base_forest import Forest
from graftwood.estimators.docstrings import documented
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.outputs import without_single_output
from graftwood.estimators.parameters import parameters
from graftwood.estimators.scoring import Score
from graftwood.estimators.trees import DecisionTreeRegressor, SingleTree
from graftwood.leaves import LeafModel, choose_leaf
from graftwood.partitions import lazy_on_dask
from graftwood.tables import Schema, read_targets

Floats = NDArray[np.float64]

OWN_EXTRAS = "y", "sample_data", "sample_weight"

_snapshots: WeakKeyDictionary[Fitted, Snapshot] = WeakKeyDictionary()


@parameters
class CustomModel(Model):
    """What `CustomTree` and `CustomForest` share. Derive from it for a mixin that serves both.

    They have the parameters of a regression tree or forest, but for `criterion` and `leaf`, which
    `tree_parameters` gives. A fitted model keeps its `y` and `sample_data`.
    """

    criterion: ClassVar[Any] = "squared_error"  # type: ignore[misc]
    leaf: ClassVar[Any] = None

    _task = "regression"

    def tree_parameters(self, n_features: int) -> dict[str, Any]:
        """Override this to say how the trees differ from what the estimator's parameters say.

        Parameters
        ----------
        n_features : int
            The number of columns in the training table.

        Returns
        -------
        dict
            Values for "criterion", "leaf", or any other parameter of a regression tree.
        """
        return {}

    def encode_y(self, y: Any) -> Any:
        """Override this if users give y in a form of its own.

        Parameters
        ----------
        y : object
            As it was given to `fit`.

        Returns
        -------
        array-like of shape (n_rows,) or (n_rows, n_outputs)
            The finite numbers that the criterion and the leaf see.
        """
        return y

    def decode_y(self, y: Floats) -> Any:
        """Override this to undo `encode_y`, for out-of-bag scores.

        Parameters
        ----------
        y : ndarray of shape (n_rows, n_outputs)
            Some rows of what `encode_y` gave.

        Returns
        -------
        object
            y in a form that `fit` takes.
        """
        return without_single_output(y)

    def snapshot(self) -> Snapshot:
        """Return the present fit: its training data, its trees, and the rows in their leaves."""
        state = self._state
        if state not in _snapshots:
            _snapshots[state] = Snapshot(state)
        return _snapshots[state]

    @lazy_on_dask
    def predict(self, X: Any, *, oob: bool = False, return_std: bool = False) -> Any:
        """Predict each row, from the leaves that it reaches.

        Returns
        -------
        predictions : ndarray of shape (n_rows,) or (n_rows, n_columns)
            What the leaf makes of them.
        std : ndarray of the same shape
            Their standard errors, only if `return_std` is True.
        """
        return self._state.predict_numbers(X, self.n_jobs, oob, return_std)

    def _for_table(self, schema: Schema) -> Self:
        changes, twin = self.tree_parameters(schema.n_features), copy(self)
        if unknown := sorted(set(changes) - set(DecisionTreeRegressor().get_params())):
            raise ValueError(
                f"{type(self).__name__}.tree_parameters returned {unknown}, which a regression "
                "tree does not take."
            )
        twin.__dict__ |= changes
        return twin

    def _read_y(self, y: Any, n_rows: int) -> tuple[Floats, None]:
        return read_targets(self.encode_y(y), n_rows), None

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        return choose_leaf(self.leaf, criterion, schema, self._task)

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        return super()._finish(self._finish_refit(fitted, leaf_fitter), leaf_fitter)

    def _finish_refit(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        kept = {"y": leaf_fitter.data.y, "sample_data": leaf_fitter.data.sample_data}
        extras = {name: array for name, array in fitted.extras.items() if name not in kept}
        extras |= {name: array.copy() for name, array in kept.items() if array is not None}
        fitted = replace(fitted, extras=extras)
        check_one_table(fitted)
        return fitted


@documented
@parameters
class CustomTree(CustomModel, SingleTree):
    """Base class for a single tree of your own. `CustomModel` has the methods to override.

    Examples
    --------
    >>> from graftwood.custom import CustomTree
    >>> class MedianTree(CustomTree):
    ...     def tree_parameters(self, n_features):
    ...         return {"criterion": "absolute_error"}
    >>> MedianTree().fit([[0], [0], [0]], [1, 2, 9]).predict([[0]])
    array([2.])
    """

    def predict(self, X: Any, check_input: bool = True) -> Floats:  # type: ignore[override]
        return super().predict(X)


@documented
@parameters
class CustomForest(CustomModel, Forest):
    """Base class for a forest of your own. `CustomModel` has more methods to override.

    Attributes
    ----------
    tree_class : type, default=CustomTree
        The class of `estimators_`.
    always_predicts_oob : bool, default=False
        Whether every fit sets `oob_prediction_`, even without `oob_score`.

    Examples
    --------
    >>> import numpy as np
    >>> from graftwood.custom import CustomForest
    >>> class LogForest(CustomForest):
    ...     def encode_y(self, y):
    ...         return np.log10(y)
    >>> LogForest(5, bootstrap=False).fit([[0], [1]], [10, 1000]).predict([[1]])
    array([3.])
    """

    tree_class: ClassVar[type[CustomTree]] = CustomTree
    always_predicts_oob: ClassVar[bool] = False

    _oob_name = "oob_prediction_"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        sample_data: Any = None,
        extras: Callable[[Snapshot], Mapping[str, ArrayLike]] | None = None,
    ) -> Self:
        """Grow the forest. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        extras : callable, optional
            Given the new `Snapshot`, it returns a dict of arrays to be kept and saved with it.

        Returns
        -------
        self
            The fitted estimator.
        """
        twin = copy(self)  # so that the trees and the extras arrive together
        super(CustomForest, twin).fit(X, y, sample_weight, groups=groups, sample_data=sample_data)
        given = {} if extras is None else extras(twin.snapshot())
        if taken := [name for name in given if name in OWN_EXTRAS or name.startswith("oob_")]:
            raise ValueError(f"extras cannot be named {taken}, which the forest keeps for itself.")
        arrays = {name: np.array(each, np.float64) for name, each in given.items()}
        self._fitted = replace(twin._fitted, extras=twin._fitted.extras | arrays)
        return self

    @property
    def oob_prediction_(self) -> Floats:
        """Out-of-bag predictions; NaN for a row that every tree has seen."""
        return self._oob_extra(self._oob_name)

    def score_predictions(self, y: Any, predictions: Floats, sample_weight: Floats | None) -> float:
        """Override this to give `oob_score=True` and `oob_permutation_importance` their score.

        Parameters
        ----------
        y : object
            From `decode_y`.
        predictions : ndarray
            For the same rows, as `predict` gives them.
        sample_weight : ndarray of shape (n_rows,), or None
            Their weights.

        Returns
        -------
        float
            Higher is better.
        """
        raise NotImplementedError

    @property
    def _tree_class(self) -> type[SingleTree]:  # type: ignore[override]
        return self.tree_class

    def _oob_result(self, predictions: NDArray) -> NDArray:
        return without_single_output(predictions)

    def _oob_metric(self) -> Score | None:
        if isinstance(self.oob_score, bool | np.bool_):
            return self._importance_score(None) if self.oob_score else None
        return self._users_score("oob_score", self.oob_score, "True, False")

    def _importance_score(self, metric: Any) -> Score:
        if metric is not None:
            return self._users_score("metric", metric, "None")
        if type(self).score_predictions is CustomForest.score_predictions:
            raise TypeError(
                f"{type(self).__name__} has no out-of-bag score or permutation importance, as it "
                "does not define score_predictions."
            )
        return lambda y, predictions, _, weights: self.score_predictions(
            self.decode_y(y), without_single_output(predictions), weights
        )

    def _users_score(self, name: str, metric: Any, alternatives: str) -> Score:
        """scikit-learn's scorers are refused, since they assume that y itself is predicted."""
        if not callable(metric) or hasattr(metric, "get_metadata_routing"):
            checks.refuse(name, metric, f"{alternatives}, or a function metric(y, predictions)")
        return lambda y, predicted, *_: metric(self.decode_y(y), without_single_output(predicted))

    def _sampled(self, rows: Sampler, division_seed: int) -> Sampler:
        sampler = super()._sampled(rows, division_seed)
        takes_all = not sampler.replace and sampler.n_draws in (None, sampler.n_units)
        if takes_all and self.always_predicts_oob:
            checks.refuse("max_samples", self.max_samples, "low enough to leave rows out of bag")
        return sampler

    def _use_of_unseen_rows(self) -> str | None:
        return self._oob_name if self.always_predicts_oob else super()._use_of_unseen_rows()

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        fitted = super()._finish(fitted, leaf_fitter)
        if self._oob_name in fitted.extras or not self.always_predicts_oob:
            return fitted
        routes = fitted.ensemble.routes(leaf_fitter.X_by_row, self.n_jobs, oob=True)
        predictions = self._oob_result(self._point_predictions(fitted, routes))
        return replace(fitted, extras=fitted.extras | {self._oob_name: predictions})
