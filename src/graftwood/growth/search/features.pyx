"""Draw each node's candidate features, and pass over those that are known to be constant."""

cimport cython
from libc.math cimport isnan
from libc.stdlib cimport qsort

from graftwood.memory cimport reserve
from graftwood.randomness cimport random_fraction

import numpy as np


@cython.final
cdef class FeaturePool:
    def __init__(self, Py_ssize_t n_features, settings):
        self.n_features = self.n_drawable = n_features
        self.n_tried, self.indices, self.ranges = settings.max_features, Buffer(), Buffer()
        self.order = <int32_t*>reserve(self.indices, (3 * n_features + 3) * sizeof(int32_t))
        self.drawn_from, self.candidates = self.order + n_features, self.order + 2 * n_features
        self.constant_in = <SampleRange*>reserve(self.ranges, n_features * sizeof(SampleRange))
        self.has_weights = settings.feature_weights is not None
        self.has_groups = settings.interaction_cst is not None
        if self.has_weights:
            self.weights = settings.feature_weights
            self.n_drawable = np.count_nonzero(settings.feature_weights)
            self.sum_tree = np.zeros(2 * n_features)
        if self.has_groups:
            groups = settings.interaction_cst
            bits = np.pad(groups.T, ((0, 0), (0, -len(groups) & 63)))
            self.groups = np.packbits(bits, axis=1).copy(order="C").view(np.uint64)
            self.open_groups = np.empty(self.groups.shape[1], np.uint64)

    cdef void start_tree(self, uint64_t seed) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_features):
            self.order[i], self.drawn_from[i] = i, random_below(&seed, i + 1)
            swap_drawn(self, i)
            self.constant_in[i] = SampleRange(0, 0)
            if self.has_weights:
                set_chance(self, i, self.weights[i])
        self.n_drawn = 0

    cdef void follow_path(self, const int32_t* features, Py_ssize_t depth) noexcept nogil:
        """Leave open the groups that hold every feature above the node."""
        cdef Py_ssize_t i, word
        for word in range(self.open_groups.shape[0] if self.has_groups else 0):
            self.open_groups[word] = ~0ULL
            for i in range(depth):
                self.open_groups[word] &= self.groups[features[i], word]

    cdef bint may_stand_in(self, Py_ssize_t feature, Py_ssize_t primary) noexcept nogil:
        """A surrogate must be in every group that stays open below the split."""
        cdef Py_ssize_t word
        for word in range(self.open_groups.shape[0] if self.has_groups else 0):
            if self.open_groups[word] & self.groups[primary, word] & ~self.groups[feature, word]:
                return False
        return is_allowed(self, feature)

    cdef void draw_allowed(self, SampleRange node, Py_ssize_t n, uint64_t* random) noexcept nogil:
        """`draw`, with weights or groups. Features that are not allowed do not count."""
        cdef Py_ssize_t feature
        self.n_candidates = 0
        while n and self.n_drawn < self.n_drawable:
            if self.has_weights:
                feature = self.drawn_from[self.n_drawn] = draw_by_weight(self, random)
                set_chance(self, feature, 0)
            else:
                feature = draw_uniformly(self, self.n_drawn, random)
            self.n_drawn += 1
            if is_allowed(self, feature):
                self.candidates[self.n_candidates], n = feature, n - 1
                self.n_candidates += not is_constant(self.constant_in[feature], node)

    cdef Py_ssize_t next_proposal(self, Py_ssize_t start, Py_ssize_t* n_thresholds) noexcept nogil:
        """Return how many proposals from `start` on make one scan, and sort their thresholds."""
        cdef Proposal* first = self.proposals + start
        cdef Py_ssize_t n = 0
        while start + n < self.n_proposals and first[n].feature == first.feature:
            if isnan(first[n].threshold):
                break
            n += 1
        qsort(first, n, sizeof(Proposal), compare_thresholds)
        n_thresholds[0] = n
        return max(n, 1)


cdef int compare_thresholds(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Proposal*>a).threshold, second = (<const Proposal*>b).threshold
    return (first > second) - (first < second)


cdef inline Py_ssize_t draw_by_weight(FeaturePool self, uint64_t* random) noexcept nogil:
    cdef const double* sums = &self.sum_tree[0]
    cdef double point = random_fraction(random) * sums[1]
    cdef Py_ssize_t i = 1
    cdef bint goes_right
    while i < self.n_features:
        goes_right = (point >= sums[2 * i]) & (sums[2 * i + 1] > 0)
        point, i = point - goes_right * sums[2 * i], 2 * i + goes_right
    return i - self.n_features
