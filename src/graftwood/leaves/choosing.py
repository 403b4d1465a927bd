"""Which kind of leaf a model gets."""

from copy import deepcopy
from typing import Any

from graftwood.criteria import AbsoluteError, Criteria, PartialPolynomial
from graftwood.criteria.data import column_index
from graftwood.leaves.base import LeafModel
from graftwood.leaves.constant import ClassShares, Mean, Median
from graftwood.leaves.custom import Custom
from graftwood.leaves.polynomial import BlendedPolynomial
from graftwood.leaves.public import Leaf
from graftwood.tables import Schema

#: Enough for the best splits, which fit more of the noise than random ones do.
BEST_SPLIT_SMOOTHING = 5.0


def choose_leaf(leaf: Any, criterion: Criteria, schema: Schema, task: str) -> LeafModel:
    """The user's leaf, or else the criterion's, or else the built-in one that suits it."""
    if leaf is None:
        leaf = default_leaf(criterion)
    if leaf is not None:
        if not isinstance(leaf, Leaf):
            raise ValueError(
                f"leaf must be None or an instance of graftwood.leaves.Leaf. Got {leaf!r}."
            )
        return Custom(deepcopy(leaf), task == "classification")
    if task == "classification":
        return ClassShares()
    if isinstance(criterion, PartialPolynomial):
        column = polynomial_column(criterion.feature, schema)
        return BlendedPolynomial(
            column, criterion.degree, BEST_SPLIT_SMOOTHING, has_limits=True, trees_count_alike=True
        )
    return Median() if isinstance(criterion, AbsoluteError) else Mean()


def default_leaf(criterion: Criteria) -> Any:
    return getattr(criterion, "default_leaf", lambda: None)()


def polynomial_column(feature: int | str | None, schema: Schema) -> int:
    names = None if schema.names is None else list(schema.names)
    column = column_index(0 if feature is None else feature, schema.n_features, names)
    if schema.n_levels[column]:
        raise ValueError(f"feature={feature!r} is categorical, but a polynomial needs numbers.")
    return column
