from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graftwood.criteria.extension import Extension
from graftwood.splitters.node import Node

class Splitter(Extension):
    _is_running: bool
    def _use_columns(
        self, features: NDArray[np.intp] | None, is_categorical: NDArray[np.bool_]
    ) -> None: ...
    def candidates(self, node: Node) -> Iterable[int] | Mapping[int, ArrayLike | None]: ...
