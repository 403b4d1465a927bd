cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.scoring.node cimport Node
from graftwood.memory cimport Buffer
from graftwood.randomness cimport random_below
from graftwood.splitters.base cimport Proposal


cdef struct SampleRange:
    # A node, as the positions of its samples among the tree's. Descendants lie within it.
    int32_t start, stop


@cython.final
cdef class FeaturePool:
    cdef RankedMatrix table
    cdef const Node* node
    cdef const int32_t[::1] members     # all the features, or those that vary in the table
    cdef Py_ssize_t n_features, n_drawable, n_tried     # the first is the number of members
    cdef int32_t* order         # the tree's own, to which it returns after each node
    cdef int32_t* drawn_from
    cdef SampleRange* constant_in   # for each feature, the last node in which it had only one value
    cdef int32_t* candidates
    cdef int32_t* untried       # the places among them of those that no path has taken yet
    cdef Py_ssize_t n_candidates, n_untried, n_drawn
    cdef Buffer indices, ranges

    # A small node of a sparse table stamps the features that its rows store. Otherwise, 0.
    cdef uint8_t stamp, last_stamp
    cdef uint8_t[::1] stamps
    cdef Py_ssize_t max_stamping_rows

    cdef bint has_weights, has_groups
    cdef const double[::1] weights
    cdef double[::1] sum_tree       # of the undrawn features' weights; entry i sums 2i and 2i + 1
    cdef const uint64_t[:, ::1] groups  # for each feature, a bit for each group that it is in
    cdef uint64_t[::1] open_groups

    cdef Proposal* proposals        # from a user's splitter, in place of a draw; or NULL
    cdef Py_ssize_t n_proposals

    cdef void start_tree(self, uint64_t seed) noexcept nogil
    cdef void draw_wide(self, SampleRange node, uint64_t* random) noexcept nogil
    cdef void follow_path(self, const int32_t* features, Py_ssize_t depth) noexcept nogil
    cdef bint may_stand_in(self, Py_ssize_t feature, Py_ssize_t primary) noexcept nogil
    cdef void draw_allowed(self, SampleRange node, Py_ssize_t n, uint64_t* random) noexcept nogil
    cdef Py_ssize_t next_proposal(self, Py_ssize_t start, Py_ssize_t* n_thresholds) noexcept nogil


cdef inline bint is_constant(SampleRange constant_in, SampleRange node) noexcept nogil:
    return (constant_in.start <= node.start) & (node.start < constant_in.stop)


cdef inline void note_constant(
    FeaturePool self, Py_ssize_t feature, SampleRange node, bint is_so
) noexcept nogil:
    self.constant_in[feature] = SampleRange(node.start, node.stop * is_so)


cdef inline void leave_untried(FeaturePool self, int32_t place) noexcept nogil:
    self.untried[self.n_untried], self.n_untried = place, self.n_untried + 1


cdef inline bint is_allowed(FeaturePool self, Py_ssize_t feature) noexcept nogil:
    cdef uint64_t shared = not self.has_groups
    cdef Py_ssize_t word
    for word in range(self.open_groups.shape[0] if self.has_groups else 0):
        shared |= self.open_groups[word] & self.groups[feature, word]
    return shared != 0 and not (self.has_weights and self.weights[feature] == 0)


cdef inline bint may_vary(FeaturePool self, Py_ssize_t feature, SampleRange node) noexcept nogil:
    if self.stamp:
        return self.stamps[feature] == self.stamp
    return not is_constant(self.constant_in[feature], node)


cdef inline void draw_first(FeaturePool self, SampleRange node, uint64_t* random) noexcept nogil:
    if self.table.is_sparse or self.n_features < self.table.n_features:
        self.draw_wide(node, random)
    elif self.n_tried < self.n_features:
        draw(self, node, self.n_tried, random)
    else:
        draw_all(self, node, random)


cdef inline void draw_all(FeaturePool self, SampleRange node, uint64_t* random) noexcept nogil:
    """The order only breaks ties, so it is enough to start anywhere in the tree's own."""
    cdef Py_ssize_t feature, n_kept = 0, first = random_below(random, self.n_features)
    self.n_candidates = 0
    add_candidates(self, node, first, self.n_features)
    add_candidates(self, node, 0, first)
    if self.has_weights or self.has_groups:
        for feature in self.candidates[:self.n_candidates]:
            self.candidates[n_kept] = feature
            n_kept += is_allowed(self, feature)
        self.n_candidates = n_kept


cdef inline bint draw_another(FeaturePool self, SampleRange node, uint64_t* random) noexcept nogil:
    """Return False if there is none left."""
    if self.n_tried >= self.table.n_features or self.n_drawn == self.n_drawable:
        return False
    draw(self, node, 1, random)
    return True


cdef inline void draw(
    FeaturePool self, SampleRange node, Py_ssize_t n, uint64_t* random
) noexcept nogil:
    """Replace the candidates by `n` more features. As in scikit-learn, constant ones count."""
    if self.has_weights or self.has_groups:
        self.draw_allowed(node, n, random)
        return
    cdef Py_ssize_t i, start = self.n_drawn
    for i in range(start, start + n):
        draw_uniformly(self, i, random)
    self.n_candidates, self.n_drawn = 0, start + n
    add_candidates(self, node, start, start + n)


cdef inline int32_t draw_uniformly(FeaturePool self, Py_ssize_t i, uint64_t* random) noexcept nogil:
    self.drawn_from[i] = i + random_below(random, self.n_features - i)
    swap_drawn(self, i)
    return self.order[i]


cdef inline void put_back(FeaturePool self) noexcept nogil:
    cdef Py_ssize_t feature
    while self.n_drawn:
        self.n_drawn -= 1
        if self.has_weights:
            feature = self.drawn_from[self.n_drawn]
            set_chance(self, feature, self.weights[feature])
        else:
            swap_drawn(self, self.n_drawn)


cdef inline void set_chance(FeaturePool self, Py_ssize_t feature, double weight) noexcept nogil:
    cdef Py_ssize_t i = self.n_features + feature
    self.sum_tree[i] = weight
    while i > 1:
        i >>= 1
        self.sum_tree[i] = self.sum_tree[2 * i] + self.sum_tree[2 * i + 1]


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
        n_candidates += may_vary(self, feature, node)
    self.n_candidates = n_candidates
