"""What a splitter in Python is shown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graftwood.criteria import TrainingData


@dataclass(frozen=True)
class Node:
    """A node that is about to be split.

    Attributes
    ----------
    data : TrainingData
        The whole training table, with this tree's weights.
    rows : array of int
        The node's rows in it.
    features_above : array of int
        The features of the splits above the node, from the root down.
    seed : int
        The node's own, which follows from `random_state`.
    """

    data: TrainingData
    rows: NDArray[np.int32]
    features_above: NDArray[np.int32]
    seed: int

    @property
    def depth(self) -> int:
        """The number of splits above the node."""
        return len(self.features_above)

    @property
    def n_features(self) -> int:
        """The number of columns in X."""
        return self.data.X.shape[1]

    @cached_property
    def rng(self) -> np.random.Generator:
        """A random stream from `seed`."""
        return np.random.default_rng(self.seed)

    def column(self, feature: int) -> NDArray[np.float64]:
        """Return the values that the node's rows have in one feature; NaN where missing."""
        X = self.data.X
        return self.data.column(feature)[self.rows] if sparse.issparse(X) else X[self.rows, feature]
