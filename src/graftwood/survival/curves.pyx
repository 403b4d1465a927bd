"""The Nelson–Aalen and Kaplan–Meier curves of leaves, and their means over a forest.

A leaf's curves are kept as steps at its own event times, so no work is done at the other times.
Times are given by rank among the table's event times, from 1; rank 0 is before them all.
"""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t

from graftwood.custom cimport Buffer, Watch, poll, reserve
from graftwood.survival.life_table cimport EventTime, LifeTable, enter

import numpy as np

cdef enum:
    STEPS_PER_SEARCH = 8    # a binary search costs about as much as adding up this many steps

cdef double HALF = 0.5 + 1e-12  # a curve that falls to just a half may be rounded up


cdef struct Step:
    Py_ssize_t rank
    double hazard, survival
    double area     # under the survival curve, up to this step


cdef struct Curve:
    Py_ssize_t start, n_steps   # after the step at `start`, which has rank 0


def leaf_risks(
    exits, const double[:] weights, const int32_t[:] rows, const int32_t[:] starts,
    const int32_t[:] stops,
):
    """For each leaf, the sum of its cumulative hazard over all the table's event times."""
    cdef LifeTable table = LifeTable(exits)
    cdef const double[:] exit = exits
    result = np.zeros(starts.shape[0])
    cdef double[::1] risks = result
    cdef Py_ssize_t leaf, i
    cdef EventTime at
    with nogil:
        for leaf in range(starts.shape[0]):
            for i in range(starts[leaf], stops[leaf]):
                enter(table, <Py_ssize_t>exit[rows[i]], weights[rows[i]])
            for i in range(table.close()):
                at = table.times[i + 1]
                risks[leaf] += at.events / at.at_risk * (table.last_rank + 1 - at.rank)
    return result


