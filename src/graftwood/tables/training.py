"""Reading the training table, and learning its schema."""

import warnings
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.tables.columns import (
    Column,
    as_floats,
    check_distinct,
    column_title,
    distinct_cells,
    naming,
)
from graftwood.tables.containers import as_any_table, as_table
from graftwood.tables.encoding import EMPTY, IGNORED, NUMBER, Encoding, learn_levels
from graftwood.tables.headers import Header
from graftwood.tables.limits import EXACT_INTEGERS, MAX_LEVELS, TooManyLevels
from graftwood.tables.scans import reaches
from graftwood.tables.schema import Matrix, Schema, check_finite
from graftwood.tables.sparse import read_sparse
from graftwood.tables.table import SparseTable, Table
from graftwood.tables.text import MAX_CODES, MAX_CODES_AMONG_TEXT, Unreadable, interpret, parse


def read_training(
    X: Any,
    categorical_features: Any = "from_dtype",
    earlier: Schema | None = None,
    as_is: bool = False,
) -> tuple[Schema, Matrix]:
    """Validate a training table, and convert it to float64.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
    categorical_features : "from_dtype", None, or array-like of names, indices or booleans
        "from_dtype" makes categories of text and of categorical dtypes. A list makes them of those
        columns, and of any other that cannot be read as numbers. None allows no categories.
    earlier : Schema, optional
        The schema of trees that the new ones will join. Its codes keep their meaning, while new
        levels, and columns that were empty, are learnt.
    as_is : bool, default=False
        Whether a dense table of float32, small integers or booleans may keep a narrow type.

    Returns
    -------
    schema : Schema
        Reads later tables in the same way.
    matrix : ndarray or csc_array
        NaN stands for a missing value. It may share memory with `X`: do not write to it.
    """
    expected = earlier.header if earlier else None
    table = as_any_table(X, expected, keeps_sparse=not (earlier and earlier.encodings))
    if isinstance(table, SparseTable):
        named = named_columns(categorical_features, X.shape[1], table.header.names)
        if not named or table.matrix is X:
            return _read_sparse(*table, named, earlier)
        table = as_table(X)  # a sparse frame with categories is read as a dense one

    matrix, n_features = table.matrix, table.matrix.shape[1]
    names, labels = earlier.header if earlier else table.header
    if earlier:
        earlier.check_columns(n_features, table.header)
    named = named_columns(categorical_features, n_features, names)
    special = named.union(earlier.encodings if earlier else ())
    _check_large_numbers(table, special.union(table.pending))
    if special and not table.pending:
        matrix = matrix.astype(np.float64, order="F")
    elif not as_is:
        matrix = matrix.astype(np.float64, copy=False)

    encodings = {}
    for j in sorted(special.union(table.pending)):
        known = earlier.encodings.get(j, NUMBER) if earlier else EMPTY
        with naming(j, names):
            column = table.column(j)
            if known != EMPTY:
                encoding, matrix[:, j] = _extend(known, column)
            elif j in named:
                encoding, matrix[:, j] = learn_levels(_as_declared(column, table.all_text))
            else:
                encoding, matrix[:, j] = _learn(_interpret(column, table, categorical_features))
        if encoding == IGNORED:
            warnings.warn(
                f"{column_title(j, names)} is ignored: it has more than {MAX_LEVELS:,} levels. "
                "If it is more than an ID, merge its rare levels.",
                stacklevel=4,
            )
        if encoding != NUMBER:
            encodings[j] = encoding
    if special or table.pending:
        check_finite(matrix, names)
    for j in np.isnan(matrix[0]).nonzero()[0].tolist():
        is_new = earlier is None or earlier.kind(j) == "empty"
        if is_new and encodings.get(j) != IGNORED and np.isnan(matrix[:, j]).all():
            encodings[j] = EMPTY
    return Schema(n_features, names, encodings, labels), matrix


