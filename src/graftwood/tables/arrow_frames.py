"""Arrow and polars tables, and the other frames that narwhals knows."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_polars, get_pyarrow
from numpy.typing import NDArray

from graftwood.tables.columns import Column, from_array, from_cells
from graftwood.tables.limits import check_shape
from graftwood.tables.scans import factorize
from graftwood.tables.table import Table, table_from_frame


def table_from_narwhals(frame: nw.DataFrame) -> Table:
    check_shape(frame.shape)
    names, native = frame.columns, frame.to_native()
    is_arrow = frame.implementation.is_pyarrow()
    # A wide frame has few distinct types, and narwhals takes microseconds to translate each.
    if frame.implementation.is_polars():
        keys: list = list(map(type, native.dtypes))
    else:
        keys = [each.id for each in native.schema.types] if is_arrow else names
    examples = dict(zip(keys, names, strict=True))
    role_of = {key: _role(frame.get_column(name).dtype) for key, name in examples.items()}
    roles = [role_of[key] for key in keys]

    def numbers(plain: list[int] | None) -> NDArray:
        if not is_arrow:
            return select(plain).to_numpy()
        columns = native.columns if plain is None else map(native.column, plain)
        return np.array([column.to_numpy() for column in columns]).T

    def cells() -> NDArray:
        objects = np.empty(frame.shape, dtype=object)
        simple = [j for j, role in enumerate(roles) if role != "other"]
        objects[:, simple] = select(simple).rows()
        return objects

    def select(columns: list[int] | None) -> nw.DataFrame:
        return frame if columns is None or len(columns) == len(names) else frame[:, columns]

    def column(j: int) -> Column:
        return arrow_column(native.column(j)) if is_arrow else _column(frame.get_column(names[j]))

    return table_from_frame(frame.shape, names, roles, numbers, cells, column)


def decoded(array: Any) -> Any:
    """An Arrow array without dictionaries, runs or views, which most of Arrow's functions lack."""
    arrow = get_pyarrow()
    types = arrow.types
    if not (types.is_dictionary(array.type) or types.is_run_end_encoded(array.type)):
        if types.is_string_view(array.type):
            return array.cast(arrow.large_string())
        return array.cast(arrow.large_binary()) if types.is_binary_view(array.type) else array
    if isinstance(array, arrow.ChunkedArray):
        chunks = array.chunks or [arrow.array([], array.type.value_type)]
        return arrow.chunked_array([decoded(chunk) for chunk in chunks])
    if types.is_dictionary(array.type):
        return decoded(array.dictionary).take(array.indices)
    rows = np.arange(array.offset, array.offset + len(array))
    return decoded(array.values).take(array.run_ends.to_numpy().searchsorted(rows, "right"))


def arrow_column(array: Any) -> Column:
    """Read a chunked Arrow array."""
    types = get_pyarrow().types
    if types.is_dictionary(array.type):
        return _dictionary_column(array)
    array = decoded(array)
    if types.is_string(array.type) or types.is_large_string(array.type):
        array = array.dictionary_encode().combine_chunks()
        return Column("text", _positions(array), array.dictionary.to_pylist())
    return _column(nw.from_native(array, series_only=True))


def _dictionary_column(array: Any) -> Column:
    """Each chunk has a dictionary of its own, and Arrow cannot unify those that hold a null."""
    cells: list = []
    positions = []
    for chunk in array.chunks:
        own = _positions(chunk)
        positions.append(np.where(own < 0, -1, own + len(cells)))
        # The bins of pandas.cut come back as intervals only through pandas.
        is_from_pandas = getattr(array.type.value_type, "extension_name", "").startswith("pandas.")
        dictionary = chunk.dictionary
        cells += list(dictionary.to_pandas()) if is_from_pandas else dictionary.to_pylist()
    codes, levels = factorize(cells)
    kind = "ordered" if array.type.ordered else "category"
    return Column(kind, np.append(codes, -1)[np.concatenate(positions)], levels)


def _positions(array: Any) -> NDArray:
    return array.indices.cast("int64").fill_null(-1).to_numpy()


def _role(dtype: Any) -> str:
    if dtype == nw.String:
        return "text"
    is_number = dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean
    return "number" if is_number and dtype not in (nw.Int128, nw.UInt128) else "other"


def _column(series: nw.Series) -> Column:
    dtype = series.dtype
    # narwhals has no quick way to the codes of a column, so the library itself is asked.
    if dtype in (nw.String, nw.Categorical, nw.Enum) and series.implementation.is_polars():
        array = series.to_native()
        if dtype != nw.Enum:
            array = array.cast(get_polars().Enum(array.unique().drop_nulls().cast(str).sort()))
        kind = "text" if dtype == nw.String else "ordered" if dtype == nw.Enum else "category"
        codes = np.nan_to_num(array.to_physical().to_numpy(), nan=-1).astype(np.intp)
        return Column(kind, codes, array.dtype.categories.to_list())
    zoned = isinstance(dtype, nw.Datetime) and bool(dtype.time_zone)
    if zoned:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Date, nw.Duration) or (
        _role(dtype) == "number" and (dtype.is_float() or not series.null_count())
    ):
        return from_array(series.to_numpy(), zoned)
    return from_cells(series.to_list())
