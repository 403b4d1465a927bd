import numpy as np
from numpy.typing import NDArray

from graftwood.criteria.base import Criteria

class Probe:
    table: NDArray[np.float64]
    traits: dict[str, bool]
    n_counts: int
    def __init__(self, criterion: Criteria, rows: NDArray[np.intp], seed: int = ...) -> None: ...
    def impurity(
        self, part: NDArray[np.intp] | slice = ..., decoy: NDArray[np.intp] | None = None
    ) -> float: ...
    def level_key(self, part: NDArray[np.intp]) -> float: ...
    def scan(
        self, order: NDArray[np.intp], cuts: NDArray[np.intp], decoy: NDArray[np.intp] | None = None
    ) -> NDArray[np.float64]: ...