@cython.final
cdef class LeafCurves:
    """The curves of every leaf of some trees. Any number of threads may use it at once.

    Its methods take `leaves` of shape (n_rows, n_trees), with −1 where a tree has no say, and
    write a result for each row to `out`. A row with no trees gets NaN.
    """

    cdef readonly object event_times
    cdef const double[::1] times    # by rank
    cdef Py_ssize_t[::1] first_leaves
    cdef Buffer curve_buffer, step_buffer
    cdef Curve* curves
    cdef Step* steps
    cdef Py_ssize_t n_steps

    def __init__(self, leaf_rows, exits, event_times):
        """`leaf_rows` has the leaves and the weights of each tree."""
        self.event_times, self.times = event_times, np.r_[0, event_times]
        self.curve_buffer, self.step_buffer = Buffer(), Buffer()
        cdef LifeTable table = LifeTable(exits)
        first_leaves, n_leaves = [], 0
        for leaves, weights in leaf_rows:
            self.add_tree(n_leaves, table, exits, weights, leaves)
            first_leaves.append(n_leaves)
            n_leaves += len(leaves.starts)
        self.first_leaves = np.array(first_leaves, np.intp)

    cdef int add_tree(
        self, Py_ssize_t first, LifeTable table, const double[:] exits, const double[::1] weights,
        leaves,
    ) except -1:
        cdef const int32_t[::1] rows = leaves.rows, starts = leaves.starts, stops = leaves.stops
        cdef Py_ssize_t leaf, i, n_leaves = starts.shape[0]
        self.curves = <Curve*>reserve(self.curve_buffer, (first + n_leaves) * sizeof(Curve))
        with nogil:
            for leaf in range(n_leaves):
                for i in range(starts[leaf], stops[leaf]):
                    enter(table, <Py_ssize_t>exits[rows[i]], weights[rows[i]])
                self.curves[first + leaf] = Curve(self.n_steps, table.close())
                self.append(table.times, self.curves[first + leaf].n_steps)
        return 0

    cdef int append(self, const EventTime* times, Py_ssize_t n_times) except -1 nogil:
        self.steps = <Step*>reserve(self.step_buffer, (self.n_steps + n_times + 1) * sizeof(Step))
        cdef Step step = Step(0, 0, 1, 0)
        cdef EventTime at
        self.steps[self.n_steps] = step
        for at in times[1:n_times + 1]:
            step = Step(
                at.rank, step.hazard + at.events / at.at_risk,
                step.survival * (at.survivors / at.at_risk),
                self.area(&step, self.times[at.rank]),
            )
            self.n_steps += 1
            self.steps[self.n_steps] = step
        self.n_steps += 1
        return 0

    cdef inline double area(self, const Step* step, double time) noexcept nogil:
        return step.area + step.survival * (time - self.times[step.rank])

    cdef Py_ssize_t gather(self, const int32_t[:] leaves, Curve* out) noexcept nogil:
        cdef Py_ssize_t tree, n_voters = 0
        for tree in range(leaves.shape[0]):
            if leaves[tree] >= 0:
                out[n_voters] = self.curves[self.first_leaves[tree] + leaves[tree]]
                n_voters += 1
        return n_voters

    cdef inline const Step* step_at(self, Curve curve, Py_ssize_t rank) noexcept nogil:
        cdef const Step* step = self.steps + curve.start
        cdef Py_ssize_t half, n_left = curve.n_steps + 1
        while n_left > 1:
            half = n_left >> 1
            step += half * (step[half].rank <= rank)
            n_left -= half
        return step

    def evaluate(
        self, const int32_t[:, :] leaves, double[:, ::1] out, const Py_ssize_t[::1] ranks,
        bint is_survival,
    ):
        """The mean survival, or cumulative hazard, at rising `ranks`."""
        cdef Py_ssize_t row, k, n_voters, n_columns = ranks.shape[0]
        widths = np.diff(ranks, prepend=-1, append=self.times.shape[0] - 1)
        cdef const int32_t[::1] column_of = np.arange(n_columns + 1, dtype=np.int32).repeat(widths)
        # Each column's change from the one before. The last holds what comes after them all.
        cdef double[::1] changes = np.empty(n_columns + 1)
        cdef Buffer buffer = Buffer()
        cdef Curve* voters = <Curve*>reserve(buffer, leaves.shape[1] * sizeof(Curve))
        cdef Curve curve
        cdef const Step* step
        cdef const Step* following
        cdef Watch watch = Watch(0, 0)
        with nogil:
            for row in range(leaves.shape[0]):
                n_voters = self.gather(leaves[row], voters)
                changes[:] = 0
                for curve in voters[:n_voters]:
                    step = self.steps + curve.start
                    if curve.n_steps > STEPS_PER_SEARCH * n_columns:
                        for k in range(n_columns):
                            following = self.step_at(curve, ranks[k])
                            changes[k] += change(step, following, is_survival)
                            step = following
                    else:
                        for _ in range(curve.n_steps):
                            changes[column_of[step[1].rank]] += change(step, step + 1, is_survival)
                            step += 1
                    changes[n_columns] += step.survival
                accumulate(&changes[0], n_columns, n_voters, is_survival, &out[row, 0])
                poll(&watch, n_voters + n_columns)

    def medians(self, const int32_t[:, :] leaves, double[::1] out):
        """The first time at which the mean survival is a half or less; infinity if none is."""
        cdef Py_ssize_t row, n_voters, low, high, middle, never = self.times.shape[0]
        cdef Buffer buffer = Buffer()
        cdef Curve* voters = <Curve*>reserve(buffer, leaves.shape[1] * sizeof(Curve))
        cdef Curve curve
        cdef double total
        cdef Watch watch = Watch(0, 0)
        with nogil:
            for row in range(leaves.shape[0]):
                n_voters, low, high = self.gather(leaves[row], voters), 1, never
                while low < high:
                    middle, total = (low + high) >> 1, 0
                    for curve in voters[:n_voters]:
                        total += self.step_at(curve, middle).survival
                    low, high = (low, middle) if total <= HALF * n_voters else (middle + 1, high)
                    poll(&watch, n_voters)
                out[row] = NAN if not n_voters else self.times[low] if low < never else INFINITY

    def areas(self, const int32_t[:, :] leaves, double[::1] out, double horizon):
        """The area under the mean survival curve, from 0 to the horizon."""
        cdef Py_ssize_t row, n_voters, rank = np.searchsorted(self.times, horizon, "right") - 1
        cdef Buffer buffer = Buffer()
        cdef Curve* voters = <Curve*>reserve(buffer, leaves.shape[1] * sizeof(Curve))
        cdef Curve curve
        cdef double total
        with nogil:
            for row in range(leaves.shape[0]):
                n_voters, total = self.gather(leaves[row], voters), 0
                for curve in voters[:n_voters]:
                    total += self.area(self.step_at(curve, rank), horizon)
                out[row] = min(total / n_voters, horizon) if n_voters else NAN


cdef inline double change(const Step* before, const Step* after, bint is_survival) noexcept nogil:
    return before.survival - after.survival if is_survival else after.hazard - before.hazard


cdef void accumulate(
    const double* changes, Py_ssize_t n, Py_ssize_t n_voters, bint is_survival, double* out
) noexcept nogil:
    """Survival is summed from the end and divided by its own start, so that 0 and 1 are exact."""
    cdef Py_ssize_t k
    cdef double total = 0
    if is_survival:
        for k in reversed(range(n)):
            total += changes[k + 1]
            out[k] = total
        total += changes[0]
    else:
        for k in range(n):
            total += changes[k]
            out[k] = total
        total = n_voters
    for k in range(n):
        out[k] /= total     # NaN if there are no voters
