import numpy as np
from numpy.typing import NDArray

from graftwood.criteria.base import Criteria

class Probe:
    table: NDArray[np.float64]
    traits: dict[str, bool]
    def __init__(self, criterion: Criteria, rows: NDArray[np.intp]) -> None: ...
    def impurity(
        self, part: NDArray[np.intp] | slice = ..., decoy: NDArray[np.intp] | None = None
    ) -> float: ...
    def level_key(self, part: NDArray[np.intp]) -> float: ...
    def scan(
        self, order: NDArray[np.intp], cuts: NDArray[np.intp], decoy: NDArray[np.intp] | None = None
    ) -> NDArray[np.float64]: ...
