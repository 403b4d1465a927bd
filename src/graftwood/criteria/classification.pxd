from graftwood.criteria.base cimport Criteria


cdef class ClassCounts(Criteria):
    # sums[starts[output] + c] is the weight of class c. The last start is the number of sums.
    cdef const Py_ssize_t[::1] starts
    cdef bint _plain


cdef class GiniIndex(ClassCounts):
    pass


cdef class Entropy(ClassCounts):
    pass
