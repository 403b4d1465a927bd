"""pandas frames. Not through narwhals, which guesses a column's type from its first objects."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array

from graftwood.tables.arrow_frames import arrow_column
from graftwood.tables.columns import Column, from_array, from_cells
from graftwood.tables.limits import EXACT_INTEGERS, check_shape
from graftwood.tables.scans import reaches
from graftwood.tables.table import Table, as_matrix, table_from_frame


def table_from_pandas(frame: Any) -> Table:
    check_shape(frame.shape)
    dtypes = frame.dtypes.tolist()

    def numbers(plain: list[int] | None) -> np.ndarray:
        if plain is not None:
            return frame.take(plain, axis=1).to_numpy(np.float64, na_value=np.nan)
        if all(isinstance(dtype, np.dtype) for dtype in dtypes):
            return frame.to_numpy(np.float64)
        return frame.to_numpy(np.float64, na_value=np.nan)

    return table_from_frame(
        frame.shape,
        frame.columns.tolist(),
        [_role(dtype) for dtype in dtypes],
        numbers,
        lambda: frame.to_numpy(object),
        lambda j: _column(frame.iloc[:, j]),
    )


def sparse_from_pandas(frame: Any) -> csc_array | None:
    """A frame of numbers, most of whose columns leave out their zeros; None for any other."""
    dtypes = frame.dtypes.tolist()
    is_sparse = [getattr(dtype, "fill_value", None) in (0,) for dtype in dtypes]
    if 2 * sum(is_sparse) <= len(dtypes) or any(_role(dtype) != "number" for dtype in dtypes):
        return None
    check_shape(frame.shape)
    values, rows = [], []
    for (_, series), leaves_out_zeros in zip(frame.items(), is_sparse, strict=True):
        if leaves_out_zeros:
            values.append(series.array.sp_values)
            rows.append(series.array.sp_index.to_int_index().indices)
        else:
            dense = series.to_numpy(np.float64, na_value=np.nan)
            rows.append(np.flatnonzero(dense).astype(np.int32))
            values.append(dense[rows[-1]])
    data = np.concatenate(values, dtype=np.float64)
    starts = np.cumsum([0, *map(len, rows)])
    for j in np.unique(starts.searchsorted(np.flatnonzero(abs(data) >= EXACT_INTEGERS), "right")):
        if dtypes[j - 1].kind != "f":
            return None  # the dense reader checks that no two integers merge
    return csc_array((data, np.concatenate(rows), starts), shape=frame.shape)


def _role(dtype: Any) -> str:
    kind = dtype.kind
    if kind in "biuf":
        return "other" if isinstance(dtype, np.dtype) and dtype.itemsize > 8 else "number"
    if isinstance(dtype, np.dtype):
        return "text" if kind == "O" else "other"
    return "text" if kind == "U" or dtype.name in ("str", "string") else "other"


def _column(series: Any) -> Column:
    dtype, array = series.dtype, series.array
    if isinstance(dtype, np.dtype):
        return from_array(series.to_numpy())
    if dtype.name == "category":
        levels = dtype.categories
        zoned = levels.tz is not None if hasattr(levels, "tz") else None
        kind = "ordered" if dtype.ordered else "category"
        return Column(kind, array.codes, levels.to_numpy(), zoned)
    if hasattr(dtype, "pyarrow_dtype"):
        return arrow_column(array.__arrow_array__())
    if dtype.type is str:
        codes, levels = array.factorize()
        return Column("text", codes, levels.tolist())
    if dtype.name.startswith("period"):
        return from_array(array.to_timestamp().to_numpy())
    if hasattr(dtype, "tz"):
        return from_array(array.tz_convert(None).to_numpy(), zoned=True)
    if dtype.kind in "biuf":
        floats = series.to_numpy(np.float64, na_value=np.nan)
        if not reaches(as_matrix(floats), EXACT_INTEGERS):
            return Column("number", floats)
    return from_cells(series.tolist())
