"""Keep the best allowed split among the candidates of a node.

Scores that differ only by rounding are ties, and the earliest cut wins them. So the winner does not
depend on the order in which sums were taken, or on the search path that found it.
"""

cimport cython
from libc.string cimport memcpy

from graftwood.criteria.vectorised cimport NumpyCriteria
from graftwood.growth.data.sorting cimport position_of
from graftwood.growth.scoring.node cimport BATCHED, checked

cdef enum:
    QUEUE_DOUBLES = 1 << 15     # a batch and NumPy's temporaries should stay in the cache


@cython.final
cdef class BestSplit:
    def __init__(self, NodeLoader loader):
        self.loader, self.node = loader, &loader.node
        self.scratch_buffer, self.row_buffer, self.queued_cuts = Buffer(), Buffer(), Buffer()
        self.queued_stats, self.queued_costs = Buffer(), Buffer()

    cdef int announce_scan(self, const Key* keys) except -1 nogil:
        """Show the criterion the node's rows in the order of the keys."""
        cdef const Node* node = self.node
        cdef int32_t* rows = <int32_t*>reserve(self.row_buffer, node.n_rows * sizeof(int32_t))
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            rows[i] = node.rows[position_of(keys[i])]
        self.scan_rows = rows
        cdef Summary summary = Summary(node.weight, node.n_rows, node.total + 1, rows)
        self.loader.criterion.start_scan(&summary)
        return 0

    cdef int screen(self, const double* left, Py_ssize_t n_left, uint32_t code) except -1 nogil:
        """Return whether a candidate is to be put to the criterion now."""
        if not is_large_enough(self, left[0], n_left):
            return False
        if self.direction and not is_monotonic(self, left):
            return False
        if self.node.method == BATCHED:
            enqueue(self, left, code)
            return False
        # With no statistics, the criterion may read every row.
        poll(&self.watch, self.loader.n_statistics or self.node.n_rows)
        return True

    cdef int judge_proxy(
        self, double score, const double* left, Py_ssize_t n_left, uint32_t code
    ) except -1 nogil:
        if replace_if_better(self, checked(self.loader.criterion, score), Cut(self.scan, code)):
            # A proxy's units are unknown, so its own size has to stand in for the node's cost.
            self.candidate.tolerance = 1e-12 * min(fabs(score), DBL_MAX)
            self.pending_n_left = n_left
            memcpy(self.pending_left, left, self.node.width * sizeof(double))
        return 0

    cdef double virtual_gain(
        self, const double* before, Py_ssize_t n_before, const double* after, Py_ssize_t n_after
    ) except? -1 nogil:
        """The gain of a split with `before` on the left, and all but `after` on the right."""
        cdef Summary left = Summary(before[0], n_before, before + 1, self.scan_rows)
        set_right(self, self.node, after)
        cdef Summary right = Summary(
            self.right[0], self.node.n_rows - n_after, self.right + 1, self.scan_rows + n_after
        )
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
        cdef const double* left = self.pending_left
        if self.pending_n_left:
            self.candidate.gain = self.virtual_gain(left, self.pending_n_left, left, self.pending_n_left)
            self.pending_n_left = 0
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
            <double*>self.queued_stats.data, 2 * n_queued, self.node.width, costs
        )
        for i in range(n_queued):
            score = self.node.cost - costs[2 * i] - costs[2 * i + 1]
            if not score <= self.candidate.score:
                checked(self.loader.criterion, score)
                replace_if_better(self, score, (<Cut*>self.queued_cuts.data)[i])
        return poll(&self.watch, 10 * n_queued)


cdef inline bint is_monotonic(BestSplit self, const double* left) noexcept nogil:
    cdef Py_ssize_t last = self.node.width - 1
    cdef double left_mean = left[last] / left[0], right_mean = self.right[last] / self.right[0]
    cdef double slack = 1e-14 * (fabs(left_mean) + fabs(right_mean))
    return (
        (right_mean - left_mean) * self.direction >= -slack
        and min(left_mean, right_mean) >= self.limits.lowest_mean - slack
        and max(left_mean, right_mean) <= self.limits.highest_mean + slack
    )


cdef inline int enqueue(BestSplit self, const double* left, uint32_t code) except -1 nogil:
    cdef Py_ssize_t k, width = self.node.width, n_queued = self.n_queued + 1
    cdef Cut* cuts = <Cut*>reserve(self.queued_cuts, n_queued * sizeof(Cut))
    cdef double* sides = <double*>reserve(self.queued_stats, 16 * n_queued * width)
    sides += 2 * self.n_queued * width
    for k in range(width):
        sides[k], sides[width + k] = left[k], self.right[k]
    cuts[self.n_queued] = Cut(self.scan, code)
    self.n_queued = n_queued
    return self.flush() if 2 * n_queued * width >= QUEUE_DOUBLES else 0
