"""How a tree is to be grown, with every fraction and keyword already turned into a number."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Settings:
    max_features: int
    max_depth: int
    max_leaves: int  # 0 for no limit; otherwise the tree grows best first
    min_split_rows: int
    min_leaf_rows: int
    min_weight_fraction: float
    min_decrease: float
    ccp_alpha: float
    random_splits: bool
    surrogates: bool
    category_penalty: float
    directions: NDArray[np.int8] | None  # monotonic constraints, if there are any

    @property
    def needs_values(self) -> bool:
        """Whether the search looks up the value of a code, which thresholds alone do not."""
        return self.random_splits or self.surrogates
