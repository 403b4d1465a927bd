from graftwood.criteria.base cimport Criteria


cdef class PrefixCosts(Criteria):
    # start_scan fills these with weight × impurity of the first i rows, and of the last i.
    cdef double[::1] first_cost
    cdef double[::1] last_cost
    cdef bint _plain
