"""The exact log-rank statistic, in O(log T) for each threshold of a node with T event times.

At each of them, let d be the events, Y the weight at risk, and L the part of it on the left.

    statistic = (O − E)² / V,    V = Σ a L (Y − L),    a = d (Y − d) / (Y² (Y − 1))

O − E is a sum over the left rows: a row's event, less the node's cumulative hazard at its time.
So is Σ aLY. And Σ aL² is the sum of A(min(tᵢ, tⱼ)) over all pairs of left rows, where A is the
running sum of a. As a row joins the left side, prefix sums over time give its pairs at once.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from graftwood.criteria cimport Criteria, Summary
from graftwood.criteria.base cimport Block, register
from graftwood.criteria.blocks cimport score_inlined
from graftwood.memory cimport Buffer, reserve
from graftwood.simd cimport cloned_int, cloned_void
from graftwood.survival.life_table cimport EventTime, LifeTable, enter
from graftwood.survival.prefix_sums cimport Pair, PrefixSums, add_at, empty_sums

import numpy as np

from graftwood.survival.leaf import Risk

cdef enum:
    EXCESS, EXPECTED, N_STATISTICS  # O − E, and E

cdef double ROUNDING = 1e-11    # a variance below this share of Σ aLY is 0


cdef struct Running:
    # Sums over a node's event times, up to one of them.
    double hazard, a, aY


cdef struct Row:
    double share        # of the node's weight, so that no product overflows
    int32_t time        # how many of the node's event times it is at risk for
    int32_t is_event


cdef class LogRank(Criteria):
    """The two-sample log-rank statistic. `sample_data` holds each row's exit: see life_table.pxd.

    In Y − 1, which corrects for ties, 1 stands for the lightest row. So the unit of the weights
    does not matter, and whole numbers from 1 up act as repeated rows.
    """

    task = "regression"

    cdef LifeTable table
    cdef Buffer row_buffer, running_buffer, sum_buffer
    cdef Row* rows
    cdef Running* running
    cdef double[::1] variances  # by the number of rows on the left
    cdef Py_ssize_t n_times
    cdef double lightest

    def prepare(self, data):
        self.table = LifeTable(data.sample_data)
        self.row_buffer, self.running_buffer, self.sum_buffer = Buffer(), Buffer(), Buffer()
        self.rows = <Row*>reserve(self.row_buffer, len(data.y) * sizeof(Row))
        self.variances = np.empty(len(data.y) + 1)
        self.lightest = INFINITY
        cdef Py_ssize_t row
        for row in range(self.y.shape[0]):
            self.lightest = min(self.lightest, self.sample_weight[row] or INFINITY)

    def default_leaf(self):
        return Risk()

    cdef int start_node(self, const Summary* node) except? -1 nogil:
        cdef Py_ssize_t row, t
        cdef double scale = 1 / node.weight
        for row in node.rows[:node.n_rows]:
            self.rows[row].share = self.sample_weight[row] * scale
            enter(self.table, exit_of(self, row), self.rows[row].share)
        self.n_times = self.table.close()
        for row in node.rows[:node.n_rows]:
            self.rows[row].time = self.table.n_times_by[exit_of(self, row)]
            self.rows[row].is_event = ~exit_of(self, row) & 1

        self.running = <Running*>reserve(self.running_buffer, (self.n_times + 1) * sizeof(Running))
        cdef Running sums = Running(0, 0, 0)
        cdef EventTime at
        cdef double per_risk, aY
        self.running[0] = sums
        for t in range(1, self.n_times + 1):
            at = self.table.times[t]
            if at.at_risk > 0:  # a share can underflow
                per_risk = 1 / at.at_risk
                aY = at.survivors / (max(at.at_risk - self.lightest * scale, at.survivors) or 1)
                aY *= at.events * per_risk
                sums = Running(
                    sums.hazard + at.events * per_risk, sums.a + aY * per_risk, sums.aY + aY
                )
            self.running[t] = sums
        return 0

    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return N_STATISTICS

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[EXPECTED] = self.running[self.rows[row].time].hazard
        out[EXCESS] = self.rows[row].is_event - out[EXPECTED]

    cdef int start_scan(self, const Summary* node) except? -1 nogil:
        return find_variances(self, node)

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        cdef double excess = left.sums[EXCESS], variance = self.variances[left.n_rows]
        return excess / variance * excess if variance > 0 else -INFINITY

    cdef double level_key(self, const Summary* level) noexcept nogil:
        """Order a category's levels by their observed over their expected events."""
        return level.sums[EXCESS] / level.sums[EXPECTED] if level.sums[EXPECTED] else 0


cdef inline Py_ssize_t exit_of(LogRank self, Py_ssize_t row) noexcept nogil:
    return <Py_ssize_t>self.sample_data[row, 0]


cdef cloned_int find_variances(LogRank self, const Summary* node) except -1 nogil:
    cdef PrefixSums by_time = empty_sums(self.sum_buffer, self.n_times + 1)
    cdef double left = 0, aLY = 0, aLL = 0, weight = node.weight, A, with_others
    cdef Pair earlier   # of the left rows that leave earlier: their shares, and those times A
    cdef double* variances = &self.variances[0]
    cdef Py_ssize_t i
    cdef Row row
    for i in range(node.n_rows):
        row = self.rows[node.rows[i]]
        A = self.running[row.time].a
        earlier = add_at(by_time, row.time, Pair(row.share, row.share * A))
        with_others = earlier.second + A * (left - earlier.first)
        aLL += row.share * (2 * with_others + row.share * A)
        aLY += row.share * self.running[row.time].aY
        left += row.share
        variances[i + 1] = (aLY - aLL > ROUNDING * aLY) * weight * (aLY - aLL)
    return 0


cdef cloned_void score_block(void* criterion, const Block* block) noexcept nogil:
    score_inlined(
        criterion, block, <void*>LogRank.n_statistics, <void*>Criteria.impurity,
        <void*>LogRank.proxy_improvement,
    )


register(LogRank, score_block, True)
