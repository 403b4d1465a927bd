"""Give a user's criterion a pickle of its own, so that the model around it loads without it."""

from dataclasses import dataclass
from typing import Any

from graftwood.codec.archive import Reader, Writer
from graftwood.codec.placeholders import MissingCriterion
from graftwood.codec.values import CRITERIA, decode_value, encode_value, is_criterion
from graftwood.criteria import class_pickling
from graftwood.ensemble import lazy_pickling


def pickle_apart(criterion: Any) -> Any:
    """What to pickle in place of the `criterion` parameter."""
    cls = criterion if isinstance(criterion, type) else type(criterion)
    return (
        _SeparatePickle(criterion)
        if is_criterion(cls) and cls not in CRITERIA.values()
        else criterion
    )


@dataclass
class _SeparatePickle:
    criterion: Any

    def __reduce__(self) -> tuple[Any, ...]:
        criterion, writer = self.criterion, Writer()
        description = writer.finish({"criterion": encode_value(criterion, writer, [])})
        if isinstance(criterion, MissingCriterion):
            return load_criterion, (criterion.pickled, description)
        return load_criterion, (lazy_pickling.pack(class_pickling.portable(criterion)), description)


def load_criterion(pickled: bytes | None, description: bytes) -> Any:
    """Pickles name this function: if it moves, list it in `graftwood.moved`."""
    reason = None
    if pickled is not None:
        try:
            return lazy_pickling.unpack(pickled)
        except Exception as error:  # importing a module can raise anything
            reason = f"{type(error).__name__}: {error}"
    reader = Reader(description)
    placeholder = decode_value(reader.header["criterion"], reader).placeholder
    placeholder.reason = reason or placeholder.reason
    return MissingCriterion(placeholder, pickled)
