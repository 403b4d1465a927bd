from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.tree.tree import Tree

def shapley_sums(
    trees: Sequence[Tree],
    columns: NDArray[np.intp],
    is_centred: bool,
    X: Any,
    start: int,
    stop: int,
    with_pairs: bool,
) -> NDArray[np.float64]: ...
