"""The leaves of quantile trees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData
from graftwood.leaves.base import Groups, LeafModel
from graftwood.leaves.constant import Mean


@dataclass(frozen=True)
class Distribution(LeafModel):
    """A leaf that stands for all of its rows' responses. It stores their mean, for display.

    The model keeps the responses once, and finds each leaf's share from its forest weights.
    """

    is_constant = False

    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        return Mean().fill(data, groups)
