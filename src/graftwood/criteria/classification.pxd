from graftwood.criteria.base cimport Criteria


cdef class ClassCounts(Criteria):
    # sums[output * n_classes + c] is the weight of class c.
    cdef bint _plain


cdef class GiniIndex(ClassCounts):
    pass


cdef class Entropy(ClassCounts):
    pass
