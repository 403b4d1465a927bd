"""Turn whatever goes wrong inside a criterion into an error that names it."""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graftwood.criteria.extension import Extension

Running = tuple["Extension", ...]


class CriterionError(ValueError):
    """A criterion or splitter has failed. The original exception is this one's ``__cause__``."""


class _Hook:
    """Receives the exceptions that ``noexcept`` methods cannot raise, while any criterion runs."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.watched: dict[int, list[tuple[Running, list[BaseException]]]] = {}
        self.previous = sys.unraisablehook

    def __call__(self, event: Any) -> None:
        stack = self.watched.get(threading.get_ident())
        # Cython reports the function by name; a failing __del__ is reported as an object.
        if stack and isinstance(event.object, str):
            running, swallowed = stack[-1]
            _to_blame(running)._fail()
            swallowed.append(event.exc_value)
        else:
            self.previous(event)

    def watch(self, running: Running, swallowed: list[BaseException]) -> None:
        with self.lock:
            if not self.watched and sys.unraisablehook is not self:
                self.previous, sys.unraisablehook = sys.unraisablehook, self
            self.watched.setdefault(threading.get_ident(), []).append((running, swallowed))

    def release(self) -> None:
        with self.lock:
            stack = self.watched[threading.get_ident()]
            stack.pop()
            if not stack:
                del self.watched[threading.get_ident()]
            if not self.watched and sys.unraisablehook is self:
                sys.unraisablehook = self.previous


_hook = _Hook()


def _to_blame(running: Running) -> "Extension":
    return next((each for each in running if getattr(each, "_is_running", False)), running[0])


@contextmanager
def named(*running: "Extension") -> Iterator[None]:
    """Report this thread's failures as those of a bound criterion or splitter, or of either."""
    swallowed: list[BaseException] = []
    _hook.watch(running, swallowed)
    try:
        yield
    except Exception as error:
        # What follows a swallowed exception is only its consequence.
        swallowed.append(error)
    finally:
        _hook.release()
    if not swallowed:
        return
    cause = swallowed[0]
    if not isinstance(cause, Exception) or isinstance(
        cause, MemoryError | CancelledError | CriterionError
    ):
        raise cause
    criterion = _to_blame(running)
    kind = "Criterion" if hasattr(criterion, "evaluate") else "Splitter"
    message = f"{kind} {type(criterion).__name__} failed with {type(cause).__name__}: {cause}"
    if isinstance(cause, IndexError | TypeError) or "NaN" in str(cause):
        message += "".join(f"\nNote: {note}" for note in criterion._absent())
    raise CriterionError(message) from cause
