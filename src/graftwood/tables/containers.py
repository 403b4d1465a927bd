"""Arrays, lists and data frames behind one small interface."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_polars, get_pyarrow, is_into_dataframe, is_pandas_dataframe
from numpy.typing import NDArray

from graftwood.tables.columns import Column, from_array, from_cells
from graftwood.tables.limits import EXACT_INTEGERS, check_shape
from graftwood.tables.scans import reaches

#: Up to this many rows, one conversion of a frame to Python objects beats one call per column.
_FEW_ROWS = 64


class Table(NamedTuple):
    """A table whose plain numeric columns have been converted in one go."""

    matrix: NDArray  #: float64, contiguous; may be the caller's memory if nothing is pending
    pending: Sequence[int]  #: the columns of `matrix` that are still to be filled
    column: Callable[[int], Column]  #: any column, exactly
    names: tuple[str, ...] | None = None
    all_text: bool = False  #: whether NumPy may have turned numbers into strings


def as_table(X: Any) -> Table:
    if isinstance(X, np.ndarray | list):
        return _from_array(as_array(X))
    if is_pandas_dataframe(X):
        return _from_pandas(X)
    if (arrow := get_pyarrow()) and isinstance(X, arrow.RecordBatch):
        X = arrow.table(X)
    if is_into_dataframe(X):
        return _from_narwhals(nw.from_native(X, eager_only=True))
    if hasattr(X, "collect"):
        raise TypeError("X is a lazy table: collect it first.")
    return _from_array(as_array(X))


def as_array(data: Any) -> NDArray:
    """Like `numpy.asarray`, but masked cells become missing and no cell of a list is altered."""
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        kind = data.dtype.kind
        if kind in "fcMm":
            nothing = np.array(np.nan if kind in "fc" else "NaT", data.dtype)
            return np.where(data.mask, nothing, data.data)
        if kind in "SU":
            return np.where(data.mask, "nan", data.data)
        if kind in "biu" and not reaches(floats := as_matrix(data.filled(0)), EXACT_INTEGERS):
            return np.where(data.mask, np.nan, floats)
        return np.where(data.mask, None, data.data)  # type: ignore[call-overload]
    array = np.asarray(data)
    if isinstance(data, list | tuple) and (
        array.dtype.kind in "SU" or (array.dtype == np.float64 and reaches(array, EXACT_INTEGERS))
    ):
        return np.array(data, dtype=object)
    return array


def as_matrix(array: NDArray) -> NDArray:
    """Contiguous and aligned float64, copied only if it is not that already."""
    array = array.astype(np.float64, copy=False)
    return array if array.flags.forc and array.flags.aligned else array.copy(order="K")


def _from_array(array: NDArray) -> Table:
    check_shape(array.shape)
    kind = array.dtype.kind

    def column(j: int) -> Column:
        read = from_array(array[:, j])
        if kind in "SUT" and read.levels:
            return read._replace(levels=[None if s in ("nan", b"nan") else s for s in read.levels])
        return read

    if kind in "biuf" and array.dtype.itemsize <= 8:
        return Table(as_matrix(array), (), column)
    return Table(
        np.zeros(array.shape, order="F"), range(array.shape[1]), column, None, kind in "SUT"
    )


def _feature_names(labels: list) -> tuple[str, ...] | None:
    if not any(isinstance(label, str) for label in labels):
        return None
    names = tuple(labels if set(map(type, labels)) == {str} else map(str, labels))
    if len(set(names)) < len(names):
        raise ValueError(f"X has several columns named {Counter(names).most_common(1)[0][0]!r}.")
    return names


def _from_frame(
    shape: tuple[int, int],
    labels: list,
    roles: list[str],
    numbers: Callable[[list[int] | None], NDArray],
    cells: Callable[[], NDArray],
    column: Callable[[int], Column],
) -> Table:
    """Assemble a frame whose columns each have the role "number", "text" or "other"."""
    names = _feature_names(labels)
    if roles.count("number") == len(roles):
        return Table(as_matrix(numbers(None)), (), column, names)
    plain = [j for j, role in enumerate(roles) if role == "number"]
    pending = [j for j, role in enumerate(roles) if role != "number"]
    matrix = np.zeros(shape, order="F")
    if shape[0] > _FEW_ROWS or "text" not in roles:
        if plain:
            matrix[:, plain] = numbers(plain)
        return Table(matrix, pending, column, names)

    objects = cells()
    matrix[:, plain] = objects[:, plain]

    def small_column(j: int) -> Column:
        return column(j) if roles[j] == "other" else from_cells(objects[:, j].tolist())

    return Table(matrix, pending, small_column, names)


def _from_pandas(frame: Any) -> Table:
    # Not through narwhals, which guesses the type of an object column from its first cells.
    check_shape(frame.shape)
    dtypes = frame.dtypes.tolist()
    roles = {dtype: _pandas_role(dtype) for dtype in set(dtypes) if isinstance(dtype, np.dtype)}
    return _from_frame(
        frame.shape,
        frame.columns.tolist(),
        [(isinstance(d, np.dtype) and roles[d]) or _pandas_role(d) for d in dtypes],
        lambda plain: (frame if plain is None else frame.take(plain, axis=1)).to_numpy(np.float64),
        lambda: frame.to_numpy(object),
        lambda j: _pandas_column(frame.iloc[:, j]),
    )


def _pandas_role(dtype: Any) -> str:
    if not isinstance(dtype, np.dtype):
        return "text" if dtype.name in ("str", "string") else "other"
    if dtype.kind == "O":
        return "text"
    return "number" if dtype.kind in "biuf" and dtype.itemsize <= 8 else "other"


def _pandas_column(series: Any) -> Column:
    dtype, array = series.dtype, series.array
    if isinstance(dtype, np.dtype):
        return from_array(series.to_numpy())
    if dtype.name == "category":
        kind = "ordered" if dtype.ordered else "category"
        return Column(kind, array.codes, dtype.categories.to_numpy())
    if dtype.type is str:
        codes, levels = array.factorize()
        return Column("category", codes, levels.tolist())
    if hasattr(dtype, "pyarrow_dtype"):
        return _narwhals_column(nw.from_native(array.__arrow_array__(), series_only=True))
    if dtype.name.startswith("period"):
        return from_array(array.to_timestamp().to_numpy())
    if hasattr(dtype, "tz"):
        return from_array(array.tz_convert(None).to_numpy())
    if dtype.kind in "biuf":
        floats = series.to_numpy(np.float64, na_value=np.nan)
        if not reaches(as_matrix(floats), EXACT_INTEGERS):
            return Column("number", floats)
    return from_cells(series.tolist())


def _from_narwhals(frame: nw.DataFrame) -> Table:
    check_shape(frame.shape)
    names = frame.columns
    dtypes = [type(dtype) for dtype in frame.collect_schema().values()]
    roles = {dtype: _narwhals_role(dtype) for dtype in set(dtypes)}

    def cells() -> NDArray:
        objects = np.empty(frame.shape, dtype=object)
        simple = [j for j, dtype in enumerate(dtypes) if roles[dtype] != "other"]
        objects[:, simple] = select(simple).rows()
        return objects

    def select(columns: list[int] | None) -> nw.DataFrame:
        return frame if columns is None or len(columns) == len(names) else frame[:, columns]

    return _from_frame(
        frame.shape,
        names,
        [roles[dtype] for dtype in dtypes],
        lambda plain: select(plain).to_numpy(),
        cells,
        lambda j: _narwhals_column(frame.get_column(names[j])),
    )


def _narwhals_role(dtype: Any) -> str:
    if dtype == nw.String:
        return "text"
    is_number = dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean
    return "number" if is_number and dtype not in (nw.Int128, nw.UInt128) else "other"


def _narwhals_column(series: nw.Series) -> Column:
    dtype = series.dtype
    # narwhals has no quick way to the codes of a column, so the library itself is asked.
    if dtype in (nw.String, nw.Categorical) and series.implementation.is_pyarrow():
        array = series.to_native().dictionary_encode().combine_chunks()
        kind = "ordered" if array.type.ordered else "category"
        codes = array.indices.cast("int64").fill_null(-1).to_numpy()
        return Column(kind, codes, array.dictionary.to_pylist())
    if dtype in (nw.String, nw.Categorical, nw.Enum) and series.implementation.is_polars():
        array, kind = series.to_native(), "ordered" if dtype == nw.Enum else "category"
        if kind == "category":
            array = array.cast(get_polars().Enum(array.unique().drop_nulls().cast(str)))
        codes = np.nan_to_num(array.to_physical().to_numpy(), nan=-1).astype(np.intp)
        return Column(kind, codes, array.dtype.categories.to_list())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Date, nw.Duration) or (
        _narwhals_role(dtype) == "number" and (dtype.is_float() or not series.null_count())
    ):
        return from_array(series.to_numpy())
    return from_cells(series.to_list())
