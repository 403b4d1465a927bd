import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.neighbours import Neighbours

_Floats = NDArray[np.float64]
_Indices = NDArray[np.int32]

class LargeLeaves:
    def __init__(self, neighbours: Neighbours, values: _Floats, ranks: _Indices) -> None: ...
    def quantiles(self, leaves: _Indices, levels: _Floats) -> _Floats: ...
