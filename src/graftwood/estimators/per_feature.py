"""Read the parameters that say something of each feature, by its position or its name."""

import warnings
from collections.abc import Mapping
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.estimators import checks
from graftwood.tables import Schema

# Every pair of more features would take too much memory to list.
MAX_PAIRWISE_FEATURES = 500


def directions(given: Any, schema: Schema) -> NDArray[np.int8] | None:
    """`monotonic_cst`, or None if it constrains nothing."""
    if given is None:
        return None
    values = _one_each("monotonic_cst", given, schema, 0)
    if values.shape != (schema.n_features,) or not np.isin(values, (-1, 0, 1)).all():
        expected = f"-1, 0 or 1 for each of the {schema.n_features} features"
        checks.refuse("monotonic_cst", given, expected)
    for j in np.flatnonzero((values != 0) & (schema.n_levels > 0)).tolist():
        raise ValueError(f"monotonic_cst constrains {schema.name(j)!r}, which has no order.")
    return values.astype(np.int8) if values.any() else None


def weights(given: Any, schema: Schema, max_features: int) -> NDArray[np.float64] | None:
    """`feature_weights`, with the largest as 1."""
    if given is None:
        return None
    values = _one_each("feature_weights", given, schema, 1)
    is_numeric = values.shape == (schema.n_features,) and values.dtype.kind in "biuf"
    if not (is_numeric and values.min() >= 0 and 0 < values.max() < np.inf):
        expected = f"a finite weight of 0 or more for each of the {schema.n_features} features"
        checks.refuse("feature_weights", given, expected + ", not all 0")
    positive = values[values > 0]
    if max_features >= len(positive) and positive.min() < positive.max():
        warnings.warn(
            f"Every node tries all {len(positive)} features that have a weight, so the sizes of "
            "feature_weights make no difference. Lower max_features.",
            stacklevel=2,
        )
    return values.astype(np.float64) / values.max()


def groups(given: Any, schema: Schema) -> NDArray[np.bool_] | None:
    """`interaction_cst`, as a mask for each group. Features in no group form one more."""
    if given is None:
        return None
    n_features = schema.n_features
    if isinstance(given, str) and given in ("pairwise", "no_interactions"):
        if given == "pairwise" and n_features > MAX_PAIRWISE_FEATURES:
            raise ValueError(
                f"interaction_cst='pairwise' takes at most {MAX_PAIRWISE_FEATURES} features; X has "
                f"{n_features}."
            )
        given = list(combinations(range(n_features), 2 if given == "pairwise" else 1))
    if not (_is_list(given) and all(map(_is_list, given))):
        expected = "None, 'pairwise', 'no_interactions', or a list of lists of features"
        checks.refuse("interaction_cst", given, expected)
    masks = np.zeros((len(given) + 1, n_features), bool)
    for mask, group in zip(masks[:-1], given, strict=True):
        mask[_positions("interaction_cst", group, schema)] = True
    masks[-1] = ~masks.any(axis=0)
    return masks


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | range) or np.ndim(value) > 0


def _one_each(name: str, given: Any, schema: Schema, default: int) -> NDArray:
    """A pandas Series with named entries goes by its names, as a dict does."""
    if not isinstance(given, Mapping) and not hasattr(given, "to_dict"):
        return np.asarray(given)
    given = dict(given)
    by_position = dict(zip(_positions(name, given, schema), given.values(), strict=True))
    return np.array([by_position.get(j, default) for j in range(schema.n_features)])


def _positions(name: str, features: Any, schema: Schema) -> list[int]:
    known: dict[Any, int] = {j: j for j in range(schema.n_features)}
    known |= {column: j for j, column in enumerate(schema.names or ())}
    if unknown := [f for f in features if not isinstance(f, str | Integral) or f not in known]:
        raise ValueError(f"{name} names columns that X does not have: {unknown}.")
    return [known[feature] for feature in features]
