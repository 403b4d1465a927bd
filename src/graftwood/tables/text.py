"""Decide what a column of text holds: categories, or numbers or times that were left unparsed."""

import datetime as dt
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from graftwood.tables.columns import Column, from_cells, is_missing
from graftwood.tables.limits import EXACT_INTEGERS

#: How files spell a missing value, in lower case. Some readers turn the first set into nulls.
NULL_MARKS = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"))
MISSING_MARKS = NULL_MARKS | {"n.a.", "nat", "missing", "\\n", "?", ".", "-", "--", "–", "—"}

#: Up to this many distinct whole numbers, written as text, are codes.
MAX_CODES = 20
#: The same in a table with no column of numbers, whose reader may have parsed nothing.
MAX_CODES_AMONG_TEXT = 8
#: Up to this many levels work as categories whatever they mean, if each has two rows or more.
MAX_HARMLESS_LEVELS = 50
#: If this share of a column's levels look like numbers or times, that is what it holds.
TELLING_SHARE = 0.9
#: So many levels are enough to estimate that share.
N_INSPECTED = 500

_WHOLE = re.compile(r"[+-]?\d+|true|false", re.IGNORECASE)
_PADDED = re.compile(r"0\d+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_TIME = re.compile(r"\d\d:\d\d")

# These only recognise, in order to refuse. Reading "1,234" or "03/04/2024" would be a guess.
_NUMBER = r"((\d{1,3}([,.'\s]\d{2,3})?([,.'_\s]\d{3})*|\d+)([.,]\d+)?|[.,]\d+)"
_EXPONENT = r"(e[+-]?|d[+-])\d+"
_CURRENCY = r"((usd|eur|gbp|jpy|chf|cny|inr|cad|aud|rs\.?|kr\.?)\s|[a-z]{1,2}\$)"
# Other letters straight after a whole number may make a label, such as the seat 12A.
_UNIT = r"[kmc]?m|[km]?g|ml|m?s|min|h|hrs?|yrs?|lbs?|oz|ft|mph|[kmg]b|px|k|°[cf]?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,3}:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?(z|[a-z]{3,4}|[+-]\d\d:?\d\d)?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|(19|20)\d\d[-/](0\d|1[012])"
    r"|(19|20)\d\d[-\s]?(w\d\d(-\d)?|q[1-4])|q[1-4][-\s](19|20)\d\d|(19|20)\d{6}t\d{4,6}z?"
    rf"|([a-z]+,?\s)?(\d\d?[-/\s]?{_MONTH}|{_MONTH}(\s+\d\d?)?),?[-/\s]?(\d\d){{1,2}}"
    r"|-?\d+\sdays?"
)
_LOOKS = {
    "times": re.compile(rf"({_DATE})(,?[\st:]\+?{_CLOCK}(\d{{4}})?)?|{_CLOCK}", re.IGNORECASE),
    "numbers": re.compile(
        rf"{_CURRENCY}?[-+−(<>≤≥~$€£¥₹\s]*{_NUMBER}({_EXPONENT})?"
        rf"([%$€£)+]|{_UNIT}|\s[^\s\d]{{1,4}}|(?<=\.\d)[a-z]+|(?<=\.\d\d)[a-z]+)?",
        re.IGNORECASE,
    ),
}
_REMEDIES = {
    "numbers": "Convert it to numbers, with pandas.to_numeric for example",
    "times": "Convert it to times, with pandas.to_datetime and its format for example",
}


def is_missing_mark(cell: Any) -> bool:
    return cell.strip().lower() in MISSING_MARKS if isinstance(cell, str) else is_missing(cell)


def parse_number(text: str) -> int | float:
    if "_" in text:  # Python would read the label "1_2" as 12
        raise ValueError(text)
    try:
        number = float(text)
    except ValueError:
        return bool(("false", "true").index(text.lower()))
    return int(text) if abs(number) >= EXACT_INTEGERS and _WHOLE.fullmatch(text) else number


