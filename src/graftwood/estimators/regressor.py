"""What regression trees and forests share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from graftwood.criteria import Criteria
from graftwood.estimators.base import Model
from graftwood.estimators.outputs import without_single_output
from graftwood.estimators.parameters import parameters
from graftwood.leaves import Leaf, LeafModel, choose_leaf
from graftwood.tables import Schema, read_targets


@parameters
class Regressor(RegressorMixin, Model):
    leaf: Leaf | None = None

    _task = "regression"
    _oob_name = "oob_prediction_"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict each row from the leaf that it reaches.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The predictions.
        """
        state = self._state
        return without_single_output(state.leaf.predict(state.routes(X, self.n_jobs)))

    def _read_y(self, y: Any, n_rows: int) -> tuple[NDArray[np.float64], None]:
        return read_targets(y, n_rows), None

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        return choose_leaf(self.leaf, criterion, schema, self._task)

    def _oob_result(self, predictions: NDArray) -> NDArray:
        return without_single_output(predictions)
