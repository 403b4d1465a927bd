from graftwood.criteria.scanned cimport PrefixCosts


cdef class PairwiseDistance(PrefixCosts):
    # All four are indexed by position in the rows last measured.
    cdef double[:, ::1] _points
    cdef double[::1] _weights
    cdef double[::1] _to_earlier    # Σ w × distance to the rows before this one
    cdef double[::1] _to_later
    cdef Py_ssize_t _work           # since the last check for an interrupt
