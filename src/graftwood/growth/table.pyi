from typing import Any

import numpy as np
from numpy.typing import NDArray

class CodedTable:
    n_rows: int
    n_features: int
    is_sparse: bool
    has_categories: bool

def code_table(
    X: Any, n_levels: NDArray[np.int32], needs_values: bool, n_threads: int = 1
) -> CodedTable: ...
