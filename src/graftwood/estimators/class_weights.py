"""What `class_weight` makes each row weigh."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.sampling import balancing_weights
from graftwood.estimators import checks


def class_factors(
    class_weight: Any,
    presets: tuple[str, ...],
    weights: NDArray | None,
    codes: NDArray[np.intp],
    classes: list[NDArray],
) -> NDArray[np.float64]:
    """Each row's factor. `codes` has a row for each output, and "balanced" evens out `weights`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.prod([balancing_weights(column, weights) for column in codes], axis=0)
    tables = class_weight if isinstance(class_weight, list) else [class_weight]
    if not all(map(_is_table, tables)):
        expected = f"None, {', '.join(map(repr, presets))}, or a dict from label to weight"
        checks.refuse(
            "class_weight", class_weight, f"{expected} (a list of them, one for each output)"
        )
    if len(tables) != len(classes):
        raise ValueError(
            "The number of elements in class_weight should match number of outputs. It needs a "
            f"dict for each of {len(classes)}, and has {len(tables)}."
        )
    outputs = zip(tables, classes, codes, strict=True)
    return np.prod([_look_up(table, labels)[column] for table, labels, column in outputs], axis=0)


def _is_table(table: Any) -> bool:
    return isinstance(table, Mapping) and all(
        isinstance(each, Real) and float(each) >= 0 for each in table.values()
    )


def _look_up(table: Mapping, labels: NDArray) -> NDArray[np.float64]:
    """A key names the label that it equals, or else the one that is written the same."""
    by_value = {label: i for i, label in enumerate(labels)}
    by_text = {str(label): i for i, label in enumerate(labels)}
    factors, unknown = np.full(len(labels), np.nan), []
    for key, weight in table.items():
        if labels.dtype.kind in "Mm":
            with suppress(TypeError, ValueError):
                key = labels.dtype.type(key).astype(labels.dtype)
        position = by_value.get(key, by_text.get(str(key)))
        if position is None:
            unknown.append(key)
        else:
            factors[position] = weight
    unnamed = labels[np.isnan(factors)].tolist()
    # A key too many is no fault by itself, since a fold may lack a class.
    if unknown and unnamed:
        raise ValueError(
            f"The classes, {unnamed[:10]}, are not in class_weight, whose keys {unknown[:10]} are "
            "not in y."
        )
    return np.where(np.isnan(factors), 1, factors)
