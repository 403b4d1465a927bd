"""The exact log-rank statistic, in O(log T) for each threshold of a node with T event times.

At each of them, let d be the events, Y the weight at risk, and L the part of it on the left.

    statistic = (O − E)² / V,    V = Σ a L (Y − L),    a = d (Y − d) / (Y² (Y − 1))

O − E is a sum over the left rows: a row's event, less the node's cumulative hazard at its time.
So is Σ aLY. And Σ aL² is the sum of A(min(tᵢ, tⱼ)) over all pairs of left rows, where A is the
running sum of a. As a row joins the left side, prefix sums over time give its pairs at once.
Where many rows join between two thresholds, a plain sum over the times is quicker.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from graftwood.criteria cimport Criteria, Summary
from graftwood.custom cimport (
    Block, Buffer, cloned_void, inlined_void, prefetch, register, reserve, score_inlined,
)
from graftwood.survival.life_table cimport EventTime, LifeTable, enter
from graftwood.survival.prefix_sums cimport Pair, PrefixSums, add_at, clear, fetch_path, make_room

from graftwood.survival.leaf import Risk

cdef enum:
    EXCESS, EXPECTED, N_STATISTICS  # O − E, and E

cdef enum:
    TIMES_PER_ROW = 4   # summing over so many times costs a little less than pairing one row
    MAX_CACHED_TIMES = 1024     # past this, a scan waits for memory unless it fetches ahead
    ROWS_AHEAD = 8

cdef double ROUNDING = 1e-11    # a variance below this share of Σ aLY is 0


cdef struct Running:
    # Sums over a node's event times, up to one of them.
    double hazard, a, aY


cdef struct Terms:
    # Of the left side.
    double share, aLY, aLL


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
    cdef Buffer row_buffer, time_buffer, pair_buffer
    cdef Row* rows
    cdef Running* running
    cdef Py_ssize_t n_times
    cdef double lightest, weight

    # How far each way of finding the variance has come in this scan.
    cdef PrefixSums pairs
    cdef Terms paired
    cdef double* shares_by_time
    cdef Py_ssize_t n_paired, n_binned, n_times_summed

    def prepare(self, data):
        if data.sample_data is None:
            raise ValueError("sample_data must hold the order in which rows leave the study")
        self.table = LifeTable(data.sample_data[:, 0])
        self.row_buffer, self.time_buffer, self.pair_buffer = Buffer(), Buffer(), Buffer()
        self.rows = <Row*>reserve(self.row_buffer, len(data.y) * sizeof(Row))
        self.lightest = INFINITY
        cdef Py_ssize_t row
        cdef double penalties[2]    # a branch on being in the sample could not be predicted
        cdef double weight
        penalties[0], penalties[1] = 0, INFINITY
        for row in range(self.y.shape[0]):
            weight = self.sample_weight[row]
            self.lightest = min(self.lightest, weight + penalties[weight == 0])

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

        self.weight = node.weight
        make_room(&self.pairs, self.pair_buffer, self.n_times + 1)
        self.running = <Running*>reserve(
            self.time_buffer, (self.n_times + 1) * (sizeof(Running) + sizeof(double))
        )
        self.shares_by_time = <double*>(self.running + self.n_times + 1)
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
        self.n_paired = self.n_binned = self.n_times_summed = 0
        self.paired = Terms(0, 0, 0)
        return 0

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        if self.n_times > MAX_CACHED_TIMES and right.n_rows > 2 * ROWS_AHEAD:
            fetch_ahead(self, right.rows)
        cdef double excess = left.sums[EXCESS], variance = self.weight * variance_of(self, left)
        return excess / variance * excess if variance > 0 else -INFINITY

    cdef double level_key(self, const Summary* level) noexcept nogil:
        """Order a category's levels by their observed over their expected events."""
        return level.sums[EXCESS] / level.sums[EXPECTED] if level.sums[EXPECTED] else 0


cdef inline Py_ssize_t exit_of(LogRank self, Py_ssize_t row) noexcept nogil:
    return <Py_ssize_t>self.sample_data[row, 0]


cdef inline inlined_void fetch_ahead(LogRank self, const int32_t* coming) noexcept nogil:
    """Unless this is inlined, the C compiler drops it for having no effect."""
    cdef Py_ssize_t time = self.rows[coming[ROWS_AHEAD]].time
    prefetch(self.rows + coming[2 * ROWS_AHEAD])
    prefetch(self.running + time)
    fetch_path(self.pairs, time)


cdef inline double variance_of(LogRank self, const Summary* left) noexcept nogil:
    """In shares. Thresholds come in rising order, and each takes the cheaper of two ways."""
    cdef Terms terms
    if self.n_times_summed + self.n_times <= TIMES_PER_ROW * (left.n_rows - self.n_paired):
        self.n_times_summed += self.n_times
        terms = terms_by_time(self, left)
    else:
        self.n_times_summed = 0
        terms = terms_by_pairs(self, left)
    return terms.aLY - terms.aLL if terms.aLL < (1 - ROUNDING) * terms.aLY else 0


cdef inline Terms terms_by_pairs(LogRank self, const Summary* left) noexcept nogil:
    """O(log T) for each row that has joined the left side."""
    cdef Terms terms = self.paired
    cdef Pair earlier   # of the left rows that leave earlier: their shares, and those times A
    cdef Running sums
    cdef double share, with_others
    cdef Py_ssize_t row
    if self.n_paired == 0:
        clear(self.pairs)
    for row in left.rows[self.n_paired:left.n_rows]:
        share, sums = self.rows[row].share, self.running[self.rows[row].time]
        earlier = add_at(self.pairs, self.rows[row].time, Pair(share, share * sums.a))
        with_others = earlier.second + sums.a * (terms.share - earlier.first)
        terms = Terms(
            terms.share + share, terms.aLY + share * sums.aY,
            terms.aLL + share * (2 * with_others + share * sums.a),
        )
    self.paired, self.n_paired = terms, left.n_rows
    return terms


cdef inline Terms terms_by_time(LogRank self, const Summary* left) noexcept nogil:
    """O(1) for each row and O(T) for the threshold, which suits a feature with few values."""
    cdef double* shares = self.shares_by_time
    cdef Terms terms = Terms(0, 0, 0)
    cdef Py_ssize_t row, t
    if self.n_binned == 0:
        memset(shares, 0, (self.n_times + 1) * sizeof(double))
    for row in left.rows[self.n_binned:left.n_rows]:
        shares[self.rows[row].time] += self.rows[row].share
    self.n_binned = left.n_rows
    for t in range(self.n_times, 0, -1):
        terms.aLY += shares[t] * self.running[t].aY
        terms.aLL += shares[t] * self.running[t].a * (2 * terms.share + shares[t])
        terms.share += shares[t]
    return terms


cdef cloned_void score_block(void* criterion, const Block* block) noexcept nogil:
    score_inlined(
        criterion, block, <void*>LogRank.n_statistics, <void*>Criteria.impurity,
        <void*>LogRank.proxy_improvement,
    )


register(LogRank, score_block, True)
