"""Read y as an event and a time for each row."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray

from graftwood.custom import as_array, read_targets

Floats = NDArray[np.float64]

TIME_NAME = re.compile("time|duration", re.IGNORECASE)
#: In a column with such a name, true is likely to mean that there was no event.
NO_EVENT_NAME = re.compile("^(is_?|was_?|right_?)?(censored|alive|survived)$", re.IGNORECASE)
MAX_SHOWN_CODES = 4


class Outcomes(NamedTuple):
    event: NDArray[np.bool_]  # false if the row is censored
    time: Floats

    @classmethod
    def from_signed(cls, y: Floats) -> Outcomes:
        return cls(~np.signbit(y[:, 0]), np.abs(y[:, 0]))

    def signed(self) -> Floats:
        """One column for the engine, since a model has one output: minus the time if censored."""
        return np.where(self.event, self.time, -self.time)[:, None]

    def structured(self) -> NDArray[np.void]:
        return np.asarray(
            np.rec.fromarrays([self.event, self.time], [("event", "?"), ("time", "f8")])
        )

    def event_times(self, weights: Floats | None) -> Floats:
        return np.unique(self.time[self.event if weights is None else self.event & (weights > 0)])

    def exits(self, weights: Floats | None) -> Floats:
        """The order in which the rows leave the study, as life_table.pxd defines it."""
        return 2.0 * self.event_times(weights).searchsorted(self.time, "right") + ~self.event


class _Column(NamedTuple):
    name: str
    values: Floats
    is_boolean: bool

    @property
    def is_binary(self) -> bool:
        return bool(((self.values == 0) | (self.values == 1)).all())


def read_outcomes(y: Any, n_rows: int | None = None) -> Outcomes:
    """y has two fields or columns, in either order."""
    named = _named_columns(y)
    n_rows = len(named[0][1]) if n_rows is None else n_rows
    if n_rows == 0:
        raise ValueError("y has no rows.")
    event, time = _event_and_time([_read_column(*each, n_rows) for each in named])
    if not event.is_binary:
        raise ValueError(
            f"The event, column {event.name} of y, must be true or 1 for an event, and false or 0 "
            f"for a censored row. It holds {_codes(event)}: compare it with the event's code."
        )
    if NO_EVENT_NAME.match(event.name.strip("'")):
        raise ValueError(
            f"It is unclear whether column {event.name} of y is true for an event or for the lack "
            "of one. Pass a column named 'event' that is true where the event happened."
        )
    if (time.values < 0).any():
        raise ValueError(f"The time, column {time.name} of y, is negative: {time.values.min()}.")
    return Outcomes(event.values == 1, np.abs(time.values))  # -0.0 would read as censored


def _named_columns(y: Any) -> list[tuple[str, NDArray]]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple):  # of a structured array's rows, or of pairs that may hold bools
        y = np.array(y, None if y and isinstance(y[0], np.void) else object)
    if is_into_dataframe(y):
        frame = nw.from_native(y, eager_only=True)
        y = {column.name: column.to_native() for column in frame.iter_columns()}
    elif isinstance(y, np.ndarray) and y.dtype.names:
        y = {name: y[name] for name in y.dtype.names}
    if isinstance(y, Mapping):
        found = f"the columns {list(y)}"
        if len(y) == 2:
            return [(repr(name), np.atleast_1d(as_array(cells))) for name, cells in y.items()]
    else:
        array = as_array(y)
        found = f"shape {array.shape}"
        if array.shape[1:] == (2,):
            return [("0", array[:, 0]), ("1", array[:, 1])]
    raise ValueError(
        f"y must be a structured array or a table with two columns, the event and the time, but it "
        f"has {found}."
    )


def _read_column(name: str, cells: NDArray, n_rows: int) -> _Column:
    try:
        [values] = read_targets(cells, n_rows).T
    except ValueError as error:
        raise ValueError(f"Cannot read column {name} of y as an event or a time. {error}") from None
    is_boolean = cells.dtype.kind == "b" or (
        cells.dtype.kind == "O" and all(isinstance(cell, bool | np.bool_) for cell in cells)
    )
    return _Column(name, values, is_boolean)


def _event_and_time(columns: list[_Column]) -> list[_Column]:
    """Tell them apart by type, or else by name, or else by their values."""
    signs_of_event = (
        [column.is_boolean for column in columns],
        [not TIME_NAME.search(column.name) for column in columns],
        [column.is_binary for column in columns],
    )
    for first, second in signs_of_event:
        if first != second and not all(signs_of_event[0]):
            return columns if first else columns[::-1]
    held = " and ".join(f"column {column.name} holds {_codes(column)}" for column in columns)
    raise ValueError(
        f"It is unclear which column of y is the event and which the time: {held}. The event must "
        "be true or 1, or false or 0 for a censored row. Make it the only boolean column."
    )


def _codes(column: _Column) -> str:
    codes = [f"{code:g}" for code in np.unique(column.values)[: MAX_SHOWN_CODES + 1]]
    return ", ".join(codes[:MAX_SHOWN_CODES]) + ", ..." * (len(codes) > MAX_SHOWN_CODES)
