"""How one column that is not plain numbers becomes float64."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graftwood.tables.columns import Column, Level, as_floats, as_level, distinct_cells
from graftwood.tables.limits import check_level_count

UNSEEN = -1

#: "empty" is a column with no value at all in training. No tree splits on it.
_CONTENTS = {
    "number": "numbers",
    "datetime": "datetimes",
    "duration": "durations",
    "category": "categories",
    "ordered": "categories",
    "empty": "nothing",
}


@dataclass(frozen=True)
class Encoding:
    """The kind of a column in training, and its levels if it is categorical."""

    kind: str
    levels: tuple[Level, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in _CONTENTS or bool(self.levels) != self.is_categorical:
            raise ValueError(f"{self.kind!r} with {len(self.levels)} levels is no kind of column.")
        check_level_count(len(self.levels))
        if len(set(self.levels)) < len(self.levels):
            raise ValueError("its levels are not distinct.")

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("category", "ordered")

    @cached_property
    def level_types(self) -> set[str]:
        return {_level_type(level) for level in self.levels}

    @cached_property
    def _codes(self) -> dict[Level | None, float]:
        return {None: np.nan} | {level: code for code, level in enumerate(self.levels)}

    def encode(self, column: Column) -> NDArray:
        """The column as float64. It must be of this kind, or hold only missing values."""
        if column.kind == self.kind and not self.is_categorical:
            return as_floats(column)
        if self.kind == "empty":
            return np.full(len(column.values), np.nan)
        codes, cells = distinct_cells(column)
        levels = [as_level(cell) for cell in cells]
        types = {_level_type(level) for level in levels if level is not None}
        if types and not self.is_categorical:
            raise ValueError(
                f"it held {_CONTENTS[self.kind]} in fit, but now holds {_CONTENTS[column.kind]}."
            )
        if types and types.isdisjoint(self.level_types):
            raise ValueError(
                f"its levels were {min(self.level_types)} in fit, but are now {min(types)}."
            )
        return self.look_up(levels)[codes]

    def look_up(self, levels: list[Level | None]) -> NDArray:
        unseen = UNSEEN if self.kind == "category" else np.nan
        return np.array([self._codes.get(level, unseen) for level in levels], dtype=np.float64)


NUMBER, EMPTY = Encoding("number"), Encoding("empty")


def learn_levels(column: Column) -> tuple[Encoding, NDArray]:
    """Treat a training column as categorical. Return its encoding and its codes."""
    codes, cells = distinct_cells(column)
    check_level_count(len(cells) - 8)  # early, before work on each; a few may stand for "missing"
    occurring = [as_level(cell) for cell in cells]
    if column.kind == "ordered":
        levels = [level for level in map(as_level, column.levels) if level is not None]
    else:
        present = {level for level in occurring if level is not None}
        levels = sorted(present, key=lambda level: (isinstance(level, str), level))
    kind = "ordered" if column.kind == "ordered" else "category"
    encoding = Encoding(kind, tuple(levels)) if levels else EMPTY
    return encoding, encoding.look_up(occurring)[codes]


def _level_type(level: Level) -> str:
    return "strings" if isinstance(level, str) else "numbers"
