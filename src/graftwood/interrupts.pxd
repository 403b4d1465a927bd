cdef struct Watch:
    Py_ssize_t work     # done since the clock was last read, in rows or the like
    double checked_at


cdef int check_if_due(Watch* watch) except -1 nogil


cdef inline int poll(Watch* watch, Py_ssize_t work) except -1 nogil:
    """Account for some work, and now and then let Ctrl-C through. Cheap enough for any loop."""
    watch.work += work
    return check_if_due(watch) if watch.work > 200_000 else 0
