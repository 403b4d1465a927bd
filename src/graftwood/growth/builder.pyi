from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import Criteria
from graftwood.growth.data.ranked_matrix import RankedMatrix
from graftwood.growth.scoring.node import Method
from graftwood.growth.settings import Settings
from graftwood.splitters import Splitter

class Builder:
    def __init__(
        self,
        table: RankedMatrix,
        y: NDArray[np.float64],
        n_classes: int,
        method: Method,
        settings: Settings,
    ) -> None: ...
    def start(
        self,
        weights: NDArray[np.float64],
        seed: int,
        n_threads: int,
        proposer: Splitter | None,
        criterion: Criteria | None,
    ) -> bool: ...
    def assist(self, owner: Builder, criterion: Criteria | None) -> None: ...
    def finish(self) -> tuple[tuple[Any, ...], NDArray[np.int32]]: ...
