"""SHAP values, for every model that predicts the mean of constant leaves."""

from dataclasses import replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray

from graftwood.estimators.access import constant_state
from graftwood.estimators.fitted import Fitted, FittedAttributes
from graftwood.tree import Tree
from graftwood.tree.shapley import add_shapley_values

# Rows are explained in spans, to bound the memory beside the result.
MAX_SPAN_ROWS = 1024
# Fewer pairs of a row and a node than this are explained in less time than threads take to start.
MIN_THREADED_WORK = 100_000


class Explanations(FittedAttributes):
    n_jobs: int | None

    def shap_values(self, X: Any) -> NDArray[np.float64] | list[NDArray[np.float64]]:
        """Exact path-dependent SHAP values: what each feature adds to each row's prediction.

        Summed over the features and added to `expected_value_`, they give `predict`, or for a
        classifier `predict_proba`.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        array of shape (n_rows, n_features)
            It has a third axis for classes, or for several numeric outputs. A classifier with
            several outputs returns a list of arrays.
        """
        state = constant_state(self, "shap_values")
        routes = state.grove.routes(state.schema.read(X), None)
        n_rows, n_features = routes.X.shape
        if n_rows * sum(tree.node_count for tree in routes.trees) >= MIN_THREADED_WORK:
            routes = replace(routes, n_threads=effective_n_jobs(self.n_jobs))
        n_outputs, width = _predictions(state, routes.trees[0]).shape[1:]
        result = np.empty((n_rows, n_features, n_outputs, width))
        # With two classes, whatever one gains the other loses.
        first = int(width == 2)

        def explain(rows: slice) -> None:
            sums = np.zeros((n_features, n_outputs, width - first, rows.stop - rows.start))
            flat = sums.reshape(n_features, n_outputs * (width - first), -1)
            for tree in routes.trees:
                values = _predictions(state, tree)[:, :, first:].reshape(tree.n_leaves, -1)
                if state.classes is None:  # an offset changes nothing, but would cost digits
                    values = values - _expectation(state, tree)[:, 0]
                add_shapley_values(tree, np.ascontiguousarray(values), routes.X, rows.start, flat)
            result[rows, :, :, first:] = np.moveaxis(sums, -1, 0) / len(routes.trees)

        routes.map(explain, MAX_SPAN_ROWS)
        if first:
            result[..., 0] = -result[..., 1]
        return _by_output(state, result)

    @property
    def expected_value_(self) -> Any:
        """The prediction when no feature is known, from which `shap_values` start."""
        try:
            state = constant_state(self, "expected_value_")
        except ValueError as error:
            raise AttributeError(str(error)) from None
        return _by_output(state, np.mean([_expectation(state, t) for t in state.grove.trees], 0))


def _predictions(state: Fitted, tree: Tree) -> NDArray[np.float64]:
    return tree.leaf_values[:, :, :1] if state.classes is None else tree.leaf_values


def _expectation(state: Fitted, tree: Tree) -> NDArray[np.float64]:
    shares = tree.leaf_weights / tree.leaf_weights.sum()
    return np.einsum("l,low->ow", shares, _predictions(state, tree))


def _by_output(state: Fitted, values: NDArray[np.float64]) -> Any:
    """Give the last two axes, of outputs and classes, the form that predictions have."""
    if state.classes is None:
        return values[..., 0, 0][()] if values.shape[-2] == 1 else values[..., 0]
    per_output = [values[..., k, : len(labels)] for k, labels in enumerate(state.classes)]
    return per_output[0] if len(per_output) == 1 else per_output
