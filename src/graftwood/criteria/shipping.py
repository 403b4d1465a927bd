"""Pickle criteria."""

from typing import Any

from graftwood.criteria import parameters


def portable(cls: type) -> Any:
    return cls


def restore(cls: type, call: parameters.Call, values: dict[str, Any]) -> Any:
    return parameters.assign(parameters.construct(cls, call), values)
