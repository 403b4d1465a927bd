from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graftwood.criteria.data import TrainingData

class Criteria:
    task: ClassVar[str | None]
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
    def prepare(self, data: TrainingData) -> None: ...
    def evaluate(
        self,
        y: ArrayLike,
        X: Any = None,
        sample_weight: ArrayLike | None = None,
        sample_data: ArrayLike | None = None,
    ) -> float: ...
    def get_params(self, deep: bool = True) -> dict[str, Any]: ...
    def set_params(self, **params: Any) -> Self: ...
    def __sklearn_clone__(self) -> Self: ...
    def _bound(
        self,
        X: Any,
        y: NDArray[np.float64],
        sample_weight: NDArray[np.float64],
        sample_data: NDArray[np.float64] | None,
        n_classes: int,
        feature_names: list[str] | None,
    ) -> Self: ...
    def _fail(self) -> None: ...
    def _absent(self) -> list[str]: ...
