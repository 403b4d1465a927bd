"""Pickles that are opened when their receiver chooses, so that it can deal with a failure."""

import pickle
from functools import cached_property
from typing import Any

import numpy as np
from joblib import wrap_non_picklable_objects


def pack(value: Any) -> bytes:
    """Pickle as joblib does for its workers: classes and functions from a script go by value."""
    return pickle.dumps(wrap_non_picklable_objects([value], keep_wrapper=False))


def unpack(pickled: bytes | memoryview) -> Any:
    return pickle.loads(pickled)[0]


class LazyPickle:
    """A value that is unpickled on first use. Opening it may compile a criterion, which a worker
    must do in a task, and not in the thread that receives its messages.
    """

    def __init__(self, pickled: Any) -> None:
        self._pickled = np.frombuffer(pickled, np.uint8)  # an array is sent without being copied

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyPickle, (self._pickled,)

    def __sizeof__(self) -> int:
        return self._pickled.nbytes

    @cached_property
    def content(self) -> Any:
        return unpack(self._pickled.data)