def parse_datetime(text: str) -> dt.datetime:
    if not _ISO_DATE.match(text):  # Python would read "20240304" too
        raise ValueError(text)
    return dt.datetime.fromisoformat(text.removesuffix(" UTC") + "Z" * text.endswith(" UTC"))


def parse_time_of_day(text: str) -> dt.time:
    # "12:30" may be minutes and seconds, but its order is the same.
    if not _ISO_TIME.match(text):
        raise ValueError(text)
    return dt.time.fromisoformat(text)


PARSERS: dict[str, Callable[[str], Any]] = {
    "number": parse_number,
    "datetime": parse_datetime,
    "duration": parse_time_of_day,
}


class Unreadable(ValueError):
    """Holds the first cell that could not be parsed."""


def parse(column: Column, kind: str) -> Column:
    """Read the levels that are text as values of one of the `PARSERS`' kinds."""
    parser = PARSERS[kind]
    cells: list[Any] = []
    for cell in column.levels:
        if isinstance(cell, bytes):
            cell = cell.decode(errors="backslashreplace")
        try:
            if is_missing_mark(cell):
                cells.append(None)
            else:
                cells.append(parser(cell.strip()) if isinstance(cell, str) else cell)
        except ValueError:
            raise Unreadable(cell) from None
    parsed = from_cells([*cells, None])  # the code -1 picks the last
    if parsed.levels is not None:
        raise Unreadable(next(cell for cell in cells if cell is not None))
    return parsed._replace(values=parsed.values[column.values])


def interpret(column: Column, max_codes: int) -> Column:
    """A training column of undeclared text, as numbers, as times or as categories.

    With a `max_codes` of 0, whatever reads as numbers is numbers.
    """
    for kind in PARSERS:
        try:
            parsed = parse(column, kind)
        except Unreadable, TypeError:
            continue
        present = [cell for cell in column.levels if not is_missing_mark(cell)]
        if not present and len(column.levels) + (column.values.min() < 0) > 1:
            break  # only the marks themselves tell its rows apart
        if (
            kind == "number"
            and max_codes
            and present
            and _are_codes(present, column.levels, max_codes)
        ):
            return _without(column, is_missing_mark)
        return parsed
    _refuse_unparsed(column)
    # Other marks may be real levels: NA is also Namibia.
    return _without(column, lambda cell: isinstance(cell, str) and not cell.strip())


def _without(column: Column, is_dropped: Callable[[Any], bool]) -> Column:
    return column._replace(levels=[None if is_dropped(cell) else cell for cell in column.levels])


def _are_codes(present: list, cells: list, max_codes: int) -> bool:
    """Whether whole numbers name things: they are few, or padded with zeros, or very long."""
    if not all(isinstance(cell, str) and _WHOLE.fullmatch(cell.strip()) for cell in present):
        return False
    # One mark for missing values is reason enough for a reader to leave numbers as text.
    has_one_mark = sum(isinstance(cell, str) for cell in cells) == len(present) + 1
    return (len(present) <= max_codes and not has_one_mark) or any(
        _PADDED.fullmatch(cell) or abs(parse_number(cell.strip())) >= EXACT_INTEGERS
        for cell in present
    )


def _refuse_unparsed(column: Column) -> None:
    """Numbers or times that cannot be parsed would make useless categories."""
    n_levels = len(column.levels)
    if n_levels <= np.clip(len(column.values) // 2, MAX_CODES, MAX_HARMLESS_LEVELS):
        return
    inspected = column.levels[:: max(1, n_levels // N_INSPECTED)]
    texts = [str(cell).strip() for cell in inspected if not is_missing_mark(cell)]
    for content, pattern in _LOOKS.items():
        if sum(bool(pattern.fullmatch(text)) for text in texts) > TELLING_SHARE * len(texts):
            try:
                parse(column, "number" if content == "numbers" else "datetime")
            except Unreadable as error:
                raise ValueError(
                    f"it seems to hold {content} as text, but {error.args[0]!r} cannot be read as "
                    f"one. {_REMEDIES[content]}; or, if it holds categories, name it in "
                    "categorical_features."
                ) from None
