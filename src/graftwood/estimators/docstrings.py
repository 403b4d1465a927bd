"""Complete an estimator's numpydoc docstrings with the text that estimators share."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from graftwood.estimators import glossary

HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?$((?:\n(?:    .*|$))*)", re.MULTILINE)
#: Where numpydoc expects the sections that are written here. Others follow, as they were given.
FIRST_SECTIONS = "Parameters", "Attributes"

Entries = dict[str, tuple[str, str]]  # for each name, its type and its indented description


def documented[Class: type](cls: Class) -> Class:
    """List every parameter and fitted attribute of `cls`, and every argument of its methods.

    A docstring describes only what the glossary lacks, or what differs from it. Defaults come from
    the signature, and attributes' descriptions from their properties.

    Parameters
    ----------
    cls : type
        An estimator with numpydoc docstrings.

    Returns
    -------
    type
        The same class.
    """
    parameters = _completed(cls.__doc__, "Parameters", _defaults(cls.__init__), _PARAMETERS)  # type: ignore[misc]
    properties = {
        name: (_ATTRIBUTE_TYPES.get(name, ("", ""))[0], f"    {_summary(getattr(cls, name))}")
        for name in dir(cls)
        if name.endswith("_") and not name.startswith("_")
    }
    cls.__doc__ = _completed(parameters, "Attributes", dict.fromkeys(properties, ""), properties)
    for name in dir(cls):
        method: Any = None if name.startswith("_") else getattr(cls, name)
        is_ours = inspect.isfunction(method) and method.__module__.startswith("graftwood.")
        if is_ours and method not in _completed_methods:
            inherited = (vars(base)[name].__doc__ for base in cls.__mro__ if name in vars(base))
            text = next(filter(None, inherited), None)
            method.__doc__ = _completed(text, "Parameters", _defaults(method), _ARGUMENTS)
            _completed_methods.add(method)
    return cls


def sections(docstring: str | None) -> dict[str, str]:
    """The text under each heading. What precedes the first is under ""."""
    opening, *parts = HEADING.split(inspect.cleandoc(docstring or "") + "\n")
    return {"": opening.strip()} | dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def entries(section: str) -> Entries:
    return {
        name: (kind, text.strip("\n"))
        for names, kind, text in ENTRY.findall(section)
        for name in names.split(", ")
    }


def _defaults(function: Callable) -> dict[str, str]:
    """What follows each argument's type."""
    _, *arguments = inspect.signature(function).parameters.values()
    return {
        each.name: ""
        if each.default is each.empty
        else f", default={each.default!r}".replace("'", '"')
        for each in arguments
    }


def _completed(
    docstring: str | None, heading: str, names: Mapping[str, str], shared: Entries
) -> str:
    parts = sections(docstring)
    own, lines = entries(parts.get(heading, "")), []
    for name in {**names, **own} if heading == "Attributes" else names:
        if name in own or name in shared:
            kind, text = own.get(name) or shared[name]
            kind = re.sub(r", (default=.*|optional)$", "", kind) + names.get(name, "")
            lines += [f"{name} : {kind}" if kind else name, text or shared.get(name, ("", ""))[1]]
    parts[heading] = "\n".join(filter(None, lines))
    order = dict.fromkeys([*FIRST_SECTIONS, *parts])
    bodies = [f"{key}\n{'-' * len(key)}\n{parts[key]}" for key in order if key and parts.get(key)]
    return "\n\n".join([parts[""], *bodies]) + "\n"


def _summary(attribute: Any) -> str:
    return inspect.cleandoc(attribute.__doc__ or "").replace("\n", "\n    ").replace("    \n", "\n")


_completed_methods: set[Any] = set()
_PARAMETERS, _ARGUMENTS = entries(glossary.PARAMETERS), entries(glossary.ARGUMENTS)
_ATTRIBUTE_TYPES = entries(glossary.ATTRIBUTE_TYPES)
