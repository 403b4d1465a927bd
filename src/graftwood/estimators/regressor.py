"""What regression trees and forests share."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from graftwood.criteria import AbsoluteError, Criteria
from graftwood.criteria.data import column_index
from graftwood.criteria.partial import PartialPolynomial
from graftwood.estimators import checks
from graftwood.estimators.base import Model
from graftwood.estimators.outputs import without_single_output
from graftwood.estimators.parameters import parameters
from graftwood.leaves import Custom, Leaf, LeafModel, Mean, Median, Polynomial
from graftwood.tables import Schema, read_targets


@parameters
class Regressor(RegressorMixin, Model):
    leaf: Leaf | None = None

    _task = "regression"
    _oob_name = "oob_prediction_"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predictions of shape (n_rows,), or (n_rows, n_outputs) with several outputs."""
        state = self._state
        return without_single_output(state.leaf.predict(state.routes(X, self.n_jobs)))

    def _read_y(self, y: Any, n_rows: int) -> tuple[NDArray[np.float64], None]:
        return read_targets(y, n_rows), None

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        if self.leaf is not None:
            if not isinstance(self.leaf, Leaf):
                checks.refuse("leaf", self.leaf, "None or an instance of graftwood.leaves.Leaf")
            return Custom(deepcopy(self.leaf))
        if isinstance(criterion, PartialPolynomial):
            return Polynomial(polynomial_column(criterion.feature, schema), criterion.degree)
        return Median() if isinstance(criterion, AbsoluteError) else Mean()

    def _oob_result(self, predictions: NDArray) -> NDArray:
        return without_single_output(predictions)


def polynomial_column(feature: int | str | None, schema: Schema) -> int:
    names = None if schema.names is None else list(schema.names)
    column = column_index(0 if feature is None else feature, schema.n_features, names)
    if schema.n_levels[column]:
        raise ValueError(f"feature={feature!r} is categorical, but a polynomial needs numbers.")
    return column
