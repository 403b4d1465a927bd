"""Find, change and copy a criterion's hyperparameters, with no help from its author.

A compiled constructor has no signature to inspect, and its attributes may be private. So a
criterion remembers how it was constructed, and every copy repeats that call and then takes over
the attributes that Python can see.
"""

import inspect
from functools import lru_cache
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple

import numpy as np


class Call(NamedTuple):
    """The arguments of a constructor."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def attributes(criterion: Any) -> dict[str, Any]:
    """Return the attributes that Python can set: ``cdef public`` ones, and a Python class's."""
    found = dict(getattr(criterion, "__dict__", {}))
    for name in _compiled_names(criterion.__class__):
        try:
            value = getattr(criterion, name)
            setattr(criterion, name, value)
        except AttributeError, NotImplementedError:  # unset, or read-only
            continue
        # A typed memoryview can be neither pickled nor compared, but its array can.
        is_view = type(value).__name__ == "_memoryviewslice"
        found[name] = np.asarray(value) if is_view else value
    return found


@lru_cache
def _compiled_names(cls: type) -> list[str]:
    return [
        name
        for base in cls.__mro__[:-1]
        for name, member in vars(base).items()
        if isinstance(member, GetSetDescriptorType | MemberDescriptorType) and name[0] != "_"
    ]


def get(criterion: Any) -> dict[str, Any]:
    """Return the hyperparameters by name."""
    call = criterion._call
    public = {name: value for name, value in attributes(criterion).items() if name[0] != "_"}
    constructor = type(criterion).__init__
    if not inspect.isfunction(constructor):
        return dict(sorted((call.kwargs | public).items()))
    signature = inspect.signature(constructor)
    given = signature.bind(criterion, *call.args, **call.kwargs)
    given.apply_defaults()
    named = {
        name: given.arguments[name]
        for name, parameter in list(signature.parameters.items())[1:]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    return {name: public.get(name, value) for name, value in sorted((named | call.kwargs).items())}


def assigned(criterion: Any) -> dict[str, Any]:
    """Return the attributes that were changed after construction."""
    # What differs between two constructions, such as a closure, is the constructor's own work.
    first, second = (attributes(construct(type(criterion), criterion._call)) for _ in range(2))
    return {
        name: value
        for name, value in attributes(criterion).items()
        if name not in first or (_same(first[name], second[name]) and not _same(first[name], value))
    }


def update(criterion: Any, changes: dict[str, Any]) -> None:
    """Change hyperparameters, through the constructor if it takes them: it may derive others."""
    cls, call = type(criterion), criterion._call
    direct = {name: value for name, value in assigned(criterion).items() if name not in changes}
    for name, value in changes.items():
        changed = _with_argument(cls, call, name, value)
        if changed is not None:
            call = changed
        elif name in attributes(criterion):
            direct[name] = value
        else:
            raise ValueError(
                f"Invalid parameter {name!r} for criterion {cls.__name__}. "
                f"Known parameters are: {list(get(criterion))}."
            )
    criterion._call = call
    criterion.__init__(*call.args, **call.kwargs)
    assign(criterion, attributes(construct(cls, call)) | direct)


def construct(cls: type, call: Call) -> Any:
    return cls(*call.args, **call.kwargs)


def assign(criterion: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(criterion, name, value)


def initialise(criterion: Any, call: Call) -> None:
    """Act as the constructor of a class that has none: keywords set the attributes so named."""
    cls = type(criterion)
    if _parses_arguments_in_cinit(cls):
        return
    if unknown := [*call.args, *(name for name in call.kwargs if not hasattr(cls, name))]:
        raise TypeError(
            f"{cls.__name__}() got an unexpected keyword or positional argument: {unknown[0]!r}"
        )
    assign(criterion, call.kwargs)


def _same(first: Any, second: Any) -> bool:
    """Tell whether two values are surely equal."""
    try:
        return first is second or (type(first) is type(second) and np.array_equal(first, second))
    except ValueError:  # containers of arrays
        return False


def _with_argument(cls: type, call: Call, name: str, value: Any) -> Call | None:
    """Return `call` with one argument changed, or None if the constructor has no such argument."""
    args, kwargs = call
    changed = Call(args, kwargs | {name: value})
    # An argument that was given by position is found by where it first collides with its name.
    for position in range(len(args)):
        try:
            cls(*args[: position + 1], **changed.kwargs)
        except (TypeError, ValueError) as error:
            if "multiple values" in str(error):
                changed = Call((*args[:position], value, *args[position + 1 :]), kwargs)
                break
    try:
        construct(cls, changed)
    except TypeError as error:
        if "keyword" in str(error):
            return None
        raise
    return changed


def _parses_arguments_in_cinit(cls: Any) -> bool:
    try:
        cls.__new__(cls, **{"no such argument": None})
    except TypeError:
        return True
    return False
