from graftwood.criteria.base cimport Criteria


cdef class NumpyCriteria(Criteria):
    cdef dict __dict__
    cdef const double[:, ::1] _statistics
    cdef object _impurity, _proxy
