"""Let long compiled loops notice that their caller has given up."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport time
from libc.math cimport fabs

import threading
from concurrent.futures import CancelledError

cdef double SECONDS_BETWEEN_CHECKS = 0.03

_thread = threading.local()


def obey(stop):
    """Make `check` fail in this thread once the event `stop` is set."""
    _thread.stop = stop


def check():
    """Raise if the user has pressed Ctrl-C, or this thread was told to stop."""
    PyErr_CheckSignals()
    stop = getattr(_thread, "stop", None)
    if stop is not None and stop.is_set():
        raise CancelledError


cdef int check_if_due(Watch* watch) except -1 nogil:
    cdef double now = time()
    watch.work = 0
    if fabs(now - watch.checked_at) > SECONDS_BETWEEN_CHECKS:
        watch.checked_at = now
        with gil:
            check()
    return 0
