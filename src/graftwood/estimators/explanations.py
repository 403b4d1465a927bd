"""SHAP values, for every model that predicts the mean of constant leaves."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.estimators.access import constant_state
from graftwood.estimators.fitted import Fitted, FittedAttributes
from graftwood.parallel import count_threads
from graftwood.tree.shapley import shapley_sums

# Rows are explained in spans, to bound the memory beside the result.
MAX_SPAN_ROWS, MAX_PAIR_SPAN_ROWS = 1024, 64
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
        return _by_output(state, _shap(state, state.schema.read(X), self.n_jobs, False)[:, :, 0])

    def shap_interaction_values(self, X: Any) -> NDArray[np.float64] | list[NDArray[np.float64]]:
        """Exact path-dependent SHAP interaction values: what each pair of features adds.

        Each row's matrix is symmetric, with half of a pair's interaction on each side and the
        features' main effects on the diagonal. Summed over either axis, it gives `shap_values`.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        array of shape (n_rows, n_features, n_features)
            It has a fourth axis for classes, or for several numeric outputs. A classifier with
            several outputs returns a list of arrays.
        """
        state = constant_state(self, "shap_interaction_values")
        return _by_output(state, _shap(state, state.schema.read(X), self.n_jobs, True))

    def explain(self, X: Any) -> Any:
        """`shap_values` as a `shap.Explanation`, which the shap package's plots take.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        shap.Explanation
            It has the base values, the names of the columns and classes, and the values in `X`,
            with times written as text. A classifier with several outputs returns a list of them.
        """
        from shap import Explanation

        state = constant_state(self, "explain")
        schema, matrix = state.schema, state.schema.read(X)
        values = _by_output(state, _shap(state, matrix, self.n_jobs, False)[:, :, 0])
        bases = _by_output(state, np.repeat([_expectation(state)], matrix.shape[0], axis=0))
        names = schema.names or schema.labels or map(schema.name, range(schema.n_features))
        shared = {"data": schema.cells(X, matrix), "feature_names": list(names)}
        if state.classes is None:
            return Explanation(values, bases, **shared)
        outputs = zip(values, bases, strict=True) if state.n_outputs > 1 else [(values, bases)]
        explanations = [
            Explanation(*output, output_names=list(map(str, labels)), **shared)
            for output, labels in zip(outputs, state.classes, strict=True)
        ]
        return explanations if state.n_outputs > 1 else explanations[0]

    @property
    def expected_value_(self) -> Any:
        """The prediction when no feature is known, from which `shap_values` start."""
        try:
            state = constant_state(self, "expected_value_")
        except ValueError as error:
            raise AttributeError(str(error)) from None
        return _by_output(state, _expectation(state))


def _shap(state: Fitted, X: Any, n_jobs: int | None, with_pairs: bool) -> NDArray[np.float64]:
    """Of shape (n_rows, n_features, n_features or 1, n_outputs, n_classes or 1)."""
    trees, is_numeric = state.ensemble.trees, state.classes is None
    routes = state.ensemble.routes(X, None)
    n_rows, n_features = X.shape
    if n_rows * len(trees) * trees[0].node_count >= MIN_THREADED_WORK:
        routes = replace(routes, n_threads=count_threads(n_jobs))
    _, n_outputs, stored_width = trees[0].leaf_values.shape
    width = 1 if is_numeric else stored_width
    first = int(width == 2)  # with two classes, whatever one gains the other loses
    columns = np.arange(n_outputs * stored_width).reshape(n_outputs, -1)[:, first:width]
    result = np.empty((n_rows, n_features, n_features if with_pairs else 1, n_outputs, width))

    def explain(rows: slice) -> None:
        span = rows.start, rows.stop
        sums = shapley_sums(trees, columns.flatten(), is_numeric, X, *span, with_pairs)
        if with_pairs:
            sums = _interactions(sums[:, 0], sums[:, 1:])
        sums = sums.reshape(*sums.shape[:2], *columns.shape, -1)
        result[rows, ..., first:] = sums.transpose(4, 0, 1, 2, 3) / len(trees)

    routes.map(explain, MAX_PAIR_SPAN_ROWS if with_pairs else MAX_SPAN_ROWS)
    if first:
        result[..., 0] = -result[..., 1]
    return result


def _interactions(values: NDArray, parts: NDArray) -> NDArray[np.float64]:
    """A main effect is what a feature's interactions leave of its value."""
    pairs = (parts + parts.swapaxes(0, 1)) / 2
    pairs[np.diag_indices(len(values))] = values - pairs.sum(axis=1)
    return pairs


def _expectation(state: Fitted) -> NDArray[np.float64]:
    means = [
        np.einsum("l,low->ow", tree.leaf_weights / tree.leaf_weights.sum(), tree.leaf_values)
        for tree in state.ensemble.trees
    ]
    return np.mean(means, axis=0)


def _by_output(state: Fitted, values: NDArray[np.float64]) -> Any:
    """Give the last two axes, of outputs and classes, the form that predictions have."""
    if state.classes is None:
        return values[..., 0, 0][()] if values.shape[-2] == 1 else values[..., 0]
    per_output = [values[..., k, : len(labels)] for k, labels in enumerate(state.classes)]
    return per_output[0] if len(per_output) == 1 else per_output
