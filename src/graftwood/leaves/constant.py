"""Leaves that give every row the same prediction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData
from graftwood.leaves import summaries
from graftwood.leaves.base import Groups, LeafModel
from graftwood.tree import Routes


@dataclass(frozen=True)
class Mean(LeafModel):
    @property
    def has_errors(self) -> bool:
        return True

    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        return summaries.means(data, groups)


@dataclass(frozen=True)
class Median(LeafModel):
    averages_upward = False

    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        return summaries.medians(data, groups)


@dataclass(frozen=True)
class ClassShares(LeafModel):
    @property
    def stores_class_shares(self) -> bool:
        return True

    @property
    def has_errors(self) -> bool:
        return True

    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        return summaries.class_shares(data, groups)

    def predict(self, routes: Routes) -> NDArray[np.float64]:
        """Probabilities, of shape (n_rows, n_outputs, n_classes)."""
        return routes.means()

    def clip(self, values: NDArray[np.float64], bounds: NDArray[np.float64]) -> None:
        super().clip(values[:, :, 1:], bounds)
        values[:, 0, 0] = 1 - values[:, 0, 1]

    def could_store(self, shape: tuple[int, ...], n_features: int, n_classes: list[int]) -> bool:
        return bool(n_classes) and shape == (len(n_classes), max(n_classes))
