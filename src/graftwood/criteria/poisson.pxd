from graftwood.criteria.base cimport Criteria


cdef class Poisson(Criteria):
    # With d = y / centre − 1, sums[k] is Σ w d for output k, and sums[n_outputs] is the sum over
    # all outputs of Σ w (y log(y / centre) − y + centre).
    cdef double[::1] centre     # the mean of each output in the node being split
    cdef double _noise          # the rounding error in a sum of d
    cdef bint _plain
