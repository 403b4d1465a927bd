from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.growth.data.ranked_matrix import RankedMatrix

def rank_encode(
    X: Any,
    n_levels: NDArray[np.int32],
    needs_values: bool,
    n_threads: int = 1,
    weights: NDArray[np.float64] | None = None,
) -> RankedMatrix: ...
