# Any change to a declaration needs a new layout number: see criteria/extension.pxd.

from libc.stdint cimport int32_t, uint64_t

from graftwood.criteria.extension cimport Extension
from graftwood.memory cimport Buffer


cdef struct SplitNode:
    Py_ssize_t n_rows, depth
    const int32_t* rows             # indices into X, y and the rest
    const int32_t* features_above   # that the `depth` splits above it use, from the root down


cdef struct Proposal:
    Py_ssize_t feature
    double threshold    # NaN for all of them


cdef class Splitter(Extension):
    cdef Py_ssize_t n_features

    cdef uint64_t _random
    cdef readonly bint _is_running     # so a fault is the splitter's, and not the criterion's
    cdef const int32_t[::1] _features   # that the search's columns stand for
    cdef const unsigned char[::1] _is_categorical
    cdef Buffer _proposals, _path
    cdef Py_ssize_t _n_proposals
    cdef object _data

    # To be overridden.
    cdef int propose(self, const SplitNode* node) except? -1 nogil

    # Services.
    cdef int try_feature(self, Py_ssize_t feature) except -1 nogil
    cdef int try_threshold(self, Py_ssize_t feature, double threshold) except -1 nogil
    cdef double random_uniform(self) noexcept nogil
    cdef Py_ssize_t random_integer(self, Py_ssize_t n) noexcept nogil
    cdef int _ask(self, const SplitNode* node, uint64_t seed) except -1 nogil
