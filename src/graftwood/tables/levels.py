"""The levels of a categorical column, and how to know one that comes back in another form."""

import math
import re
import unicodedata
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from graftwood.tables.columns import DATETIMES, DURATIONS, NUMBERS, is_missing, numpy_time
from graftwood.tables.text import PARSERS, parse_number

Level = str | int | float

_LARGEST_FLOAT16 = 65504

_MAY_PARSE = re.compile(r"[-+.,:()\[\] \detzucinf]+|true|false", re.IGNORECASE)
_TIME = re.compile(r"\d{4}-\d\d-\d\d|-?[\d.e+-]+ s$")  # as `as_level` writes them
_INTERVAL = re.compile(r"([(\[])([^,]+),([^,]+)([)\]])")


class Interval(NamedTuple):
    """A bin such as "(0, 5]", as `cut` makes them."""

    low: float
    high: float
    brackets: str


def as_level(cell: Any) -> Level | None:
    """The plain value by which a category is matched and saved; None if it is missing."""
    if isinstance(cell, str):
        return str.__str__(cell)
    if is_missing(cell):
        return None
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, DATETIMES):
        return str(np.datetime_as_string(numpy_time(cell), unit="auto"))  # type: ignore[call-overload]
    if isinstance(cell, DURATIONS):
        return f"{numpy_time(cell) / np.timedelta64(1, 's')} s"  # type: ignore[operator]
    if isinstance(cell, NUMBERS):
        if math.isinf(cell):
            raise ValueError("it contains infinity.")
        return int(cell) if cell == int(cell) else float(cell)  # type: ignore[arg-type]
    return str(cell)  # such as the intervals of pandas.cut


def meaning(level: Level) -> Hashable:
    """What is left of a level without its type, precision and spacing."""
    if not isinstance(level, str):
        return _rounded(level)
    text = " ".join(unicodedata.normalize("NFKC", level).split())
    if not _MAY_PARSE.fullmatch(text):  # which saves three exceptions for each ID
        return text
    with suppress(ValueError):
        if ends := _INTERVAL.fullmatch(text):
            low, high = (_rounded(parse_number(end)) for end in ends.group(2, 3))
            return Interval(low, high, ends[1] + ends[4])
    for parser in PARSERS.values():
        with suppress(ValueError):
            value = as_level(parser(text))
            return _rounded(value) if isinstance(value, int | float) else value
    return text


def _rounded(number: int | float) -> int | float:
    """Fractions are compared in float32, which a column may have passed through."""
    if isinstance(number, int) or number.is_integer():
        return number
    return float(np.float32(number)) or number


def _in_float16(key: Hashable) -> float | None:
    if isinstance(key, int | float) and abs(key) <= _LARGEST_FLOAT16:
        return float(np.float16(key))
    return None


def _shows_float16(key: Hashable) -> bool:
    """Whether it is a fraction such as 0.0999755859375, which is how float16 holds 0.1."""
    if not isinstance(key, float) or _in_float16(key) != key:
        return False
    return float(str(np.float16(key))) != key


def _caseless(key: Hashable) -> Hashable:
    return key.casefold() if isinstance(key, str) else key


class LevelMatcher:
    """Finds the one known level that a new one differs from only in form."""

    def __init__(self, levels: Sequence[Level]) -> None:
        meanings = [meaning(level) for level in levels]
        self._by_meaning = _unique_positions(meanings)
        self._by_caseless = _unique_positions([_caseless(key) for key in meanings])
        self._bins = {
            key: level
            for key, level in zip(meanings, levels, strict=True)
            if isinstance(key, Interval)
        }
        self._by_float16: dict[float | None, list[Level]] = {}
        for key, level in zip(meanings, levels, strict=True):
            if (rounded := _in_float16(key)) is not None:
                self._by_float16.setdefault(rounded, []).append(level)
        self._were_float16 = any(map(_shows_float16, meanings)) and all(
            _in_float16(key) == key for key in meanings if isinstance(key, int | float)
        )
        self.has_times = any(isinstance(key, str) and _TIME.match(key) for key in meanings)
        self.types = {level_type(each) for each in (*levels, *meanings)}

    def match(self, level: Level) -> int | None:
        """The position of the known level; None if there is none, or several."""
        key = meaning(level)
        if key not in self._by_meaning and (self._were_float16 or _shows_float16(key)):
            key = meaning(self.same_in_float16(level))
        code = self._by_meaning.get(key, self._by_caseless.get(_caseless(key)))
        if code is None and isinstance(key, Interval):
            for known, name in self._bins.items():
                if known.low < key.high and key.low < known.high:
                    raise ValueError(
                        f"its bin {level} overlaps the bin {name} of the training table. Cut both "
                        "tables at the same edges, or pass the numbers uncut."
                    )
        return code

    def same_in_float16(self, level: Level) -> Level:
        """The known level that float16 cannot tell from this one; or itself, if there is none."""
        first, *others = self._by_float16.get(_in_float16(meaning(level)), [level])
        if others:
            raise ValueError(
                f"its level {level} has been rounded to float16, and could be {first} or "
                f"{others[0]} of the training table. Keep the column in a wider type."
            )
        return first


def _unique_positions(keys: list[Hashable]) -> dict[Hashable, int | None]:
    positions: dict[Hashable, int | None] = {}
    for position, key in enumerate(keys):
        positions[key] = None if key in positions else position
    return positions


def level_type(level: Any) -> str:
    return "numbers" if isinstance(level, int | float) else "strings"
