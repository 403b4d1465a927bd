"""What an estimator of your own may read of its fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.sampling import checksum
from graftwood.ensemble.weights import filled_rows
from graftwood.estimators.fitted import Fitted
from graftwood.leaves.base import BLOCK_PAIRS, Groups

Floats = NDArray[np.float64]


class Snapshot:
    """One fit of a `CustomModel`, which later fits do not change. Do not write to its arrays.

    A model returns the same snapshot until it is fitted again, so a `WeakKeyDictionary` with
    snapshots as keys can hold whatever is costly to derive from one.

    Attributes
    ----------
    y : ndarray of shape (n_rows, n_outputs)
        As `encode_y` gave it.
    sample_data : ndarray of shape (n_rows, n_columns), or None
    sample_weight : ndarray of shape (n_rows,), or None
    groups : int32 ndarray of shape (n_rows,), or None
        A code for each row's group.
    extras : dict of arrays
        It holds those that `CustomForest.fit` was asked to keep.
    oob_prediction : ndarray or None
        None if the fit made none, or if the trees have changed since.
    schema : Schema
        The columns of the training table.
    trees : tuple of graftwood.tree.Tree
    """

    def __init__(self, state: Fitted) -> None:
        check_one_table(state)
        self._state = replace(state)  # a twin, since the original is this snapshot's weak key
        self.y, self.sample_data = state.extras["y"], state.extras.get("sample_data")
        self.sample_weight, self.groups = state.sample_weight, state.sampler.groups
        self.extras, self.oob_prediction = state.extras, state.extras.get("oob_prediction_")
        self.schema, self.trees = state.schema, state.ensemble.trees

    def predict(
        self, X: Any, *, oob: bool = False, return_std: bool = False, n_jobs: int | None = None
    ) -> Any:
        """Do as `CustomModel.predict`, with this fit.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
        oob, return_std : bool, default=False
        n_jobs : int, optional

        Returns
        -------
        ndarray, or with `return_std` a pair of them
        """
        return self._state.predict_numbers(X, n_jobs, oob, return_std)

    def leaf_rows(self) -> Iterator[tuple[Groups, Floats]]:
        """Find the training rows that filled each leaf, a tree at a time.

        Yields
        ------
        leaves : graftwood.leaves.Groups
            Leaf i has the rows `leaves.rows[leaves.starts[i]:leaves.stops[i]]`.
        weights : ndarray of shape (n_rows,)
            The tree's weight for each training row.
        """
        return map(filled_rows, self._state.ensemble.fitted_trees)

    def from_leaves(
        self,
        X: Any,
        write: Callable[[NDArray[np.int32], Floats], None],
        shape: tuple[int, ...] = (),
        *,
        oob: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """Compute a result for each row of X from the leaves that it reaches.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
        write : callable
            `write(leaves, out)` fills `out` for a block of rows. `leaves` has a column for each
            tree, with leaves numbered as in `leaf_rows`, and −1 where the tree has no say.
        shape : tuple of int, default=()
            That of one row's result.
        oob : bool, default=False
            X is the training table, and a tree has no say on the rows that it has seen.
        n_jobs : int, optional
            How many threads may call `write` at once.

        Returns
        -------
        ndarray of shape (n_rows, *shape)
        """
        routes = self._state.routes(X, n_jobs, oob)
        result = np.empty((routes.X.shape[0], *shape))
        max_rows = BLOCK_PAIRS // len(routes.trees)
        routes.map(lambda rows: write(routes.leaves(rows), result[rows]), max_rows)
        return result


def check_one_table(state: Fitted) -> None:
    """A model keeps one y, so all its trees must have been filled from that."""
    y = state.extras["y"]
    is_used = True if state.sample_weight is None else state.sample_weight > 0
    if not all(
        each.table == (len(y), checksum(y))
        and np.all(is_used == (True if each.weights is None else each.weights > 0))
        for each in state.ensemble.samplers
    ):
        raise ValueError(
            "All the trees of this model must be fitted on the same y, with the same rows left out "
            "by a weight of 0."
        )
