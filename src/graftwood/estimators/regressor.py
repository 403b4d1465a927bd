"""What regression trees and forests share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from graftwood.criteria import Criteria
from graftwood.estimators.base import Model
from graftwood.estimators.outputs import without_single_output
from graftwood.estimators.parameters import parameters
from graftwood.leaves import Leaf, LeafModel, choose_leaf
from graftwood.partitions import gathered, is_collection, lazy_on_dask
from graftwood.tables import Schema, read_targets


@parameters
class Regressor(RegressorMixin, Model):
    leaf: Leaf | None = None

    _task = "regression"
    _oob_name = "oob_prediction_"

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict each row from the leaf that it reaches.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The predictions.
        """
        state = self._state
        return without_single_output(state.leaf.predict(state.routes(X, self.n_jobs)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the variance of y that the predictions explain.

        Returns
        -------
        float
            At most 1, and higher is better.
        """
        if not is_collection(X):
            return super().score(X, y, sample_weight)
        y, predictions, sample_weight = gathered(y, self.predict(X), sample_weight)
        return r2_score(y, predictions, sample_weight=sample_weight)

    def _read_y(self, y: Any, n_rows: int) -> tuple[NDArray[np.float64], None]:
        return read_targets(y, n_rows), None

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        return choose_leaf(self.leaf, criterion, schema, self._task)

    def _oob_result(self, predictions: NDArray) -> NDArray:
        return without_single_output(predictions)
