"""Parameters and labels as JSON. What JSON lacks becomes an object whose one key is its type."""

import datetime as dt
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import numpy as np

from graftwood.codec.archive import PLAIN_DTYPE, Json, Reader, Writer, whole
from graftwood.codec.placeholders import MissingCriterion, MissingSplitter, Placeholder, describe
from graftwood.criteria import Criteria, names
from graftwood.splitters import Splitter

CRITERIA = {cls.__name__: cls for cls in names.BUILT_IN.values()}
EXTENSIONS = {"users_criterion": Criteria, "users_splitter": Splitter}
STAND_INS = {"users_criterion": MissingCriterion, "users_splitter": MissingSplitter}
COLLECTIONS = {cls.__name__: cls for cls in (tuple, set, frozenset)}


def _fraction(numerator: int, denominator: int) -> Fraction:
    return Fraction(int(numerator), int(denominator))  # a text could ask for any power of ten


# For each type: how a value becomes a list of plain ones, and what makes it again from them.
SCALARS: dict[type, tuple[Callable[[Any], list], Callable[..., Any]]] = {
    float: (lambda x: [repr(x)], float),
    bytes: (lambda x: [x.hex()], bytes.fromhex),
    range: (lambda x: [x.start, x.stop, x.step], range),
    Decimal: (lambda x: [str(x)], Decimal),
    Fraction: (lambda x: [x.numerator, x.denominator], _fraction),
    UUID: (lambda x: [x.hex], UUID),
    dt.date: (lambda x: [x.isoformat()], dt.date.fromisoformat),
    dt.time: (lambda x: [x.isoformat()], dt.time.fromisoformat),
    dt.datetime: (lambda x: [x.isoformat()], dt.datetime.fromisoformat),
    dt.timedelta: (lambda x: [x.days, x.seconds, x.microseconds], dt.timedelta),
}
MAKERS = {cls.__name__: make for cls, (_, make) in SCALARS.items()}


def encode_value(value: Any, writer: Writer, unheld: list[Any]) -> Json:
    """Objects that can only be named are added to `unheld`."""

    def nested(item: Any) -> Json:
        return encode_value(item, writer, unheld)

    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return list(map(nested, value))
    if kind in SCALARS:
        return {kind.__name__: SCALARS[kind][0](value)}
    if kind in COLLECTIONS.values():
        return {
            kind.__name__: list(map(nested, value if kind is tuple else sorted(value, key=repr)))
        }
    if isinstance(value, Mapping):
        return {"dict": [[nested(key), nested(item)] for key, item in value.items()]}
    if hasattr(kind, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "OT":
            return {"objects": [list(array.shape), list(map(nested, array.flat))]}
        if PLAIN_DTYPE.fullmatch(array.dtype.newbyteorder("<").str):
            return {"scalar" if isinstance(value, np.generic) else "array": writer.array(array)}
    if kind is np.random.RandomState:
        state = value.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            key, position = writer.array(state["state"]["key"]), state["state"]["pos"]
            return {"RandomState": [key, position, state["has_gauss"], state["gauss"]]}
    if isinstance(value, type) and value in CRITERIA.values():
        return {"criterion_class": value.__name__}
    if kind in CRITERIA.values():
        return {"criterion": [kind.__name__, nested(value.get_params())]}
    unheld.append(value)
    placeholder = describe(value)
    tag = next((tag for tag, base in EXTENSIONS.items() if derives(value, base)), "users_object")
    return {tag: [placeholder.name, nested(placeholder.parameters)]}


def decode_value(entry: Json, reader: Reader) -> Any:
    def nested(item: Json) -> Any:
        return decode_value(item, reader)

    if type(entry) is list:
        return list(map(nested, entry))
    if type(entry) is not dict:
        return entry
    [(tag, content)] = entry.items()
    if tag in MAKERS:
        return MAKERS[tag](*content)
    if tag in COLLECTIONS:
        return COLLECTIONS[tag](map(nested, content))
    match tag, content:
        case "dict", pairs:
            return {nested(key): nested(item) for key, item in pairs}
        case "array", _:
            return reader.array(content)
        case "scalar", _:
            return reader.array(content, shape=())[()]
        case "objects", [shape, items]:
            return np.fromiter(map(nested, items), object).reshape(shape)
        case "RandomState", [key, position, has_gauss, gauss]:
            key, position = reader.array(key, np.uint32, (624,)), whole(position, "a state", 0, 624)
            generator = np.random.RandomState(0)
            generator.set_state(("MT19937", key, position, has_gauss, gauss))
            return generator
        case "criterion_class", name:
            return CRITERIA[name]
        case "criterion", [name, arguments]:
            return CRITERIA[name](**nested(arguments))
        case "users_criterion" | "users_splitter" | "users_object", [str(name), arguments]:
            placeholder = Placeholder(name, dict(nested(arguments)))
            return STAND_INS[tag](placeholder) if tag in STAND_INS else placeholder
    raise ValueError(f"a value has the unknown type {tag!r:.40}")


def same_value(first: Any, second: Any) -> bool:
    """Whether a file would hold the two alike."""

    def encoded(value: Any) -> bytes:
        writer = Writer()
        return writer.finish({"value": encode_value(value, writer, [])})

    return first is second or encoded(first) == encoded(second)


def derives(value: Any, base: type) -> bool:
    """Whether the value is a subclass of `base`, or an instance."""
    return issubclass(value if isinstance(value, type) else type(value), base)
