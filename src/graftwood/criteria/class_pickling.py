"""Pickle classes of criteria that another process could not import by name."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from graftwood.criteria.compiling import compiler


class _Portable(NamedTuple):
    """Stands for a class, and is unpickled as that class."""

    cls: type
    find: Callable[..., type]
    arguments: tuple[Any, ...]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.cls(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.find, (self.cls.__name__, *self.arguments)


def portable(value: Any) -> Any:
    """Return what to pickle in place of `value`; only classes compiled on the fly are replaced.

    A class from `compile_criteria` carries its source, and loads wherever that compiles. One from
    a notebook's cell carries the path of its binary. Where they cannot load, it is an ImportError.
    """
    if isinstance(value, type):
        module = value.__module__
        if module in compiler.sources:
            return _Portable(value, _from_source, (compiler.sources[module],))
        if module.startswith("_cython_magic_"):
            return _Portable(value, _from_binary, (module, sys.modules[module].__file__))
    return value


def _from_source(name: str, source: compiler.Source) -> type:
    return getattr(compiler.load(source), name)


def _from_binary(name: str, module: str, path: str) -> type:
    return getattr(sys.modules.get(module) or compiler.import_file(module, path), name)
