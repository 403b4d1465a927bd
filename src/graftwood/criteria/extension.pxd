# Users' criteria and splitters are compiled against this file, base.pxd and the built-ins'. Any
# change to a declaration needs a new layout number, since Cython would run an outdated module with
# the wrong offsets. Never let a class shrink: Cython's own size check would fail first, with a
# less helpful message.

cdef class Layout2:
    # A compiled module looks this class up by name when it is imported.
    pass


cdef class Extension:
    cdef const double[:, :] X
    cdef const double[:, :] y               # in a classifier, class codes 0, 1, ...
    cdef const double[:] sample_weight      # this tree's weights, resampling included
    cdef const double[:, :] sample_data     # the extra per-row data given to fit
    cdef Py_ssize_t n_outputs
    cdef Py_ssize_t n_classes               # the most in any output; 0 in a regressor

    cdef bint _failed                       # a noexcept method has raised
    cdef object _private                    # whatever else the base class keeps

    cdef int check_interrupt(self) except -1 nogil
