"""What every model can say of the rows that share its leaves, and refilling those leaves."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graftwood.ensemble import LeafFitter, Sampler, weights
from graftwood.ensemble.refilling import refill
from graftwood.estimators.fitted import Fitted, FittedAttributes, training_data
from graftwood.parallel import count_threads


class ForestWeightMethods(FittedAttributes):
    n_jobs: int | None
    _read_y: Callable[..., Any]
    _read_rows: Callable[..., tuple[Sampler, dict[str, NDArray]]]

    def predict_weights(self, X: Any, *, oob: bool = False) -> csr_array:
        """How much each training row counts in the prediction for each row of X.

        A tree shares a weight of 1 among the rows that filled the leaf, in proportion to their
        weights in its sample, and a forest averages its trees. So with mean leaves,
        `predict_weights(X) @ y` equals `predict(X)`.

        Returns
        -------
        csr_array of shape (n_rows, n_training_rows)
            Each row sums to 1, or is empty if no tree left it out of bag.
        """
        state = self._state
        routes = state.routes(X, self.n_jobs, oob)
        neighbours = weights.training_neighbours(state.ensemble, routes.n_threads)
        return weights.weight_matrix(neighbours, routes)

    def similarity(self, X0: Any, X1: Any = None) -> csr_array:
        """The share of trees in which a row of X0 and a row of X1 reach the same leaf.

        Parameters
        ----------
        X0 : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            Any rows with the training table's columns.
        X1 : array-like, data frame or sparse matrix of shape (n_other_rows, n_features)
            The rows to compare them with. None means X0.

        Returns
        -------
        csr_array of shape (n_rows, n_other_rows)
            Shares from 0 to 1.
        """
        state = self._state
        routes = state.routes(X0, self.n_jobs)
        others = routes if X1 is None else state.routes(X1, self.n_jobs)
        return weights.weight_matrix(weights.routed_neighbours(others), routes)

    def refit_leaves(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        sample_data: Any = None,
    ) -> Self:
        """Keep the splits, and fill every tree's leaves from all of these rows.

        They become the training table of `predict_weights` and of quantiles. A leaf that none of
        them reaches uses the rows of its nearest ancestor that has some. Out-of-bag results are
        dropped. A classifier keeps its classes.

        Returns
        -------
        self
            The refitted estimator.
        """
        state = self._state
        matrix = state.schema.read(X)
        n_rows = matrix.shape[0]
        y, classes = self._read_y(y, n_rows)
        if y.shape[1] != state.n_outputs:
            raise ValueError(f"y has {y.shape[1]} outputs, but the model has {state.n_outputs}.")
        if state.classes is not None:
            y = _recode(y, classes, state.classes)
        sampler, extras = self._read_rows(y, state.classes, sample_weight, groups)
        if state.sampler.classes is not None:
            sampler = replace(sampler, classes=y.astype(state.sampler.classes.dtype))
        data = training_data(state.schema, matrix, y, state.classes, sample_data)
        leaf_fitter = LeafFitter(state.leaf, sampler, data)
        fitted_trees = refill(leaf_fitter, state.ensemble.fitted_trees, count_threads(self.n_jobs))
        fitted = state.with_trees(fitted_trees)
        kept = {name: array for name, array in fitted.extras.items() if name != "sample_weight"}
        self._fitted = self._finish_refit(replace(fitted, extras=kept | extras), leaf_fitter)
        return self

    def _finish_refit(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        """Bring the extras into line with the new table."""
        return fitted


def _recode(codes: NDArray, found: list[NDArray], known: list[NDArray]) -> NDArray[np.float64]:
    """Turn positions among the classes `found` into positions among those `known`."""
    columns = []
    for column, labels, all_labels in zip(codes.T, found, known, strict=True):
        positions = {label: float(i) for i, label in enumerate(all_labels)}
        if unknown := [str(label) for label in labels if label not in positions]:
            raise ValueError(f"y has classes that the model was not fitted on: {unknown[:10]}.")
        columns.append(np.array([positions[label] for label in labels])[column.astype(np.intp)])
    return np.column_stack(columns)
