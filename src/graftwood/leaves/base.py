"""The contract between the engine and a kind of leaf."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData
from graftwood.tree import Routes

#: How many pairs of a row and a tree are routed at a time, where their leaves must be held.
BLOCK_PAIRS = 1 << 21


class Groups(NamedTuple):
    """Group i is `rows[starts[i]:stops[i]]`. Groups are never empty, and may overlap."""

    rows: NDArray[np.int32]
    starts: NDArray[np.int32]
    stops: NDArray[np.int32]


class LeafModel(ABC):
    #: A split's value is the weighted mean of its leaves', and need not be stored.
    averages_upward: ClassVar[bool] = True
    #: A leaf stores its prediction, whatever the row, and a forest predicts their mean.
    is_constant: ClassVar[bool] = True

    @abstractmethod
    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        """What each group stores, of shape (n_groups, n_outputs, width), in C order."""

    def predict(self, routes: Routes) -> NDArray[np.float64]:
        """Combine each row's leaves. Regressors return shape (n_rows, n_outputs)."""
        return routes.means()[:, :, 0]

    def clip(self, values: NDArray[np.float64], bounds: NDArray[np.float64]) -> None:
        """Move the leaves' values into the ranges that monotonic constraints allow."""
        np.clip(values[:, 0, 0], bounds[:, 0], bounds[:, 1], out=values[:, 0, 0])
