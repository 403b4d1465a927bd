"""Draw each node's candidate features, and pass over those that are known to be constant."""

cimport cython

from graftwood.memory cimport reserve


@cython.final
cdef class FeaturePool:
    def __init__(self, Py_ssize_t n_features):
        self.n_features, self.indices, self.ranges = n_features, Buffer(), Buffer()
        self.order = <int32_t*>reserve(self.indices, (3 * n_features + 3) * sizeof(int32_t))
        self.drawn_from, self.candidates = self.order + n_features, self.order + 2 * n_features
        self.constant_in = <SampleRange*>reserve(self.ranges, n_features * sizeof(SampleRange))

    cdef void start_tree(self, uint64_t seed) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_features):
            self.order[i], self.drawn_from[i] = i, random_below(&seed, i + 1)
            swap_drawn(self, i)
            self.constant_in[i] = SampleRange(0, 0)
        self.n_drawn = 0
