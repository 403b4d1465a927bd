import numpy as np
from numpy.typing import NDArray

def uniformly(seed: int, purpose: int, n_rows: int, n_draws: int) -> NDArray[np.float64]: ...
def by_weight(
    seed: int, purpose: int, weights: NDArray[np.float64], n_draws: int
) -> NDArray[np.float64]: ...
def subset(
    seed: int, purpose: int, counts: NDArray[np.float64], size: int
) -> NDArray[np.float64]: ...
