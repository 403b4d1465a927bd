from graftwood.criteria.base cimport Criteria


cdef class PartialPolynomial(Criteria):
    # With u the centred and scaled x, and r the centred y, the sums are those of: r² over all
    # outputs; u, u², ... up to twice the degree; then for each output r, r u, ... up to the degree.
    cdef public object feature
    cdef readonly int degree

    cdef const double[::1] x
    cdef double[::1] _y_centre
    cdef double[:, ::1] _trend  # for each output, the terms in 1, u and u² that r leaves out
    cdef double[::1] _sums
    cdef double _usual_reach    # a node that is wider in x holds far values
    cdef double _x_centre, _x_scale
    cdef double _noise[3]       # the rounding errors in sums of r², u² and u⁴
    cdef bint _plain


cdef class PartialLinear(PartialPolynomial):
    pass


cdef class PartialQuadratic(PartialPolynomial):
    pass
