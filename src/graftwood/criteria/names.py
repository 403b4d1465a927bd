"""What ``criterion=`` accepts."""

from graftwood.criteria.absolute_error import AbsoluteError
from graftwood.criteria.base import Criteria
from graftwood.criteria.classification import Entropy, GiniIndex
from graftwood.criteria.pairwise import PairwiseDistance
from graftwood.criteria.partial import PartialLinear, PartialQuadratic
from graftwood.criteria.poisson import Poisson
from graftwood.criteria.squared_error import SquaredError

BUILT_IN: dict[str, type[Criteria]] = {
    "gini": GiniIndex,
    "entropy": Entropy,
    "log_loss": Entropy,
    "squared_error": SquaredError,
    "friedman_mse": SquaredError,
    "partial_linear": PartialLinear,
    "partial_quadratic": PartialQuadratic,
    "absolute_error": AbsoluteError,
    "poisson": Poisson,
    "pairwise_distance": PairwiseDistance,
}


def resolve(spec: Criteria | type[Criteria] | str) -> Criteria:
    """Return the criterion that an instance, a class or a built-in's name stands for."""
    if isinstance(spec, Criteria):
        return spec
    if isinstance(spec, type) and issubclass(spec, Criteria):
        return spec()
    if isinstance(spec, str) and spec in BUILT_IN:
        return BUILT_IN[spec]()
    raise ValueError(
        f"criterion must be a Criteria instance or subclass, or one of {list(BUILT_IN)}; "
        f"got {spec!r}"
    )
