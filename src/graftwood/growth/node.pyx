"""Lay out the statistics of a node's rows side by side, ready to be summed in any order."""

cimport cython
from libc.math cimport fabs, frexp, isnan, ldexp, log2
from libc.string cimport memset

from graftwood.criteria.base cimport Summary
from graftwood.memory cimport reserve

# Rounding error in a gain, as a share of the sums that it is computed from.
cdef double ROUNDING = 1e-12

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
    return ldexp(1, exponent - 1) if abs(exponent) > 40 else 1


@cython.final
cdef class NodeLoader:
    def __init__(self, const double[:, ::1] y, Py_ssize_t n_classes, Method method, bint sums_y):
        self.y, self.n_classes, self.method, self.sums_y = y, n_classes, method, sums_y
        self.observation_buffer, self.tallies = Buffer(), Buffer()
        self.total, self.labels = Buffer(), Buffer()
        self.observations = <Observation*>reserve(
            self.observation_buffer, y.shape[0] * sizeof(Observation)
        )
        self.label_of_class = <int32_t*>reserve(self.labels, 2 * n_classes * sizeof(int32_t))
        memset(self.label_of_class, -1, n_classes * sizeof(int32_t))

    cdef Py_ssize_t start_tree(
        self, const double[::1] weights, Criteria criterion, int32_t* rows
    ) except -1:
        """List the rows that have weight, and return how many there are."""
        cdef Py_ssize_t row, n_rows = 0
        cdef double heaviest = 0, largest = 0
        self.criterion = criterion
        with nogil:
            for row in range(weights.shape[0]):
                self.observations[row] = Observation(weights[row], self.y[row, 0])
                rows[n_rows] = row
                n_rows += weights[row] > 0
                heaviest = max(heaviest, weights[row])
                largest = max(largest, fabs(self.y[row, 0]) * (weights[row] > 0))
            self.weight_unit = unit_for(heaviest) if self.method < VIRTUAL else 1
            self.y_unit = unit_for(largest) if self.method == SQUARES else 1
            if self.weight_unit != 1 or self.y_unit != 1:
                for row in range(weights.shape[0]):
                    self.observations[row].weight /= self.weight_unit
                    self.observations[row].target /= self.y_unit
        if self.method >= VIRTUAL:
            self.n_statistics = criterion.n_statistics()
        self.needs_rows = (
            self.method == VIRTUAL and not (self.n_statistics and criterion.can_prune())
        )
        return n_rows

    cdef int load(self, const int32_t* rows, Py_ssize_t n_rows) except -1 nogil:
        self.node.rows, self.node.n_rows, self.node.method = rows, n_rows, self.method
        if self.method == SQUARES:
            self.load_residuals()
        elif self.method >= VIRTUAL:
            self.load_statistics()
        elif self.method == GINI and self.n_classes == 2:
            self.load_pairs()
        else:
            self.load_classes()
        cdef Node* node = &self.node
        node.cost, node.gain_scale = node.weight * node.impurity, node.weight
        node.noise = ROUNDING * (node.weight if self.method < SQUARES else fabs(node.cost))
        if node.method == TWO_CLASSES:
            node.mean, node.gain_scale = node.total[1] / node.weight, 2 * node.weight
        return 0

    cdef double mean(self, const int32_t* rows, Py_ssize_t n_rows) noexcept nogil:
        cdef double weight = 0, total = 0
        cdef Py_ssize_t i
        for i in range(n_rows):
            weight += self.observations[rows[i]].weight
            total += self.observations[rows[i]].weight * self.observations[rows[i]].target
        return total / weight

    cdef int load_pairs(self) except -1 nogil:
        cdef Node* node = &self.node
        cdef double* tallies = <double*>reserve(self.tallies, 2 * node.n_rows * sizeof(double))
        cdef double* total = <double*>reserve(self.total, 2 * sizeof(double))
        cdef double first = 0, second = 0
        cdef Observation seen
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            seen = self.observations[node.rows[i]]
            tallies[2 * i], tallies[2 * i + 1] = seen.weight, seen.weight * seen.target
            first += seen.weight - seen.weight * seen.target
            second += seen.weight * seen.target
        node.weight = first + second
        total[0], total[1] = node.weight, second
        node.method, node.width, node.tallies, node.total = TWO_CLASSES, 2, tallies, total
        node.impurity = 2 * (first / node.weight) * (second / node.weight)
        node.is_pure = first == 0 or second == 0
        return 0

    cdef int load_classes(self) except -1 nogil:
        cdef Node* node = &self.node
        cdef Labelled* rows = <Labelled*>reserve(self.tallies, node.n_rows * sizeof(Labelled))
        cdef double* total = <double*>reserve(self.total, (self.n_classes + 1) * sizeof(double))
        cdef int32_t* class_of_label = self.label_of_class + self.n_classes
        cdef Py_ssize_t i, code, label, n_labels = 0
        cdef Observation seen
        cdef double share
        for i in range(node.n_rows):
            seen = self.observations[node.rows[i]]
            code = <Py_ssize_t>seen.target
            label = self.label_of_class[code]
            if label < 0:
                self.label_of_class[code] = label = n_labels
                class_of_label[label], total[label] = code, 0
                n_labels += 1
            rows[i] = Labelled(seen.weight, label)
            total[label] += seen.weight
        node.weight = node.impurity = 0
        for label in range(n_labels):
            self.label_of_class[class_of_label[label]] = -1
            node.weight += total[label]
        for label in range(n_labels):
            share = total[label] / node.weight
            if share > 0:
                node.impurity += share * (1 - share if self.method == GINI else -log2(share))
        node.width, node.tallies, node.total = n_labels, <double*>rows, total
        node.is_pure = n_labels == 1
        if n_labels == 2 and self.method == GINI:
            node.method, total[0] = TWO_CLASSES, node.weight
            for i in range(node.n_rows):
                (<Observation*>rows)[i].target = rows[i].weight * rows[i].label
        return 0

    cdef int load_residuals(self) except -1 nogil:
        """Centre in two steps, first on one of the rows, so that an offset costs no digits."""
        cdef Node* node = &self.node
        cdef double* tallies = <double*>reserve(self.tallies, 3 * node.n_rows * sizeof(double))
        cdef double* total = <double*>reserve(self.total, 3 * sizeof(double))
        cdef double origin = self.observations[node.rows[0]].target
        cdef double residual, weight = 0, mean = 0, squares = 0, spread = 0
        cdef Observation seen
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            seen = self.observations[node.rows[i]]
            residual = seen.target - origin
            tallies[3 * i], tallies[3 * i + 1] = seen.weight, residual
            weight += seen.weight
            mean += seen.weight * residual
            spread += fabs(residual)
        mean /= weight
        for i in range(node.n_rows):
            residual = tallies[3 * i + 1] - mean
            tallies[3 * i + 1] = tallies[3 * i] * residual
            tallies[3 * i + 2] = tallies[3 * i + 1] * residual
            squares += tallies[3 * i + 2]
        total[0], total[1], total[2] = weight, 0, squares
        node.width, node.tallies, node.total = 3, tallies, total
        node.weight, node.impurity, node.is_pure = weight, squares / weight, spread == 0
        return 0

    cdef int load_statistics(self) except -1 nogil:
        cdef Node* node = &self.node
        cdef Py_ssize_t i, k, width = 1 + self.n_statistics + self.sums_y
        cdef double* tallies = <double*>reserve(self.tallies, width * node.n_rows * sizeof(double))
        cdef double* total = <double*>reserve(self.total, width * sizeof(double))
        memset(total, 0, width * sizeof(double))
        for i in range(node.n_rows):
            total[0] += self.observations[node.rows[i]].weight
        cdef Summary summary = Summary(total[0], node.n_rows, total + 1, node.rows)
        self.criterion.start_node(&summary)
        self.criterion._tabulate(node.rows, node.n_rows, tallies, width)
        checked(self.criterion, 0)
        for i in range(node.n_rows):
            if self.sums_y:
                tallies[(i + 1) * width - 1] = tallies[i * width] * self.y[node.rows[i], 0]
            for k in range(1, width):
                total[k] += tallies[i * width + k]
        node.width, node.tallies, node.total, node.weight = width, tallies, total, total[0]
        node.impurity = checked(self.criterion, self.criterion.impurity(&summary))
        node.is_pure = (
            self.method == VIRTUAL and not self.needs_rows and node.impurity <= 0
            or self.has_one_response()
        )
        return 0

    cdef bint has_one_response(self) noexcept nogil:
        """Whether the rows agree in y and the extra data, and any impurity is mere rounding."""
        cdef Py_ssize_t i, k, row, first = self.node.rows[0]
        cdef double size = 0
        for i in range(1, self.node.n_rows):
            row = self.node.rows[i]
            for k in range(self.y.shape[1]):
                if self.y[row, k] != self.y[first, k]:
                    return False
            if row < self.criterion.sample_data.shape[0]:
                for k in range(self.criterion.sample_data.shape[1]):
                    if self.criterion.sample_data[row, k] != self.criterion.sample_data[first, k]:
                        return False
        for k in range(self.y.shape[1]):
            size = max(size, fabs(self.y[first, k]) * max(1.0, fabs(self.y[first, k])))
        return fabs(self.node.impurity) <= 100 * ROUNDING * size
