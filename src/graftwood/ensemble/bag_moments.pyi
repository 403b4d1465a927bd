from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class LeafTables:
    def __init__(self, leaf_values: Sequence[NDArray[np.float64]]) -> None: ...
    def means(self, leaves: NDArray[np.int32]) -> NDArray[np.float64]: ...
    def bag_moments(
        self,
        leaves: NDArray[np.int32],
        bags: NDArray[np.intp],
        means: NDArray[np.float64],
        gradient: NDArray[np.float64] | None,
    ) -> NDArray[np.float64]: ...
