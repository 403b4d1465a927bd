"""The leaves of quantile trees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData
from graftwood.leaves.base import Groups, LeafModel, ShownNode
from graftwood.leaves.constant import Mean


@dataclass(frozen=True)
class Distribution(LeafModel):
    """A leaf that stands for all of its rows' responses. It stores their mean, for display.

    The model keeps the responses once, and finds each leaf's share from its forest weights.
    """

    needs_y = True
    why_no_errors = "Quantiles have no standard errors. For the spread of y, use predict_interval."

    @property
    def is_constant(self) -> bool:
        return False

    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        return Mean().fill(data, groups)

    def caption(self, node: ShownNode) -> list[str]:
        return [f"mean {line}" for line in super().caption(node)]
