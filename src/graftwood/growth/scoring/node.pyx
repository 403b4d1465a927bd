"""Lay out the statistics of a node's rows side by side, ready to be summed in any order."""

cimport cython
from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport fabs, frexp, isnan, ldexp, log2
from libc.string cimport memset

from graftwood.criteria.base cimport SUMS, WEIGHT, stride_for
from graftwood.growth.data.sorting cimport avx2
from graftwood.growth.simd.sums cimport total_two_classes
from graftwood.memory cimport reserve

from graftwood.criteria import GiniIndex

ROUNDING = 1e-12

cdef double ALL_WHOLE = 2.0**52     # adding this rounds a smaller number to a whole one

for count in range(1, N_TABULATED_LOGS):
    tabulated_logs[count] = count * log2(count)


cdef double checked(Criteria criterion, double result) except? -1 nogil:
    if criterion._failed or isnan(result):
        with gil:
            raise ValueError("its result is NaN.")
    return result


cdef double unit_for(double largest) noexcept nogil:
    """A power of two to divide by, if squares and products of such numbers could overflow."""
    cdef int exponent
    frexp(largest, &exponent)
    return ldexp(1, max(exponent - 1, -1000)) if abs(exponent) > 40 else 1


@cython.final
cdef class NodeLoader:
    def __init__(
        self, const double[:, ::1] y, Py_ssize_t n_classes, Method method, bint is_monotonic
    ):
        self.y, self.n_classes, self.is_monotonic = y, n_classes, is_monotonic
        self.method = self.node.method = method
        self.traits, self.kept_traits.has_bound, self.width = &self.kept_traits, True, n_classes + 3
        self.stats, self.total, self.indices = Buffer(), Buffer(), Buffer()
        self.row_table = RowTable(y)

    cdef int use(self, Criteria criterion) except -1:
        """Take one tree's copy of the criterion. The kernels need none."""
        self.criterion = criterion
        if self.method == BLOCKS:
            self.n_statistics, self.kept_traits = criterion.n_statistics(), criterion._traits
            self.is_gini = type(criterion) is GiniIndex and not self.is_monotonic
            self.sums_y = self.is_monotonic and not self.traits.has_monotonic_value
            self.width = stride_for(self.n_statistics + self.sums_y)
            self.row_table.use(criterion, self.width, (SUMS + self.n_statistics) * self.sums_y)
        return 0

    cdef Py_ssize_t list_samples(
        self, const double* weights, Sample* samples, double* weight_unit
    ) noexcept nogil:
        """List the rows that have weight, and return how many there are."""
        cdef Py_ssize_t i, n_rows = 0
        cdef const double* classes = &self.y[0, 0]
        cdef double heaviest = 0, fraction = 0
        for i in range(self.y.shape[0]):
            samples[n_rows] = Sample(weights[i], i, <int>classes[i] if self.method < SQUARES else 0)
            n_rows += weights[i] > 0
            heaviest = max(heaviest, weights[i])
            fraction = max(fraction, fabs(weights[i] - (weights[i] + ALL_WHOLE - ALL_WHOLE)))
        self.has_whole_weights = fraction == 0 and heaviest < 1 << 20
        weight_unit[0] = unit_for(heaviest) if self.method != BLOCKS else 1
        for i in range(n_rows if weight_unit[0] != 1 else 0):
            samples[i].weight = max(samples[i].weight / weight_unit[0], DBL_MIN)
        return n_rows

    cdef int load(
        self, Sample* samples, Py_ssize_t n_rows, Py_ssize_t n_labels, double unit
    ) except -1 nogil:
        """Make these samples the node. Labels are below `n_labels`; a unit of 0 is chosen here."""
        cdef Node* node = &self.node
        node.samples, node.n_rows, node.method, node.unit = samples, n_rows, self.method, unit or 1
        if self.method < SQUARES:
            load_classes(self, node, n_labels)
        elif self.method == SQUARES and n_rows == 1:
            node.weight, node.impurity, node.is_pure = samples.weight, 0, True
        elif self.method == SQUARES:
            load_residuals(self, node, unit)
        else:
            load_statistics(self, node)
        node.cost = node.weight * node.impurity
        node.tolerance = ROUNDING * fabs(node.cost)
        if node.method == GINI or node.method == ENTROPY:  # their gains subtract sums of weights
            node.tolerance += ROUNDING / 100 * node.weight
        return 0

    cdef void load_weight(self, Sample* samples, Py_ssize_t n_rows) noexcept nogil:
        """For a node that will not be searched."""
        cdef Py_ssize_t i
        self.node.samples, self.node.n_rows, self.node.weight = samples, n_rows, 0
        for i in range(n_rows):
            self.node.weight += samples[i].weight

    cdef double predicted(self, const Summary* rows) except? -1 nogil:
        """The value that monotonic constraints bound, for the node or one side of it."""
        if self.sums_y:
            return rows.sums[self.n_statistics] / rows.weight
        return checked(self.criterion, self.criterion.monotonic_value(rows))


