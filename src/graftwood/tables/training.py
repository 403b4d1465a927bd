"""Reading the training table, and learning its schema."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from graftwood.tables.columns import Column, as_floats, check_distinct, naming, parse_numbers
from graftwood.tables.containers import Table, as_table
from graftwood.tables.encoding import EMPTY, NUMBER, Encoding, learn_levels
from graftwood.tables.limits import EXACT_INTEGERS
from graftwood.tables.scans import reaches
from graftwood.tables.schema import Matrix, Schema, check_finite
from graftwood.tables.sparse import read_sparse


def read_training(X: Any, categorical_features: Any = "from_dtype") -> tuple[Schema, Matrix]:
    """Validate a training table, and convert it to float64.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
    categorical_features : "from_dtype", or array-like of names, indices or booleans
        Columns to treat as categorical, besides those of strings or of a categorical dtype.

    Returns
    -------
    schema : Schema
        Reads later tables in the same way.
    matrix : ndarray or csc_array
        NaN stands for a missing value. It may share memory with `X`: do not write to it.
    """
    if issparse(X):
        matrix = read_sparse(X, training=True)
        for j in _named_columns(categorical_features, X.shape[1], None):
            with naming(j, None):
                raise ValueError("a column of a sparse matrix cannot be categorical.")
        return Schema(int(X.shape[1])), matrix

    table = as_table(X)
    matrix, names = table.matrix, table.names
    named = _named_columns(categorical_features, matrix.shape[1], names)
    _check_large_numbers(table, named)
    if named and not table.pending:
        matrix = matrix.copy(order="F")

    encodings = {}
    for j in sorted(named.union(table.pending)):
        with naming(j, names):
            column = table.column(j)
            if table.all_text and column.levels:
                column = parse_numbers(column)
            encoding, matrix[:, j] = _learn(column, j in named)
        if encoding != NUMBER:
            encodings[j] = encoding
    if table.pending:
        check_finite(matrix, names)
    for j in np.isnan(matrix[0]).nonzero()[0].tolist():
        if np.isnan(matrix[:, j]).all():
            encodings[j] = EMPTY
    return Schema(matrix.shape[1], names, encodings), matrix


def _learn(column: Column, is_named: bool) -> tuple[Encoding, NDArray]:
    if is_named or column.levels is not None:
        return learn_levels(column)
    floats = as_floats(column)
    if not reaches(floats, np.inf):  # which has an error of its own
        check_distinct(column.values, floats)
    return Encoding(column.kind), floats


def _check_large_numbers(table: Table, named: set[int]) -> None:
    """Look again at the converted columns that may hold infinity, or have lost digits."""
    matrix = table.matrix
    if not reaches(matrix, EXACT_INTEGERS):
        return
    check_finite(matrix, table.names)
    largest = np.maximum(np.fmax.reduce(matrix), -np.fmin.reduce(matrix))
    for j in sorted(set(np.flatnonzero(largest >= EXACT_INTEGERS).tolist()) - named):
        with naming(j, table.names):
            check_distinct(table.column(j).values, matrix[:, j])


def _named_columns(features: Any, n_features: int, names: tuple[str, ...] | None) -> set[int]:
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return set()
    items = [features] if isinstance(features, str) or not np.iterable(features) else list(features)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(items)}, but X has {n_features} features."
            )
        return {j for j, chosen in enumerate(items) if chosen}

    positions = {name: j for j, name in enumerate(names or ())}
    columns = set()
    for item in items:
        if isinstance(item, str) and item in positions:
            columns.add(positions[item])
        elif isinstance(item, Integral) and 0 <= int(item) < n_features:
            columns.add(int(item))
        else:
            raise ValueError(
                f"categorical_features has {item!r}, which is neither the name of a column of X "
                f"nor an index from 0 to {n_features - 1}."
            )
    return columns
