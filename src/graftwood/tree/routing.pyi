from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.tree.tree import Tree

class Router:
    def __init__(self, trees: Sequence[Tree]) -> None: ...
    def leaves(self, X: Any, out: NDArray[np.int32], start: int, stop: int) -> None: ...
    def means(self, X: Any, out: NDArray[np.float64], start: int, stop: int) -> None: ...