cdef inline int load_classes(NodeLoader self, Node* node, Py_ssize_t n_labels) except -1 nogil:
    cdef double* total = <double*>reserve(self.total, 4 * (n_labels + 1) * sizeof(double))
    cdef Py_ssize_t label
    cdef double share, weight = 0, impurity = 0
    if n_labels == 2:
        if avx2 and self.has_whole_weights:  # so the order of additions cannot show
            total_two_classes(node.samples, node.n_rows, total)
        else:
            total_classes(node.samples, node.n_rows, 2, total)
        n_labels = 2 - (total[0] == 0 or total[1] == 0)
        total[0] += total[1] if n_labels == 1 else 0
    else:
        total_classes(node.samples, node.n_rows, n_labels, total)
        n_labels = drop_absent_classes(self, node, n_labels, total)
    for label in range(n_labels):
        weight += total[label]
    node.width, node.total, node.weight, node.is_pure = n_labels, total, weight, n_labels == 1
    if n_labels == 2 and self.method == GINI:
        node.method, node.gain_scale = TWO_CLASSES, 2 * weight
        node.residuals[0], node.residuals[1] = -total[1] / weight, total[0] / weight
        impurity = -2 * node.residuals[0] * node.residuals[1]
    elif n_labels > 1:
        node.shares, node.gain_scale = total + n_labels, weight
        for label in range(n_labels):
            share = total[label] / weight
            total[n_labels + label] = share
            impurity += share * (1 - share if self.method == GINI else -log2(max(share, DBL_MIN)))
    node.impurity = impurity
    return 0


cdef inline void total_classes(
    const Sample* samples, Py_ssize_t n, Py_ssize_t n_labels, double* total
) noexcept nogil:
    # Four copies of the totals, so that additions to a common class do not wait for one another.
    cdef Py_ssize_t i, last_copy = 3 if n > 4 * n_labels else 0
    memset(total, 0, (last_copy + 1) * n_labels * sizeof(double))
    for i in range(n):
        total[(i & last_copy) * n_labels + samples[i].label] += samples[i].weight
    for i in range(n_labels if last_copy else 0):
        total[i] += total[n_labels + i] + total[2 * n_labels + i] + total[3 * n_labels + i]


cdef inline Py_ssize_t drop_absent_classes(
    NodeLoader self, Node* node, Py_ssize_t n_labels, double* total
) except -1 nogil:
    cdef int32_t* new_label = <int32_t*>reserve(self.indices, n_labels * sizeof(int32_t))
    cdef Sample* samples = node.samples
    cdef Py_ssize_t i, n_present = 0
    cdef double weight
    for i in range(n_labels):
        weight = total[i]
        new_label[i], total[n_present] = n_present, weight
        n_present += weight > 0
    if 1 < n_present < n_labels:
        for i in range(node.n_rows):
            samples[i].label = new_label[samples[i].label]
    return n_present


