"""Check parameters when a fit starts, with errors that name them.

Each check takes the parameter's name and its value, and returns the value or raises a ValueError.
`alternatives` is added to what the error says was expected.
"""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from sklearn.utils import check_random_state

__all__ = ["flag", "integer", "number", "option", "refuse", "seed"]

# Larger limits than this cannot bind, since no table has more rows.
UNLIMITED = 2**31 - 1


def refuse(name: str, value: Any, expected: str) -> NoReturn:
    """Raise the error, where `expected` completes "The parameter must be"."""
    raise ValueError(f"The {name!r} parameter must be {expected}. Got {value!r} instead.")


def is_fraction(value: Any) -> bool:
    """Counts and fractions share parameters, and are told apart by type."""
    return isinstance(value, Real) and not isinstance(value, Integral)


def is_share(value: Any) -> bool:
    return is_fraction(value) and 0 < value <= 1


def integer(name: str, value: Any, least: int, alternatives: str = "") -> int:
    """An integer of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        refuse(name, value, f"an integer of at least {least}{alternatives}")
    return min(int(value), UNLIMITED)


def number(
    name: str,
    value: Any,
    low: float,
    high: float = np.inf,
    ends: str = "[)",
    alternatives: str = "",
) -> float:
    """A number from `low` to `high`. The brackets in `ends` say which of those it may equal."""
    if not isinstance(value, Real) or not (
        low < float(value) < high
        or (ends[0] == "[" and value == low)
        or (ends[1] == "]" and value == high)
    ):
        refuse(name, value, f"a number in the range {ends[0]}{low}, {high}{ends[1]}{alternatives}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """True or False."""
    if not isinstance(value, (bool, np.bool_)):
        refuse(name, value, "True or False")
    return bool(value)


def seed(name: str, value: Any) -> int:
    """The integer that was given, or else one drawn from the given source."""
    if isinstance(value, Integral) and 0 <= int(value) < 2**32:
        return int(value)
    if not (value is None or value is np.random or isinstance(value, np.random.RandomState)):
        refuse(name, value, "an integer in [0, 2**32), a RandomState, or None")
    return int(check_random_state(value).randint(2**32, dtype=np.uint32))


def option(name: str, value: Any, options: Collection, alternatives: str = "") -> Any:
    """One of some strings, booleans or None."""
    if not isinstance(value, str | bool | None) or value not in options:
        refuse(name, value, "one of " + ", ".join(map(repr, options)) + alternatives)
    return value
