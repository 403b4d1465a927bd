"""Draw each node's candidate features, and pass over those that are known to be constant."""

cimport cython
from libc.math cimport isnan
from libc.stdlib cimport qsort
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport Column
from graftwood.growth.scoring.node cimport NodeLoader
from graftwood.memory cimport reserve
from graftwood.randomness cimport random_bits, random_fraction
from graftwood.simd cimport prefetch

import numpy as np

MAX_VARYING_SHARE = 0.75    # of a table's features, for the constant ones to be left out
STAMPS_PER_READ = 24        # what it costs to look into a column, apart from its length


@cython.final
cdef class FeaturePool:
    def __init__(self, RankedMatrix table, NodeLoader loader, settings):
        cdef Py_ssize_t n_features = table.n_features
        self.table, self.node, self.n_tried = table, &loader.node, settings.max_features
        self.has_weights = settings.feature_weights is not None
        self.has_groups = settings.interaction_cst is not None
        is_plain = not (self.has_weights or self.has_groups or table.varying is None)
        if is_plain and 0 < len(table.varying) <= MAX_VARYING_SHARE * n_features:
            self.members = table.varying
        else:
            self.members = np.arange(n_features, dtype=np.int32)
        cdef Py_ssize_t n = len(self.members)
        self.n_features = self.n_drawable = n
        self.indices, self.ranges = Buffer(), Buffer()
        self.order = <int32_t*>reserve(self.indices, 4 * n * sizeof(int32_t))
        self.drawn_from, self.candidates = self.order + n, self.order + 2 * n
        self.untried = self.order + 3 * n
        self.constant_in = <SampleRange*>reserve(self.ranges, n_features * sizeof(SampleRange))
        memset(self.constant_in, 0, n_features * sizeof(SampleRange))
        if table.is_sparse and len(table.row_features):
            self.stamps, n_cells = np.zeros(n_features, np.uint8), len(table.row_features)
            # A node that stores c cells draws its share, or about n / c until one of them varies.
            cost = STAMPS_PER_READ + n_cells / n
            max_cells = max(cost * n * self.n_tried / n_features, (cost * n) ** 0.5)
            self.max_stamping_rows = int(max_cells * table.n_rows / n_cells)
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
            self.order[i], self.drawn_from[i] = self.members[i], random_below(&seed, i + 1)
            swap_drawn(self, i)
            self.constant_in[self.members[i]] = SampleRange(0, 0)
            if self.has_weights:
                set_chance(self, i, self.weights[i])
        self.n_drawn = 0

    cdef void draw_wide(self, SampleRange node, uint64_t* random) noexcept nogil:
        """`draw_first`, for a table that is sparse or has features outside the pool."""
        cdef const Column* columns = self.table.columns
        cdef Py_ssize_t feature
        self.stamp = 0
        if self.node.n_rows <= self.max_stamping_rows:
            stamp_stored(self)
        if self.n_tried < self.table.n_features:
            draw(self, node, count_members_drawn(self, random), random)
        else:
            draw_all(self, node, random)
        if self.table.is_sparse:
            for feature in self.candidates[:self.n_candidates]:
                prefetch(&columns[feature])
            for feature in self.candidates[:self.n_candidates]:
                prefetch(columns[feature].stored)
                prefetch(columns[feature].codes)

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
                self.n_candidates += may_vary(self, feature, node)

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


cdef inline void stamp_stored(FeaturePool self) noexcept nogil:
    """Stamps are never wiped. An old one that matches only costs a look at a constant feature."""
    cdef uint8_t stamp = self.last_stamp % 255 + 1
    cdef uint8_t* stamps = &self.stamps[0]
    cdef const int32_t* starts = &self.table.row_starts[0]
    cdef const int32_t* features = &self.table.row_features[0]
    cdef Py_ssize_t i, row, feature
    self.stamp = self.last_stamp = stamp
    for i in range(self.node.n_rows):
        row = self.node.samples[i].row
        for feature in features[starts[row]:starts[row + 1]]:
            stamps[feature] = stamp


cdef inline Py_ssize_t count_members_drawn(FeaturePool self, uint64_t* random) noexcept nogil:
    """How many of `n_tried` draws from the whole table fall in the pool: a hypergeometric count."""
    cdef Py_ssize_t i, n = 0, n_members = self.n_features, n_all = self.table.n_features
    if n_members == n_all:
        return self.n_tried
    cdef uint64_t state = random_bits(random)
    for i in range(self.n_tried):
        n += random_below(&state, n_all - i) < n_members - n
    return n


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
