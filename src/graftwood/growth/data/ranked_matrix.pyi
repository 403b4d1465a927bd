import numpy as np
from numpy.typing import NDArray

class RankedMatrix:
    n_rows: int
    n_features: int
    n_incomplete: int
    is_sparse: bool
    has_categories: bool
    n_levels: NDArray[np.int32]
    def levels(self, feature: int) -> NDArray[np.intp]: ...
    def codes(self, feature: int, rows: NDArray[np.intp]) -> NDArray[np.uint32]: ...
    def with_ranks(
        self, features: list[int], rows: NDArray[np.intp], ranks: dict[int, NDArray[np.uint32]]
    ) -> RankedMatrix: ...
