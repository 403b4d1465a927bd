cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t

from graftwood.criteria.base cimport Criteria, Summary
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.scoring.kernels cimport Blocks, Entropy, Gini, Kernel, gain, stats_weight
from graftwood.growth.scoring.node cimport VIRTUAL, Node, NodeLoader
from graftwood.interrupts cimport Watch, poll
from graftwood.memory cimport Buffer, reserve


cdef struct Cut:
    int32_t scan   # which ordering of the rows; -1 if there is no cut
    uint32_t code   # rows with codes up to this one go left


cdef struct Candidate:
    Cut cut
    double score    # what candidates are compared by: the gain, or the criterion's proxy for it
    double gain     # the node's cost less its children's
    double tolerance    # scores this close are ties


cdef struct Limits:
    Py_ssize_t min_rows
    double min_weight
    double lowest_mean, highest_mean


cdef struct Sides:
    # What a scan needs in order to call the criterion, gathered once.
    Summary left, right
    void* criterion
    Py_ssize_t n_rows
    bint has_proxy
    bint is_routine     # candidates need no screening


@cython.final
cdef class BestSplit:
    cdef NodeLoader loader
    cdef const Node* node
    cdef Limits limits
    cdef Watch watch
    cdef Candidate candidate
    cdef bint refused_a_better      # the limits ruled out a candidate that would have led
    cdef int32_t scan
    cdef int direction              # the monotonic constraint on the scan's feature
    cdef double min_score                 # the score that this scan's next candidate needs
    cdef double* left               # room for a tally, and up to a multiple of 4
    cdef double* right
    cdef double* pending_left
    cdef const int32_t* scan_rows   # the node's rows in the order of the scan
    cdef Py_ssize_t pending_n_left   # above 0 while the leader's gain is still to be worked out
    cdef Py_ssize_t n_queued
    cdef Buffer scratch_buffer, row_buffer, queued_cuts, queued_stats, queued_costs

    cdef int announce_scan(self, const Key* keys) except -1 nogil
    cdef int judge_proxy(
        self, double score, const double* left, Py_ssize_t n_left, uint32_t code
    ) except -1 nogil
    cdef int screen(self, const double* left, Py_ssize_t n_left, uint32_t code) except -1 nogil
    cdef double virtual_gain(
        self, const double* before, Py_ssize_t n_before, const double* after, Py_ssize_t n_after
    ) except? -1 nogil
    cdef int settle(self) except -1 nogil
    cdef int flush(self) except -1 nogil


cdef inline int reset(BestSplit self) except -1 nogil:
    # The inlined gains are never negative, and their tests multiply by `min_score`.
    cdef double lowest = -DBL_MAX if self.node.method >= VIRTUAL else -self.node.weight
    self.candidate = Candidate(Cut(-1, 0), lowest, lowest, self.node.tolerance)
    self.refused_a_better, self.scan_rows = False, self.node.rows
    self.n_queued = self.pending_n_left = 0
    # The room outlasts this node, if it is only the part of another that has some feature.
    cdef Py_ssize_t room = (max(self.node.width, self.loader.n_classes) | 3) + 1
    self.left = <double*>reserve(self.scratch_buffer, 3 * room * sizeof(double))
    self.right, self.pending_left = self.left + room, self.left + 2 * room
    return 0


cdef inline void start_scan(BestSplit self, int32_t scan, int direction) noexcept nogil:
    cdef double tolerance = self.candidate.tolerance
    self.scan, self.direction = scan, direction
    self.min_score = self.candidate.score + (tolerance if scan > self.candidate.cut.scan else -tolerance)


cdef inline bint needs_counts(BestSplit self) noexcept nogil:
    """Whether anything reads the number of rows on each side."""
    return self.limits.min_rows or self.node.method >= VIRTUAL


cdef inline bint is_large_enough(
    BestSplit self, double left_weight, Py_ssize_t n_left
) noexcept nogil:
    return (
        min(n_left, self.node.n_rows - n_left) >= self.limits.min_rows
        and min(left_weight, fabs(self.node.weight - left_weight)) >= self.limits.min_weight
    )


cdef inline bint replace_if_better(BestSplit self, double score, Cut cut) noexcept nogil:
    """Let a candidate that has reached `min_score` take the lead, unless it loses a tie."""
    cdef Cut held = self.candidate.cut
    if not (
        score > self.candidate.score + self.candidate.tolerance
        or cut.scan < held.scan
        or cut.scan == held.scan and cut.code < held.code
    ):
        return False
    self.candidate.cut, self.candidate.score, self.candidate.gain = cut, score, score
    self.min_score = score + self.candidate.tolerance
    return True


cdef inline void update(BestSplit self, double score, uint32_t code) noexcept nogil:
    """For a candidate that is known to be within the limits."""
    if score >= self.min_score:
        replace_if_better(self, score, Cut(self.scan, code))


cdef inline void update_if_allowed(
    BestSplit self, double score, double left_weight, Py_ssize_t n_left, uint32_t code
) noexcept nogil:
    if score >= self.min_score:
        if is_large_enough(self, left_weight, n_left):
            replace_if_better(self, score, Cut(self.scan, code))
        else:
            self.refused_a_better = True


cdef inline void set_right(BestSplit self, const Node* node, const double* left) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(node.width):
        self.right[k] = node.total[k] - left[k]


cdef inline Sides start_sides(BestSplit self, const double* left) noexcept nogil:
    cdef bint is_limited = self.limits.min_rows or self.limits.min_weight > 0 or self.direction
    cdef bint is_quick = self.node.method == VIRTUAL and 0 < self.loader.n_statistics < 64
    return Sides(
        Summary(0, 0, left + 1, self.scan_rows), Summary(0, 0, self.right + 1, NULL),
        <void*>self.loader.criterion, self.node.n_rows, self.loader.has_proxy,
        is_quick and not is_limited,
    )


cdef inline int offer_sides(
    BestSplit self, Sides* sides, const double* left, const double* right, Py_ssize_t n_left,
    uint32_t code,
) except -1 nogil:
    """Ask the criterion about a candidate. These are the stats that `sides` was started on."""
    if not right[0] > 0 or not (sides.is_routine or self.screen(left, n_left, code)):
        return 0
    sides.left.weight, sides.left.n_rows = left[0], n_left
    sides.right.weight, sides.right.n_rows = right[0], sides.n_rows - n_left
    sides.right.rows = sides.left.rows + n_left
    cdef double score
    if sides.has_proxy:
        score = (<Criteria>sides.criterion).proxy_improvement(&sides.left, &sides.right)
    else:  # the default, with one call fewer
        score = -(<Criteria>sides.criterion).impurity(&sides.left) * left[0]
        score -= (<Criteria>sides.criterion).impurity(&sides.right) * right[0]
    if not score < self.min_score or (<Criteria>sides.criterion)._failed:
        self.judge_proxy(score, left, n_left, code)
    return 0


cdef inline int evaluate(
    const Kernel* kernel, BestSplit self, const Node* node, const double* left, Py_ssize_t n_left,
    uint32_t code,
) except -1 nogil:
    """Enter one candidate. Within a scan they must come in rising order of code."""
    cdef Sides sides
    if Kernel is Blocks:
        set_right(self, node, left)
        sides = start_sides(self, left)
        return offer_sides(self, &sides, left, self.right, n_left, code)
    else:
        update_if_allowed(self, gain(kernel, node, left), stats_weight(kernel, node, left), n_left, code)
        return poll(&self.watch, node.width) if Kernel is Gini or Kernel is Entropy else 0
