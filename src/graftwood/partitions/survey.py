"""One pass over all the partitions, which agrees on their columns, levels and classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.partitions.reading import Partition
from graftwood.tables import named_columns, read_labels, read_targets, read_weights
from graftwood.tables.containers import as_array
from graftwood.tables.limits import MAX_LEVELS

#: So many distinct values are enough to show that a column has too many to be levels.
MAX_DISTINCT = MAX_LEVELS + 100
#: How many values stand for a column of numbers or times.
N_EXAMPLES = 100
#: How many partitions' values one task merges.
FAN_IN = 8


class Strata(NamedTuple):
    """The rows of a partition by their labels. A regressor's are all in one stratum."""

    labels: NDArray  # of shape (n_strata, n_outputs)
    n_rows: NDArray[np.intp]  # that have weight
    weights: NDArray


def survey(
    parts: list[Any], categorical_features: Any, has_classes: bool
) -> tuple[Any, list[Strata | None]]:
    """A small table with the same kinds of column and the same levels, and each part's strata."""
    import dask

    strata = [dask.delayed(_strata)(part, has_classes) for part in parts]
    values = [dask.delayed(_values)(part, categorical_features) for part in parts]
    while len(values) > 1:
        groups = (values[start : start + FAN_IN] for start in range(0, len(values), FAN_IN))
        values = list(map(dask.delayed(_merged), groups))
    digest, *found = dask.compute(values[0], *strata)
    return _as_table(digest), found


def read_rows(part: Partition, has_classes: bool) -> tuple[NDArray, NDArray[np.intp], NDArray]:
    """The labels of each stratum, and each row's stratum and weight."""
    n_rows, given = len(part.X), part.sample_weight
    weights: Any
    if given is None or not np.any(as_array(given) != 0):  # a whole partition may have no weight
        weights = np.full(n_rows, float(given is None))
    else:
        weights = read_weights(given, n_rows)
    if not has_classes:
        return read_targets(part.y, n_rows)[:1], np.zeros(n_rows, np.intp), weights
    codes, classes = read_labels(part.y, n_rows)
    joint = np.zeros(n_rows, np.intp)
    for column, labels in zip(codes.T, classes, strict=True):
        _, firsts, joint = np.unique(
            joint * len(labels) + column, return_index=True, return_inverse=True
        )
    return as_array(part.y).reshape(n_rows, -1)[firsts], joint, weights


def _strata(part: Partition, has_classes: bool) -> Strata | None:
    if len(part.X) == 0:
        return None
    labels, strata, weights = read_rows(part, has_classes)
    return Strata(
        labels, np.bincount(strata, weights > 0).astype(np.intp), np.bincount(strata, weights)
    )


class Values(NamedTuple):
    """A pandas Series of values for each column."""

    columns: list[Any]
    has_levels: list[bool]
    is_frame: bool


def _values(part: Partition, categorical_features: Any) -> Values | None:
    import pandas as pd

    if len(part.X) == 0:
        return None
    frame = pd.DataFrame(part.X, copy=False)
    named = named_columns(categorical_features, frame.shape[1], tuple(frame.columns))
    has_levels = [j in named or dtype.kind not in "biufMm" for j, dtype in enumerate(frame.dtypes)]
    columns = [
        _few(column, each) for (_, column), each in zip(frame.items(), has_levels, strict=True)
    ]
    return Values(columns, has_levels, hasattr(part.X, "iloc"))


def _few(column: Any, has_levels: bool) -> Any:
    if has_levels:
        return column.drop_duplicates().head(MAX_DISTINCT).copy()
    present = column.dropna()
    return (present if len(present) else column).head(N_EXAMPLES).copy()


def _merged(parts: list[Values | None]) -> Values | None:
    import pandas as pd

    found = [part for part in parts if part is not None]
    if not found:
        return None
    has_levels = np.any([part.has_levels for part in found], axis=0).tolist()
    columns = []
    for j, each in enumerate(has_levels):
        pieces = [part.columns[j] for part in found]
        # A piece with no values may have any dtype.
        pieces = [piece for piece in pieces if piece.notna().any()] or pieces[:1]
        column = pd.concat(pieces, ignore_index=True)
        if pieces[0].dtype == "category" and column.dtype != "category":
            if pieces[0].cat.ordered:
                raise ValueError(
                    f"The ordered column {column.name!r} has other levels in some partitions. "
                    "Give it one CategoricalDtype that lists them all."
                )
            column = column.astype("category")
        if each and any(part.columns[j].hasnans for part in found):
            column = column.reindex([-1, *column.index])  # which adds a missing value
        columns.append(_few(column, each))
    return Values(columns, has_levels, found[0].is_frame)


def _as_table(values: Values | None) -> Any:
    import pandas as pd

    if values is None:
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    rows = np.arange(max(N_EXAMPLES, *map(len, values.columns)))
    columns = [column.iloc[rows % len(column)].reset_index(drop=True) for column in values.columns]
    frame = pd.concat(columns, axis=1)
    return frame if values.is_frame else frame.to_numpy()
