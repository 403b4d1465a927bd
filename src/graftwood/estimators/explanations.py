"""SHAP values, for every model that predicts the mean of constant leaves."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.estimators.access import constant_state
from graftwood.estimators.fitted import Fitted, FittedAttributes
from graftwood.parallel import count_threads
from graftwood.tree import Tree
from graftwood.tree.shapley import shapley_sums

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
        X, trees, is_numeric = state.schema.read(X), state.ensemble.trees, state.classes is None
        routes = state.ensemble.routes(X, None)
        n_rows, n_features = X.shape
        if n_rows * sum(tree.node_count for tree in trees) >= MIN_THREADED_WORK:
            routes = replace(routes, n_threads=count_threads(self.n_jobs))
        _, n_outputs, stored_width = trees[0].leaf_values.shape
        width = 1 if is_numeric else stored_width
        first = int(width == 2)  # with two classes, whatever one gains the other loses
        columns = np.arange(n_outputs * stored_width).reshape(n_outputs, -1)[:, first:width]
        result = np.empty((n_rows, n_features, n_outputs, width))

        def explain(rows: slice) -> None:
            sums = shapley_sums(trees, columns.flatten(), is_numeric, X, rows.start, rows.stop)
            sums = sums.reshape(n_features, *columns.shape, -1)
            result[rows, :, :, first:] = np.moveaxis(sums, -1, 0) / len(trees)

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
        return _by_output(state, np.mean([_expectation(tree) for tree in state.ensemble.trees], 0))


def _expectation(tree: Tree) -> NDArray[np.float64]:
    return np.einsum("l,low->ow", tree.leaf_weights / tree.leaf_weights.sum(), tree.leaf_values)


def _by_output(state: Fitted, values: NDArray[np.float64]) -> Any:
    """Give the last two axes, of outputs and classes, the form that predictions have."""
    if state.classes is None:
        return values[..., 0, 0][()] if values.shape[-2] == 1 else values[..., 0]
    per_output = [values[..., k, : len(labels)] for k, labels in enumerate(state.classes)]
    return per_output[0] if len(per_output) == 1 else per_output