def _read_sparse(
    X: Any, header: Header, named: set[int], earlier: Schema | None
) -> tuple[Schema, Matrix]:
    matrix = read_sparse(X, header, training=True)
    for j in named:
        with naming(j, None):
            raise ValueError("a column of a sparse matrix cannot be categorical.")
    if earlier:
        earlier.check_columns(X.shape[1], header, is_sparse=True)
        header = earlier.header
    return Schema(int(X.shape[1]), header.names, {}, header.labels), matrix


def _as_declared(column: Column, all_text: bool) -> Column:
    """A column named as categorical. In an array of strings, its levels may have been numbers."""
    if all_text and column.levels is not None:
        with suppress(Unreadable):
            return parse(column, "number")
    return column


def _interpret(column: Column, table: Table, features: Any) -> Column:
    """A column that `categorical_features` does not name."""
    if column.kind == "text":
        column = interpret(column, 0 if table.all_text or features is None else _max_codes(table))
    elif column.levels is not None and not _is_from_dtype(features):
        codes, cells = distinct_cells(column)
        if features is None or not (
            column.kind == "ordered" or any(isinstance(cell, str) for cell in cells)
        ):
            with suppress(Unreadable):
                column = parse(Column("text", codes, cells), "number")
    if column.levels is not None and features is None:
        raise ValueError(
            "it holds categories, but categorical_features=None allows none. Pass "
            "categorical_features='from_dtype', or encode the column as numbers."
        )
    return column


def _max_codes(table: Table) -> int:
    return MAX_CODES_AMONG_TEXT if 1 < len(table.pending) == table.matrix.shape[1] else MAX_CODES


def _learn(column: Column) -> tuple[Encoding, NDArray | float]:
    if column.levels is None:
        return Encoding(column.kind, zoned=column.zoned), _distinct_floats(column)
    try:
        return learn_levels(column)
    except TooManyLevels:
        if column.kind == "ordered":
            raise
        return IGNORED, np.nan


def _extend(known: Encoding, column: Column) -> tuple[Encoding, NDArray]:
    if known.is_categorical:
        known = known.extended(column)
    elif not known.is_unused:
        return known, _distinct_floats(known.convert(column))
    return known, known.encode(column)


def _distinct_floats(column: Column) -> NDArray:
    floats = as_floats(column)
    if not reaches(floats, np.inf):  # which has an error of its own
        check_distinct(column.values, floats)
    return floats


def _check_large_numbers(table: Table, skipped: set[int]) -> None:
    """Look again at the converted columns that may hold infinity, or have lost digits."""
    matrix = table.matrix
    if matrix.dtype.kind != "f" or not reaches(matrix, EXACT_INTEGERS):
        return
    check_finite(matrix, table.header.names)
    largest = np.maximum(np.fmax.reduce(matrix), -np.fmin.reduce(matrix))
    for j in sorted(set(np.flatnonzero(largest >= EXACT_INTEGERS).tolist()) - skipped):
        with naming(j, table.header.names):
            check_distinct(table.column(j).values, matrix[:, j])


def _is_from_dtype(features: Any) -> bool:
    return isinstance(features, str) and features == "from_dtype"


def named_columns(features: Any, n_features: int, names: tuple[str, ...] | None) -> set[int]:
    """The positions of the columns that `categorical_features` lists."""
    if features is None or _is_from_dtype(features):
        return set()
    items = [features] if isinstance(features, str) or not np.iterable(features) else list(features)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_features:
            raise ValueError(
                f"In categorical_features, a boolean mask must have shape ({n_features},), like a "
                f"row of X. Got ({len(items)},)."
            )
        return {j for j, chosen in enumerate(items) if chosen}

    positions = {name: j for j, name in enumerate(names or ())}
    columns = set()
    for item in items:
        if isinstance(item, str) and item in positions:
            columns.add(positions[item])
        elif not isinstance(item, Integral):
            raise ValueError(
                f"categorical_features has {item!r}, which names no column of X. Unless it is "
                "'from_dtype' or None, it must be an array-like of bool, int or str."
            )
        elif 0 <= int(item) < n_features:
            columns.add(int(item))
        else:
            raise ValueError(
                f"categorical_features has {item!r}, but an index must be in [0, n_features - 1], "
                f"and X has {n_features} features."
            )
    return columns
