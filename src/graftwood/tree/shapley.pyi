from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.tree.tree import Tree

def add_shapley_values(
    tree: Tree, values: NDArray[np.float64], X: Any, start: int, out: NDArray[np.float64]
) -> None: ...
