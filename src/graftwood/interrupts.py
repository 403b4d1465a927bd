"""Let long compiled loops notice that their caller has given up."""

import threading
from concurrent.futures import CancelledError

_thread = threading.local()


def obey(stop: threading.Event) -> None:
    """Make `check` fail in this thread once `stop` is set."""
    _thread.stop = stop


def check() -> None:
    """Raise if the work should end. In the main thread, any Python call also delivers Ctrl-C."""
    stop = getattr(_thread, "stop", None)
    if stop is not None and stop.is_set():
        raise CancelledError
