import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.int32]

class LeafRows:
    def __init__(
        self, rows: _Indices, starts: _Indices, stops: _Indices, weights: _Floats | None = None
    ) -> None: ...

class Neighbours:
    leaf_size: float
    @property
    def n_rows(self) -> int: ...
    def __init__(self, leaf_rows: list[LeafRows], n_rows: int) -> None: ...
    def weights(self, leaves: _Indices) -> tuple[_Floats, _Indices, NDArray[np.int64]]: ...
    def quantiles(
        self, leaves: _Indices, values: _Floats, ranks: _Indices, levels: _Floats
    ) -> _Floats: ...
