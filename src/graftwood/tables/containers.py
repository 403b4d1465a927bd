"""Arrays, lists, dicts and data frames behind one small interface."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_into_dataframe, is_pandas_dataframe
from numpy.typing import NDArray
from scipy.sparse import issparse

from graftwood.tables.arrow_frames import decoded, table_from_narwhals
from graftwood.tables.columns import Column, from_array, from_cells
from graftwood.tables.headers import Header
from graftwood.tables.limits import check_shape
from graftwood.tables.pandas_frames import table_from_pandas
from graftwood.tables.table import SparseTable, Table, exact_array, table_from_array


def as_any_table(X: Any, expected: Header | None, keeps_sparse: bool) -> Table | SparseTable:
    """A SciPy matrix stays sparse, and with `keeps_sparse` so does a sparse pandas frame."""
    if isinstance(X, np.ndarray | list):
        return as_table(X, expected)
    if issparse(X):
        return SparseTable(X)
    return table_from_pandas(X, keeps_sparse) if is_pandas_dataframe(X) else as_table(X, expected)


def as_table(X: Any, expected: Header | None = None) -> Table:
    """The columns of dicts are picked and ordered by the `expected` header, if there is one."""
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return _from_records(X, expected)
    if isinstance(X, np.ndarray | list | tuple):
        return table_from_array(exact_array(X))
    _refuse_dask(X)
    if isinstance(X, Mapping):
        return _from_dict(X, expected)
    if is_pandas_dataframe(X):
        return cast(Table, table_from_pandas(X, keeps_sparse=False))
    if (arrow := get_pyarrow()) and isinstance(X, arrow.RecordBatch):
        X = arrow.table(X)
    if is_into_dataframe(X):
        return table_from_narwhals(nw.from_native(X, eager_only=True))
    if hasattr(X, "to_frame") and np.ndim(X) == 1:
        raise ValueError(
            "Expected a 2-dimensional container, but X is a series. Reshape your data: for one row "
            "of a frame, pass frame.iloc[[i]] or a dict; for one column, pass series.to_frame()."
        )
    if hasattr(X, "collect"):
        raise TypeError("X is a lazy table: collect it first.")
    return table_from_array(exact_array(X))


def as_array(data: Any) -> NDArray:
    """Convert a column or a few, such as y, to an array in which missing cells are still missing.

    Parameters
    ----------
    data : array-like, series or data frame
        From NumPy, pandas, polars or Arrow.

    Returns
    -------
    array
        Of objects, if no other dtype holds the cells exactly. It may be a view of `data`.
    """
    _refuse_dask(data)
    if arrow := get_pyarrow():
        if is_pandas_dataframe(data) and any(hasattr(d, "pyarrow_dtype") for d in data.dtypes):
            return np.column_stack([as_array(series).astype(object) for _, series in data.items()])
        if hasattr(getattr(data, "dtype", None), "pyarrow_dtype"):
            data = getattr(data, "array", data).__arrow_array__()
        if isinstance(data, arrow.Array | arrow.ChunkedArray):
            data = decoded(data)
        elif isinstance(data, arrow.Table | arrow.RecordBatch):
            data = arrow.table([decoded(column) for column in data.columns], data.column_names)
    return exact_array(data)


def _refuse_dask(data: Any) -> None:
    # xarray has the method too, and returns None from it when it holds a plain array.
    if hasattr(type(data), "__dask_graph__") and data.__dask_graph__() is not None:
        raise TypeError(
            "This needs all the rows in one place, but was given a Dask collection. Call "
            ".compute() on it, or on a sample of it. Random forests and extra trees can be fitted "
            "on a collection, and predict takes one."
        )


def _from_dict(X: Mapping, expected: Header | None) -> Table:
    """One row, or a sequence for each column."""
    keys = _keys(X, expected)
    is_column = [np.iterable(X[key]) and not isinstance(X[key], str | bytes) for key in keys]
    if not any(is_column):
        return _from_records([X], expected)
    columns = [X[key] for key in keys]
    if not all(is_column) or len(set(map(len, columns))) > 1:
        raise ValueError("A dict must hold one value for each column, or sequences of one length.")
    if any(isinstance(column, Mapping) for column in columns):
        raise TypeError("X is a dict of dicts. Pass a list of dicts, or a dict of lists.")
    shape = len(columns[0]), len(keys)
    check_shape(shape)

    def column(j: int) -> Column:
        if hasattr(columns[j], "to_frame"):  # a series, whose dtype may declare categories
            return as_table(columns[j].to_frame()).column(0)
        if isinstance(columns[j], np.ndarray) and columns[j].ndim == 1:
            return from_array(exact_array(columns[j]))
        if hasattr(columns[j], "to_pylist"):
            return as_table(get_pyarrow().table([columns[j]], ["cells"])).column(0)
        return from_cells(list(columns[j]))

    return Table(np.zeros(shape, order="F"), range(len(keys)), column, Header.of(keys))


def _from_records(rows: Sequence[Mapping], expected: Header | None) -> Table:
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("X mixes dicts with other kinds of row.")
    keys = _keys(rows[0] if expected else {key: None for row in rows for key in row}, expected)
    try:
        cells = np.fromiter((row[key] for row in rows for key in keys), object)
    except KeyError as error:
        raise _lacks(error.args[0]) from None
    return table_from_array(cells.reshape(len(rows), len(keys)))._replace(header=Header.of(keys))


def _keys(row: Mapping, expected: Header | None) -> list:
    if expected is None:
        return list(row)
    wanted = expected.names or expected.labels
    if wanted is None:
        raise ValueError("X gives columns by name, but the model was fitted without feature names.")
    by_text = {str(key): key for key in row}
    try:
        return [by_text[name] for name in wanted]
    except KeyError as error:
        raise _lacks(error.args[0]) from None


def _lacks(key: Any) -> ValueError:
    return ValueError(f"A dict in X lacks the column {key!r}. For a missing value, give None.")
