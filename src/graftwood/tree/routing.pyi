from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.tree.tree import Tree

class Router:
    def __init__(self, trees: Sequence[Tree]) -> None: ...
    @property
    def has_sieve(self) -> bool: ...
    def leaves(
        self, X: Any, skipped: NDArray[np.uint8] | None, start: int, stop: int
    ) -> NDArray[np.int32]: ...
    def means(
        self, X: Any, skipped: NDArray[np.uint8] | None, start: int, stop: int, divisor: float
    ) -> NDArray[np.float64]: ...
    def likeliest(
        self, X: Any, skipped: NDArray[np.uint8] | None, start: int, stop: int
    ) -> NDArray[np.intp]: ...