cdef int load_residuals(NodeLoader self, Node* node, double unit) except -1 nogil:
    """Centre in two steps, first on one of the rows, so that an offset costs no digits."""
    cdef const Sample* samples = node.samples
    cdef const double* y = &self.y[0, 0]
    cdef double* stats = <double*>reserve(self.stats, 3 * (node.n_rows + 3) * sizeof(double))
    cdef double* total = stats + 3 * node.n_rows
    cdef double scale = 1 / unit if unit else 1, origin = y[samples[0].row] * scale
    cdef double residual, weighted, weight = samples[0].weight, mean = 0, squares = 0, reach = 0
    cdef Py_ssize_t i
    stats[1] = 0
    for i in range(1, node.n_rows):
        residual = y[samples[i].row] * scale - origin
        stats[3 * i + 1] = residual
        weight += samples[i].weight
        mean += samples[i].weight * residual
        reach = max(reach, fabs(residual))
    if unit == 0 and reach and not 1e-60 < reach < 1e60:
        node.unit = unit_for(min(reach, DBL_MAX))
        return load_residuals(self, node, node.unit)
    node.weight, node.impurity, node.is_pure = weight, 0, reach == 0
    if node.is_pure:
        return 0
    mean /= weight
    for i in range(node.n_rows):
        residual = stats[3 * i + 1] - mean
        weighted = samples[i].weight * residual
        stats[3 * i], stats[3 * i + 1] = samples[i].weight, weighted
        stats[3 * i + 2] = weighted * residual
        squares += weighted * residual
    total[0], total[1], total[2] = weight, 0, squares
    node.width, node.stats, node.total = 3, stats, total
    node.impurity, node.gain_scale = squares / weight, weight
    return 0


cdef int load_statistics(NodeLoader self, Node* node) except -1 nogil:
    cdef Py_ssize_t i, n_rows = node.n_rows
    cdef double* total = <double*>reserve(self.total, self.width * sizeof(double))
    cdef int32_t* rows = <int32_t*>reserve(self.indices, n_rows * sizeof(int32_t))
    cdef Summary summary = Summary(0, n_rows, total + SUMS, rows)
    cdef bint is_fresh = not self.row_table.is_filled
    for i in range(n_rows):
        rows[i] = node.samples[i].row
    if is_fresh:
        memset(total, 0, self.width * sizeof(double))
        for i in range(n_rows):
            summary.weight += node.samples[i].weight
        self.criterion._start_node(&summary, self.seed)
        self.row_table.fill(rows, n_rows)
        checked(self.criterion, 0)
        self.kept_traits.depends_on_node = self.criterion._traits.depends_on_node
    node.stats = self.row_table.fetch(node.samples, n_rows, is_fresh, total)
    node.entries, node.spans = <Entry*>self.row_table.entries.data, <Span*>self.row_table.spans.data
    node.width, node.total, node.rows = self.width, total, rows
    node.weight = summary.weight = total[WEIGHT]
    if not is_fresh:
        self.criterion._start_node(&summary, self.seed)
    node.impurity = 0
    if not self.traits.is_split_score:
        node.impurity = checked(self.criterion, self.criterion.impurity(&summary))
    node.is_pure = self.traits.has_bound and node.impurity <= 0 or has_one_response(self, node)
    return 0


cdef bint has_one_response(NodeLoader self, const Node* node) except -1 nogil:
    """Whether the rows agree in y and the extra data, and any impurity is mere rounding."""
    cdef Py_ssize_t i, k, row, first = node.rows[0]
    cdef double size = 0
    for k in range(self.y.shape[1]):
        size = max(size, fabs(self.y[first, k]) * max(1.0, fabs(self.y[first, k])))
    if fabs(node.impurity) > SLACK_IN_TOLERANCES * ROUNDING * size:
        return False
    for i in range(1, node.n_rows):
        row = node.rows[i]
        for k in range(self.y.shape[1]):
            if self.y[row, k] != self.y[first, k]:
                return False
        for k in range(self.criterion.sample_data.shape[1]):
            if self.criterion.sample_data[row, k] != self.criterion.sample_data[first, k]:
                return False
    # With no impurity to show it, statistics may still differ by X.
    return not self.traits.is_split_score or has_one_statistic(self, node)


cdef bint has_one_statistic(NodeLoader self, const Node* node) except -1 nogil:
    cdef Py_ssize_t i, k, n_weighted = self.n_statistics - self.criterion.n_counts()
    cdef const double* row
    cdef double first
    for k in range(SUMS, SUMS + n_weighted):
        first = node.stats[k] / node.stats[WEIGHT]
        for i in range(1, node.n_rows):
            row = node.stats + i * node.width
            if fabs(row[k] / row[WEIGHT] - first) > ROUNDING * fabs(first):
                return False
    return True
