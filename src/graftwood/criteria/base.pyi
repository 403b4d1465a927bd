from typing import Any, ClassVar

from numpy.typing import ArrayLike

from graftwood.criteria.extension import Extension

class Criteria(Extension):
    task: ClassVar[str | None]
    reads_rows: ClassVar[bool | None]
    def default_leaf(self) -> Any: ...
    def evaluate(
        self,
        y: ArrayLike,
        X: Any = None,
        sample_weight: ArrayLike | None = None,
        sample_data: ArrayLike | None = None,
    ) -> float: ...
