"""Leaves that users write in plain Python."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from graftwood.criteria import TrainingData
from graftwood.leaves.base import BLOCK_PAIRS, Groups, LeafModel
from graftwood.tree import Routes


class Leaf(BaseEstimator, ABC):
    """Base class for a leaf of your own, which a regressor takes as `leaf=`.

    Override `summarise`, and `combine` unless a forest should average its leaves. Both may be
    called from several threads at once, and should keep nothing on `self`. As in any
    scikit-learn estimator, `__init__` stores each argument under its own name.
    """

    @abstractmethod
    def summarise(self, rows: TrainingData) -> ArrayLike:
        """Return what a leaf stores.

        Parameters
        ----------
        rows : TrainingData
            `X`, `y`, `sample_weight` and `sample_data` of the leaf's rows. There is at least one
            row, and the weights are positive. `y` and `sample_data` have two dimensions.

        Returns
        -------
        A number, or the same count of numbers for every leaf. With several outputs, an array of
        shape (n_outputs,) or (n_outputs, width).
        """

    def combine(self, values: NDArray[np.float64], X: NDArray[np.float64]) -> ArrayLike:
        """Return the predictions for some rows, from what their leaves store.

        Parameters
        ----------
        values : array of shape (n_rows, n_trees, width)
            With several outputs, (n_rows, n_trees, n_outputs, width). Out of bag, it has only
            the trees that did not see these rows.
        X : array or sparse matrix of shape (n_rows, n_features)
            The rows being predicted, as numbers.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_columns)
        """
        return values.mean(axis=1).reshape(len(values), -1)


@dataclass(frozen=True, eq=False)
class Custom(LeafModel):
    """Runs a `Leaf` for the engine."""

    leaf: Leaf

    is_constant = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Custom) and _same(self.leaf, other.leaf)

    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        spans = list(zip(groups.starts.tolist(), groups.stops.tolist(), strict=True))
        data = data._replace(X=data.X if isinstance(data.X, np.ndarray) else data.X.tocsr())
        # Empty leaves under one ancestor share its rows.
        stored = {
            span: self._summarise(data.take(groups.rows[slice(*span)].astype(np.intp)))
            for span in dict.fromkeys(spans)
        }
        self._check_alike(list(stored.values()))
        return np.array([stored[span] for span in spans])

    def predict(self, routes: Routes) -> NDArray[np.float64]:
        tables = [tree.leaf_values for tree in routes.trees]
        self._check_alike([table[0] for table in tables])
        if tables[0].shape[1] == 1:
            tables = [table[:, 0] for table in tables]

        def combine(span: slice) -> list[tuple[NDArray, NDArray]]:
            leaves = routes.leaves(span)
            values = np.stack([table[leaves[:, t]] for t, table in enumerate(tables)], axis=1)
            n_voters, parts = np.count_nonzero(leaves >= 0, axis=1), []
            for n in np.unique(n_voters[n_voters > 0]):  # so that no array has gaps
                is_chosen = n_voters == n
                rows = span.start + np.flatnonzero(is_chosen)
                votes = values[is_chosen[:, None] & (leaves >= 0)]
                votes = votes.reshape(len(rows), n, *values.shape[2:])
                parts.append((rows, self._combine(votes, routes.X[rows])))
            return parts

        blocks = routes.map(combine, BLOCK_PAIRS // (len(tables) * tables[0][0].size))
        parts = [part for block in blocks for part in block]
        n_columns = parts[0][1].shape[1] if parts else routes.trees[0].n_outputs
        predictions = np.full((routes.X.shape[0], n_columns), np.nan)
        for rows, part in parts:
            predictions[rows] = part
        return predictions

    def _summarise(self, rows: TrainingData) -> NDArray[np.float64]:
        stored, n_outputs = self._numbers("summarise", self.leaf.summarise(rows)), rows.y.shape[1]
        if n_outputs > 1 and stored.shape[:1] != (n_outputs,):
            expected = f"a row for each of {n_outputs} outputs"
            raise self._fault("summarise", expected, f"shape {stored.shape}")
        return stored.reshape(n_outputs, -1)

    def _combine(self, values: NDArray[np.float64], X: NDArray[np.float64]) -> NDArray[np.float64]:
        predictions = self._numbers("combine", self.leaf.combine(values, X))
        if predictions.shape[:1] != (len(values),) or predictions.ndim > 2:
            expected = f"a result for each of {len(values)} rows"
            raise self._fault("combine", expected, f"shape {predictions.shape}")
        return predictions.reshape(len(values), -1)

    def _numbers(self, method: str, result: ArrayLike) -> NDArray[np.float64]:
        array = np.asarray(result)
        if array.dtype.kind not in "biuf" or array.size == 0:
            raise self._fault(method, "numbers", repr(result))
        return array.astype(np.float64)

    def _check_alike(self, stored: list[NDArray[np.float64]]) -> None:
        sizes = sorted({values.size for values in stored})
        if len(sizes) > 1:
            raise self._fault("summarise", "as many numbers for every leaf", f"sizes {sizes}")

    def _fault(self, method: str, expected: str, found: object) -> ValueError:
        name = type(self.leaf).__name__
        return ValueError(f"{name}.{method} must return {expected}, but returned {found}.")


def _same(first: Leaf, second: Leaf) -> bool:
    if type(first) is not type(second):
        return False
    ours, theirs = first.get_params(deep=False), second.get_params(deep=False)
    return all(
        ours[name] is theirs[name] or joblib.hash(ours[name]) == joblib.hash(theirs[name])
        for name in ours
    )
