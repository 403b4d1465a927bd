import numpy as np
from numpy.typing import NDArray

from graftwood.growth.data.ranked_matrix import RankedMatrix

def renumber_levels(table: RankedMatrix, weights: NDArray[np.float64] | None) -> None: ...
