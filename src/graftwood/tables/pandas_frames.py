"""pandas frames. Not through narwhals, which guesses a column's type from its first objects."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array

from graftwood.tables.arrow_frames import arrow_column
from graftwood.tables.columns import Column, from_array, from_cells
from graftwood.tables.headers import Header
from graftwood.tables.limits import EXACT_INTEGERS, check_shape
from graftwood.tables.scans import reaches
from graftwood.tables.table import SparseTable, Table, as_matrix, table_from_frame


def table_from_pandas(frame: Any, keeps_sparse: bool) -> Table | SparseTable:
    check_shape(frame.shape)
    dtypes, labels = frame.dtypes.tolist(), frame.columns.tolist()
    is_plain = all(issubclass(kind, np.dtype) for kind in set(map(type, dtypes)))
    if is_plain:
        role_of = {dtype: _role(dtype) for dtype in set(dtypes)}
        roles = [role_of[dtype] for dtype in dtypes]
    else:  # pandas' own dtypes are slow to hash
        roles = [_role(dtype) for dtype in dtypes]
        if keeps_sparse and set(roles) == {"number"}:
            matrix = _sparse_matrix(frame, dtypes)
            if matrix is not None:
                return SparseTable(matrix, Header.of(labels))

    def numbers(plain: list[int] | None) -> np.ndarray:
        part = frame if plain is None else frame.take(plain, axis=1)
        if not is_plain:
            return part.to_numpy(np.float64, na_value=np.nan)
        return part.to_numpy(np.result_type(*role_of) if plain is None else np.float64)

    return table_from_frame(
        frame.shape,
        labels,
        roles,
        numbers,
        lambda: frame.to_numpy(object),
        lambda j: _column(frame.iloc[:, j]),
    )


def _sparse_matrix(frame: Any, dtypes: list) -> csc_array | None:
    """A frame of numbers, if most of its columns leave out their zeros."""
    is_sparse = [getattr(dtype, "fill_value", None) in (0,) for dtype in dtypes]
    if 2 * sum(is_sparse) <= len(dtypes):
        return None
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
