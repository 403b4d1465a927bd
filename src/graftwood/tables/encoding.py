"""How one column that is not plain numbers becomes float64."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graftwood.tables.columns import Column, as_floats, distinct_cells
from graftwood.tables.levels import Level, LevelMatcher, as_level, level_type, meaning
from graftwood.tables.limits import MAX_LEVELS, TooManyLevels
from graftwood.tables.text import MISSING_MARKS, NULL_MARKS, Unreadable, is_missing_mark, parse

UNSEEN = -1
#: From here on, float16 skips whole numbers.
_FLOAT16_INTEGERS = 2048

_CONTENTS = {
    "number": "numbers",
    "datetime": "datetimes",
    "duration": "durations",
    "category": "categories",
    "ordered": "categories",
    "empty": "nothing",  # it had no value at all in training
    "ignored": "nothing",  # it had too many levels
}


@dataclass(frozen=True)
class Encoding:
    """What a column held in training.

    Attributes
    ----------
    kind : str
    levels : tuple
    zoned : bool or None
        Whether its times had a time zone; None if that is unknown, or it had no times.
    null_code : int or None
        The code of the commonest level such as "NA", if the column had no missing values. Another
        reader of the same file gives nulls in its place, so they get this code too.
    """

    kind: str
    levels: tuple[Level, ...] = ()
    zoned: bool | None = None
    null_code: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in _CONTENTS or bool(self.levels) != self.is_categorical:
            raise ValueError(f"{self.kind!r} with {len(self.levels)} levels is no kind of column.")
        if len(self.levels) > MAX_LEVELS:
            raise TooManyLevels
        if len(set(self.levels)) < len(self.levels):
            raise ValueError("its levels are not distinct.")
        if self.null_code is not None and not 0 <= self.null_code < len(self.levels):
            raise ValueError("its missing values stand for a level that does not exist.")

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("category", "ordered")

    @property
    def is_unused(self) -> bool:
        """Whether no tree splits on the column, so that it may hold anything."""
        return self.kind in ("empty", "ignored")

    def encode(self, column: Column) -> NDArray:
        """The column as float64. It must be of this kind, or text that reads as it."""
        if self.is_unused:
            return np.full(len(column.values), np.nan)
        if self.is_categorical:
            self._check_times(column)
            codes, levels = self._distinct_levels(column)
            return self.look_up(levels)[codes]
        return as_floats(self.convert(column))

    def convert(self, column: Column) -> Column:
        """The column as this kind of numbers or times, still exact."""
        problem = f"it held {_CONTENTS[self.kind]} in fit, but now holds"
        if column.levels is not None:
            try:
                column = parse(Column("text", *distinct_cells(column)), self.kind)
            except Unreadable as error:
                raise ValueError(f"{problem} the text {error.args[0]!r}.") from None
        if column.kind != self.kind and not np.isnan(as_floats(column)).all():
            raise ValueError(f"{problem} {_CONTENTS[column.kind]}.")
        self._check_times(column)
        return column

    def look_up(self, levels: list[Level | None]) -> NDArray:
        """The code of each level."""
        codes = [self._codes.get(level) for level in levels]
        if None in codes:
            codes = self._match(levels)
            unseen = UNSEEN if self.kind == "category" else np.nan
            codes = [unseen if code is None else code for code in codes]
        return np.array(codes, dtype=np.float64)

    def extended(self, column: Column) -> Encoding:
        """The encoding with the column's new levels after the old, whose codes stay the same."""
        _, levels = self._distinct_levels(column)
        pairs = zip(levels, self._match(levels), strict=True)
        new = _sorted_levels([level for level, code in pairs if code is None])
        if new and self.kind == "ordered":
            raise ValueError(
                f"its level {new[0]!r} is new, and has no place in the order that the earlier "
                "trees use. Declare every level in the first fit, or fit without warm_start."
            )
        return replace(self, levels=(*self.levels, *new))

    @cached_property
    def _codes(self) -> dict[Level | None, float]:
        null = np.nan if self.null_code is None else self.null_code
        return {None: null} | {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _matcher(self) -> LevelMatcher:
        return LevelMatcher(self.levels)

    def _distinct_levels(self, column: Column) -> tuple[NDArray, list[Level | None]]:
        codes, cells = distinct_cells(column)
        levels = [as_level(cell) for cell in cells]
        if column.values.dtype == np.float16:
            restore = self._matcher.same_in_float16
            levels = [None if level is None else restore(level) for level in levels]
        return codes, levels

    def _match(self, levels: list[Level | None]) -> list[float | None]:
        """The code of each level, allowing for its form; None if it is unseen."""
        codes = [self._codes.get(level) for level in levels]
        for i, level in enumerate(levels):
            if codes[i] is None and level is not None:
                code = self._matcher.match(level)
                codes[i] = self._codes[None] if code is None and is_missing_mark(level) else code
        unseen = [level for level, code in zip(levels, codes, strict=True) if code is None]
        if unseen and len(unseen) == sum(not is_missing_mark(level) for level in levels):
            self._check_types(unseen)
        return codes

    def _check_types(self, unseen: list) -> None:
        known = self._matcher.types
        if not any({level_type(level), level_type(meaning(level))} & known for level in unseen):
            raise ValueError(
                f"its levels were {min(known)} in fit, but are now {level_type(unseen[0])}."
            )

    def _check_times(self, column: Column) -> None:
        are_times = column.kind in ("datetime", "duration")
        if are_times and np.isnat(column.values).all():
            return
        if are_times and self.is_categorical and not self._matcher.has_times:
            raise ValueError(f"its levels were not times in fit, but it now holds {column.kind}s.")
        if None in (self.zoned, column.zoned) or self.zoned == column.zoned:
            return
        then, now = ("a", "none") if self.zoned else ("no", "one")
        raise ValueError(
            f"its times had {then} time zone in fit, but now have {now}, so they cannot be "
            "compared. Add or remove the zone, with tz_localize for example."
        )


NUMBER, EMPTY, IGNORED = Encoding("number"), Encoding("empty"), Encoding("ignored")


def learn_levels(column: Column) -> tuple[Encoding, NDArray]:
    """Treat a training column as categorical. Return its encoding and its codes."""
    codes, cells = distinct_cells(column)
    if len(cells) > MAX_LEVELS + len(MISSING_MARKS):  # early, before any work on each
        raise TooManyLevels
    occurring = [as_level(cell) for cell in cells]
    # Unlike a fraction, a rounded whole number leaves no sign by which to match it later.
    if column.values.dtype == np.float16 and (np.abs(column.values) > _FLOAT16_INTEGERS).any():
        raise ValueError(
            f"it is float16, which rounds levels beyond {_FLOAT16_INTEGERS:,} and may have merged "
            "some. Read the column in a wider type."
        )
    if column.kind == "ordered":
        levels = [level for level in map(as_level, column.levels) if level is not None]
    else:
        levels = _sorted_levels(occurring)
    kind = "ordered" if column.kind == "ordered" else "category"
    nulls = [i for i, level in enumerate(levels) if str(level).lower() in NULL_MARKS]
    encoding = Encoding(kind, tuple(levels), column.zoned) if levels else EMPTY
    values = encoding.look_up(occurring)[codes]
    if nulls and column.kind == "text" and None not in occurring:
        commonest = max(nulls, key=lambda code: np.count_nonzero(values == code))
        encoding = replace(encoding, null_code=commonest)
    return encoding, values


def _sorted_levels(occurring: list) -> list[Level]:
    """Numbers, then text. A reader that works in chunks may give both 7 and "7", which are one."""
    numbers = {level for level in occurring if isinstance(level, int | float)}
    texts = {level for level in occurring if isinstance(level, str)}
    return [*sorted(numbers), *sorted(texts - set(map(str, numbers)))]
