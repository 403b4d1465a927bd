import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.int32]

def fit(
    x: _Floats,
    y: _Floats,
    weights: _Floats,
    rows: _Indices,
    starts: _Indices,
    stops: _Indices,
    degree: int,
) -> _Floats: ...
def mean_derivatives(
    tables: list[_Floats], leaves: _Indices, x: _Floats, degree: int
) -> _Floats: ...
