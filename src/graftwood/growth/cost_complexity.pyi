import numpy as np
from numpy.typing import NDArray

def weakest_links(right: NDArray[np.intp], gains: NDArray[np.float64]) -> NDArray[np.float64]: ...
