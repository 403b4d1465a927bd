from libc.stdint cimport int32_t

from graftwood.criteria.scanned cimport PrefixCosts


cdef class AbsoluteError(PrefixCosts):
    # Memory for structs that subclasses need not know, as doubles so that it is aligned.
    cdef double[:, ::1] _sorted     # for each output, the node's points in order of value
    cdef double[:, ::1] _medians    # for each output
    cdef double[:, ::1] _spare

    cdef int32_t[:, ::1] _places    # for each output and row, its place in _sorted
    cdef int32_t[::1] _scan         # the places of a scan's rows
    cdef double[::1] _costs
    cdef Py_ssize_t _n_sorted
    cdef object _level_errors       # a Buffer

    # For monotonic constraints: the medians of the first and of the last i rows of a scan.
    cdef double[::1] _first_median, _last_median
    cdef const int32_t* _scanned
    cdef bint _has_medians
