cimport cython
from libc.stdint cimport int32_t, uint64_t

from graftwood.memory cimport Buffer
from graftwood.randomness cimport random_below


cdef struct SampleRange:
    # A node, as the positions of its samples among the tree's. Descendants lie within it.
    int32_t start, stop


@cython.final
cdef class FeaturePool:
    cdef Py_ssize_t n_features
    cdef int32_t* order         # the tree's own, to which it returns after each node
    cdef int32_t* drawn_from
    cdef SampleRange* constant_in   # for each feature, the last node in which it had only one value
    cdef int32_t* candidates    # with room to round up to four lanes
    cdef Py_ssize_t n_candidates, n_drawn
    cdef Buffer indices, ranges

    cdef void start_tree(self, uint64_t seed) noexcept nogil


cdef inline bint is_constant(SampleRange constant_in, SampleRange node) noexcept nogil:
    return (constant_in.start <= node.start) & (node.start < constant_in.stop)


cdef inline void note_constant(
    FeaturePool self, Py_ssize_t feature, SampleRange node, bint is_so
) noexcept nogil:
    self.constant_in[feature] = SampleRange(node.start, node.stop * is_so)


cdef inline void draw_all(FeaturePool self, SampleRange node, uint64_t* random) noexcept nogil:
    """The order only breaks ties, so it is enough to start anywhere in the tree's own."""
    cdef Py_ssize_t first = random_below(random, self.n_features)
    self.n_candidates = 0
    add_candidates(self, node, first, self.n_features)
    add_candidates(self, node, 0, first)


cdef inline void draw(
    FeaturePool self, SampleRange node, Py_ssize_t n, uint64_t* random
) noexcept nogil:
    """Replace the candidates by `n` more features. As in scikit-learn, constant ones count."""
    cdef Py_ssize_t i, start = self.n_drawn
    for i in range(start, start + n):
        self.drawn_from[i] = i + random_below(random, self.n_features - i)
        swap_drawn(self, i)
    self.n_candidates, self.n_drawn = 0, start + n
    add_candidates(self, node, start, start + n)


cdef inline void put_back(FeaturePool self) noexcept nogil:
    while self.n_drawn:
        self.n_drawn -= 1
        swap_drawn(self, self.n_drawn)


cdef inline void swap_drawn(FeaturePool self, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t j = self.drawn_from[i]
    self.order[i], self.order[j] = self.order[j], self.order[i]


cdef inline void add_candidates(
    FeaturePool self, SampleRange node, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, feature, n_candidates = self.n_candidates
    for i in range(start, stop):
        feature = self.order[i]
        self.candidates[n_candidates] = feature
        n_candidates += not is_constant(self.constant_in[feature], node)
    self.n_candidates = n_candidates
