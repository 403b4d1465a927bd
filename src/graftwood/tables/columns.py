"""One column in a form that no longer depends on its container."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray

from graftwood.tables.scans import factorize

NUMBERS = (Real, Decimal, np.bool_)
_CAST_BY_NUMPY = {float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32}
DATETIMES = (dt.date, np.datetime64)
DURATIONS = (dt.timedelta, np.timedelta64, dt.time)
_MICROSECOND = np.timedelta64(1, "us")


class Column(NamedTuple):
    """A column's cells, still exact.

    "number", "datetime" and "duration" columns hold them in `values`. The others hold positions in
    `levels`, -1 where missing: "text", or "category" and "ordered" if the dtype says so. Declared
    levels need not all occur. Datetimes are in UTC if they are `zoned`.
    """

    kind: str
    values: NDArray
    levels: Any = None
    zoned: bool | None = None


def column_title(j: int, names: tuple[str, ...] | None) -> str:
    return f"Column {names[j] if names else j!r} of X"


@contextmanager
def naming(j: int, names: tuple[str, ...] | None) -> Iterator[None]:
    """Put the column's name in front of an error about its cells."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{column_title(j, names)}: {error}") from None


def is_missing(cell: Any) -> bool:
    pandas = get_pandas()
    if cell is None or cell is np.ma.masked or (pandas and cell is pandas.NA):
        return True
    return bool(cell != cell)


def from_array(values: NDArray, zoned: bool = False) -> Column:
    """Read a 1-D array of any dtype."""
    kind = values.dtype.kind
    if kind in "biuf":
        return Column("number", values)
    if kind == "M":
        return Column("datetime", values, zoned=zoned)
    if kind == "m":
        return Column("duration", values)
    if kind == "c":
        raise ValueError("Complex data not supported.")
    return from_cells(values.tolist())


def from_cells(cells: list) -> Column:
    """Read Python objects. One string among them makes the column text."""
    types = set(map(type, cells))
    if types <= _CAST_BY_NUMPY:
        return Column("number", np.array(cells, dtype=object))
    is_text = types == {str} or _any_text(types)
    codes, distinct = factorize(cells)
    if is_text:
        return Column("text", codes, distinct)

    distinct = [None if is_missing(cell) else cell for cell in distinct]
    present = [cell for cell in distinct if cell is not None]
    for kinds in DATETIMES, DURATIONS:
        if present and all(isinstance(cell, kinds) for cell in present):
            # NaT is put in afterwards, in the unit that the others turn out to have.
            known = np.array([numpy_time(cell) for cell in present])
            times = np.full(len(distinct), "NaT", known.dtype)
            times[[cell is not None for cell in distinct]] = known
            return from_array(times[codes], _are_zoned(present))
    if all(isinstance(cell, NUMBERS) for cell in present):
        return Column("number", np.array(distinct, dtype=object)[codes])
    raise TypeError(f"it mixes {', '.join(sorted({type(c).__name__ for c in present}))}.")


def _any_text(types: set[type]) -> bool:
    """Whether some of the types are matched as text. Refuse those that no column can hold."""
    text: tuple[type, ...] = (str, bytes, UUID)
    missing: tuple[type, ...] = (type(None), type(np.ma.masked))
    if pandas := get_pandas():
        text, missing = (*text, pandas.Interval), (*missing, type(pandas.NA))
    for kind in types:
        if not issubclass(kind, (*text, *NUMBERS, *DATETIMES, *DURATIONS, *missing)):
            raise TypeError(f"each argument must be a string, time or number, not {kind.__name__}.")
    return any(issubclass(kind, text) for kind in types)


def _are_zoned(times: list) -> bool:
    zoned = {getattr(time, "tzinfo", None) is not None for time in times}
    if len(zoned) > 1:
        raise ValueError("it mixes times with and without a time zone. Give them all one.")
    return zoned.pop()


def numpy_time(cell: Any) -> np.datetime64 | np.timedelta64:
    if hasattr(cell, "to_numpy"):  # pandas' scalars, which have nanoseconds
        return cell.to_numpy()
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, tzinfo=None) - dt.datetime.min
    if isinstance(cell, dt.datetime) and cell.tzinfo:
        cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
    return np.datetime64(cell) if isinstance(cell, DATETIMES) else np.timedelta64(cell)


def as_floats(column: Column) -> NDArray:
    """Numbers as float64, and times as microseconds: the same bits whatever their unit."""
    values = column.values
    if column.kind == "number":
        with np.errstate(over="ignore"):  # infinity is refused later
            return values.astype(np.float64)
    unit, count = np.datetime_data(values.dtype)
    if unit in ("Y", "M"):
        if column.kind == "duration":
            raise ValueError("months and years have no fixed length.")
        return as_floats(Column("datetime", values.astype("M8[D]")))
    tick = _MICROSECOND if unit == "generic" else np.timedelta64(1, unit)  # type: ignore[call-overload]
    ticks = values.astype(np.int64) * count
    if tick >= _MICROSECOND:
        floats = ticks * (tick / _MICROSECOND)
    else:
        whole, rest = np.divmod(ticks, _MICROSECOND // tick)
        floats = whole + rest / (_MICROSECOND // tick)
    floats[np.isnat(values)] = np.nan
    return floats


def check_distinct(values: NDArray, floats: NDArray) -> None:
    """Refuse values that differ but have the same float64: no split could part them."""
    if values.dtype.kind == "f" and values.dtype.itemsize <= 8:
        return
    order = np.argsort(floats)
    ties = np.flatnonzero(floats[order[1:]] == floats[order[:-1]])
    first, second = values[order[ties]], values[order[ties + 1]]
    for i in np.flatnonzero(first != second)[:1]:
        raise ValueError(
            f"{first[i]!s} and {second[i]!s} would merge in float64. Subtract an offset, round "
            "the column, or name it in categorical_features."
        )


def distinct_cells(column: Column) -> tuple[NDArray, list]:
    """Return a code for each row, and the cell of each code. Every code occurs."""
    if column.levels is None and column.values.dtype == object:
        codes, cells = factorize(column.values.tolist())
    elif column.levels is None:
        distinct, codes = np.unique(column.values, return_inverse=True)
        cells = list(distinct) if distinct.dtype.kind in "Mm" else distinct.tolist()
    elif len(column.values) <= max(len(column.levels), 16):
        codes, used = factorize(column.values.tolist())
        cells = [column.levels[i] if i >= 0 else None for i in used]
    else:
        shifted = np.add(column.values, 1, dtype=np.intp)
        occurs = np.bincount(shifted) > 0
        codes = (occurs.cumsum() - 1)[shifted]
        cells = [column.levels[i - 1] if i else None for i in np.flatnonzero(occurs).tolist()]
    return codes, cells
