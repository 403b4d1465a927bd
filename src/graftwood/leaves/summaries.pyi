import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.int32]

def means(
    y: _Floats, weights: _Floats, rows: _Indices, starts: _Indices, stops: _Indices
) -> _Floats: ...
def medians(
    y: _Floats, weights: _Floats, rows: _Indices, starts: _Indices, stops: _Indices
) -> _Floats: ...
def class_shares(
    y: _Floats, weights: _Floats, rows: _Indices, starts: _Indices, stops: _Indices, n_classes: int
) -> _Floats: ...
