import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.row_leaves import RowLeaves

_Indices = NDArray[np.int32]

def leaves_of_rows(rows: _Indices, sizes: _Indices, n_rows: int) -> RowLeaves: ...
def rows_with_weight(weights: NDArray[np.float64]) -> _Indices: ...
def rows_by_leaf(rows: _Indices, leaves: NDArray, n_leaves: int) -> tuple[_Indices, _Indices]: ...
