from graftwood.criteria.base cimport Criteria


cdef class SquaredError(Criteria):
    # With r = y − centre, sums[k] is Σ w r for output k, and sums[n_outputs] is Σ w r² over all.
    cdef double[::1] centre     # the mean of each output in the node being split
    cdef bint _plain
