"""Keep the best allowed split among the candidates of a node.

Scores that differ only by rounding are ties, and the earliest cut wins them. So the winner does not
depend on the order in which sums were taken, or on the search path that found it.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport fabs

from graftwood.criteria.base cimport Summary
from graftwood.criteria.vectorised cimport NumpyCriteria
from graftwood.growth.node cimport BATCHED, VIRTUAL, checked
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve

cdef enum:
    QUEUE_DOUBLES = 1 << 15     # a batch and NumPy's temporaries should stay in the cache


@cython.final
cdef class Contest:
    def __init__(self, NodeLoader loader):
        self.loader, self.node = loader, &loader.node
        self.scratch, self.queued_cuts = Buffer(), Buffer()
        self.queued_tallies, self.queued_costs = Buffer(), Buffer()

    cdef int reset(self) except -1 nogil:
        # The inlined gains are never negative, and their tests multiply by the bar.
        cdef double lowest = -DBL_MAX if self.node.method >= VIRTUAL else -self.node.weight
        self.leader = Leader(Cut(-1, 0), lowest, lowest)
        self.refused_a_better, self.scan_rows = False, self.node.rows
        self.n_queued = self.leader_n_left = 0
        reserve(self.scratch, 2 * self.node.width * sizeof(double))
        return 0

    cdef void start_trial(self, int32_t trial, int direction) noexcept nogil:
        self.trial, self.direction = trial, direction
        self.bar = self.leader.score + (
            noise(self) if trial > self.leader.cut.trial else -noise(self)
        )

    cdef void judge(
        self, double score, double left_weight, Py_ssize_t n_left, uint32_t code
    ) noexcept nogil:
        """Decide on a candidate whose score has reached the bar."""
        if is_large_enough(self, left_weight, n_left):
            challenge(self, score, Cut(self.trial, code))
        else:
            self.refused_a_better = True

    cdef int judge_virtual(self, const double* left, Py_ssize_t n_left, uint32_t code) except -1 nogil:
        if not (
            left[0] < self.node.weight
            and is_large_enough(self, left[0], n_left)
            and (self.direction == 0 or is_monotonic(self, left))
        ):
            return 0
        if self.node.method == BATCHED:
            return enqueue(self, left, code)
        cdef Summary left_side = Summary(left[0], n_left, left + 1, self.scan_rows)
        cdef Summary right_side = rest(self, left, n_left)
        cdef double score = self.loader.criterion.proxy_improvement(&left_side, &right_side)
        cdef Py_ssize_t k
        if score != score or self.loader.criterion._failed:
            checked(self.loader.criterion, score)
        if score >= self.bar and challenge(self, score, Cut(self.trial, code)):
            self.leader_n_left = n_left
            for k in range(self.node.width):
                (<double*>self.scratch.data)[self.node.width + k] = left[k]
        return poll(&self.watch, self.node.n_rows if self.loader.needs_rows else 1)

    cdef double virtual_gain(
        self, const double* before, Py_ssize_t n_before, const double* after, Py_ssize_t n_after
    ) except? -1 nogil:
        """The gain of a split with `before` on the left, and all but `after` on the right."""
        cdef Summary left = Summary(before[0], n_before, before + 1, self.scan_rows)
        cdef Summary right = rest(self, after, n_after)
        cdef double result = self.node.cost
        if left.n_rows:
            result -= left.weight * self.loader.criterion.impurity(&left)
        if right.n_rows and right.weight > 0:
            result -= right.weight * self.loader.criterion.impurity(&right)
        if result != result or self.loader.criterion._failed:
            checked(self.loader.criterion, result)
        return result

    cdef int settle(self) except -1 nogil:
        """Work out a new leader's gain. It can be costly, so it waits for the end of a scan."""
        cdef const double* left = <double*>self.scratch.data + self.node.width
        if self.leader_n_left:
            self.leader.gain = self.virtual_gain(left, self.leader_n_left, left, self.leader_n_left)
            self.leader_n_left = 0
        return 0

    cdef int flush(self) except -1 nogil:
        """Score the candidates that are waiting for NumPy."""
        cdef Py_ssize_t i, n_queued = self.n_queued
        if n_queued == 0:
            return 0
        cdef double* costs = <double*>reserve(self.queued_costs, 2 * n_queued * sizeof(double))
        cdef double score
        self.n_queued = 0
        (<NumpyCriteria>self.loader.criterion).costs(
            <double*>self.queued_tallies.data, 2 * n_queued, self.node.width, costs
        )
        for i in range(n_queued):
            score = self.node.cost - costs[2 * i] - costs[2 * i + 1]
            if not score <= self.leader.score:
                checked(self.loader.criterion, score)
                challenge(self, score, (<Cut*>self.queued_cuts.data)[i])
        return poll(&self.watch, 10 * n_queued)


cdef inline double noise(Contest self) noexcept nogil:
    # A proxy's units are unknown, so its own size has to stand in for the node's cost.
    if self.node.method == VIRTUAL:
        return 1e-12 * min(fabs(self.leader.score), DBL_MAX)
    return self.node.noise


cdef inline bint challenge(Contest self, double score, Cut cut) noexcept nogil:
    cdef Cut held = self.leader.cut
    cdef bint is_earlier = cut.trial < held.trial or cut.trial == held.trial and cut.code < held.code
    if not (is_earlier or score > self.leader.score + noise(self)):
        return False
    self.leader = Leader(cut, score, score)
    self.bar = score + noise(self)
    return True


cdef inline bint is_large_enough(Contest self, double left_weight, Py_ssize_t n_left) noexcept nogil:
    return (
        min(n_left, self.node.n_rows - n_left) >= self.limits.min_rows
        and min(left_weight, fabs(self.node.weight - left_weight)) >= self.limits.min_weight
    )


cdef inline bint is_monotonic(Contest self, const double* left) noexcept nogil:
    cdef Py_ssize_t last = self.node.width - 1
    cdef double left_mean = left[last] / left[0]
    cdef double right_mean = (self.node.total[last] - left[last]) / (self.node.weight - left[0])
    cdef double slack = 1e-14 * (fabs(left_mean) + fabs(right_mean))
    return (
        (right_mean - left_mean) * self.direction >= -slack
        and min(left_mean, right_mean) >= self.limits.lowest_mean - slack
        and max(left_mean, right_mean) <= self.limits.highest_mean + slack
    )


cdef inline Summary rest(Contest self, const double* left, Py_ssize_t n_left) noexcept nogil:
    cdef double* right = <double*>self.scratch.data
    cdef Py_ssize_t k
    for k in range(self.node.width):
        right[k] = self.node.total[k] - left[k]
    return Summary(right[0], self.node.n_rows - n_left, right + 1, self.scan_rows + n_left)


cdef inline int enqueue(Contest self, const double* left, uint32_t code) except -1 nogil:
    cdef Py_ssize_t k, width = self.node.width, n_queued = self.n_queued + 1
    cdef Cut* cuts = <Cut*>reserve(self.queued_cuts, n_queued * sizeof(Cut))
    cdef double* sides = <double*>reserve(self.queued_tallies, 2 * n_queued * width * sizeof(double))
    sides += 2 * self.n_queued * width
    for k in range(width):
        sides[k], sides[width + k] = left[k], self.node.total[k] - left[k]
    cuts[self.n_queued] = Cut(self.trial, code)
    self.n_queued = n_queued
    return self.flush() if 2 * n_queued * width >= QUEUE_DOUBLES else 0
