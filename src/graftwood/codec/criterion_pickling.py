"""Give a user's criterion or splitter a pickle of its own, so that its model loads without it."""

from dataclasses import dataclass
from typing import Any

from graftwood.codec.archive import Reader, Writer
from graftwood.codec.placeholders import Missing
from graftwood.codec.values import CRITERIA, decode_value, derives, encode_value
from graftwood.criteria import class_pickling
from graftwood.criteria.extension import Extension
from graftwood.ensemble import lazy_pickling


def pickle_apart(value: Any) -> Any:
    """What to pickle in place of the parameter `criterion` or `splitter`."""
    cls = value if isinstance(value, type) else type(value)
    is_users = derives(cls, Extension) and cls not in CRITERIA.values()
    return _SeparatePickle(value) if is_users else value


@dataclass
class _SeparatePickle:
    extension: Any

    def __reduce__(self) -> tuple[Any, ...]:
        extension, writer = self.extension, Writer()
        description = writer.finish({"criterion": encode_value(extension, writer, [])})
        if isinstance(extension, Missing):
            return load_criterion, (extension.pickled, description)
        return load_criterion, (lazy_pickling.pack(class_pickling.portable(extension)), description)


def load_criterion(pickled: bytes | None, description: bytes) -> Any:
    """Pickles name this function: if it moves, list it in `graftwood.moved`."""
    reason = None
    if pickled is not None:
        try:
            return lazy_pickling.unpack(pickled)
        except Exception as error:  # importing a module can raise anything
            reason = f"{type(error).__name__}: {error}"
    reader = Reader(description)
    missing = decode_value(reader.header["criterion"], reader)
    missing.placeholder.reason = reason or missing.placeholder.reason
    return type(missing)(missing.placeholder, pickled)
