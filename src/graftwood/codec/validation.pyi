import numpy as np
from numpy.typing import NDArray

def check_trees(
    counts: NDArray[np.int32],
    is_split: NDArray[np.uint8],
    leaf_sizes: NDArray[np.int32],
    rules: NDArray[np.void],
    levels: NDArray[np.uint16],
    n_levels: NDArray[np.int32],
) -> None: ...
