"""How a tree is to be grown, with every fraction and keyword already turned into a number."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graftwood.splitters import Splitter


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
    monotonic_cst: NDArray[np.int8] | None
    # The last axis of the next two is the feature, as it is above.
    interaction_cst: NDArray[np.bool_] | None = None  # a row for each group
    feature_weights: NDArray[np.float64] | None = None
    splitter: Splitter | None = None
    random_ranks: bool = False  # random thresholds are even in rank, so far values draw none

    @property
    def needs_values(self) -> bool:
        """Whether the search looks up the value of a code, which thresholds alone do not."""
        return self.random_splits or self.surrogates or self.splitter is not None
