from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from graftwood.criteria.base import Criteria

class NumpyCriteria(Criteria):
    def __init__(
        self,
        statistics: Callable[..., ArrayLike] | None = None,
        impurity: Callable[..., ArrayLike] | None = None,
        proxy_improvement: Callable[..., ArrayLike] | None = None,
        **attributes: Any,
    ) -> None: ...
