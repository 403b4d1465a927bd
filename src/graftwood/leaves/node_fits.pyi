import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.int32]

class NodeFits:
    def __init__(
        self,
        x: _Floats,
        y: _Floats,
        weights: _Floats,
        rows: _Indices,
        starts: _Indices,
        stops: _Indices,
        right: NDArray[np.intp],
        is_empty: NDArray[np.bool_],
        may_step: NDArray[np.bool_],
        degree: int,
        smoothing: float,
    ) -> None: ...
