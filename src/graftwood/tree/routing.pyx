"""Route many rows through many trees, by whichever method is the quicker."""

cimport cython
from libc.math cimport INFINITY, ceil
from libc.stdint cimport int32_t, uint8_t

from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.tree.arrivals cimport Output, Task, sums_of
from graftwood.tree.matrix cimport Matrix
from graftwood.tree.nonzeros cimport NonZeros
from graftwood.tree.packed cimport MAX_NARROW, PackedTrees
from graftwood.tree.sieve cimport SIEVE_ROWS, Sieve, sift_rows
from graftwood.tree.walking cimport group_rows, walk_rows

import numpy as np

# What sifting costs, in the time that a walking row takes to pass one split.
cdef double CELL_COST = 4
cdef double SPLIT_COST = 1.5    # for a block of rows
cdef double VARIETY_COST = 2.3  # times as much again, if cuts are so many that they miss the cache
cdef double BUILDING_COST = 16, SORTING_COST = 20  # once, for each split and for each cut
cdef Py_ssize_t MIN_SIFTED_ROWS = 32

cdef Py_ssize_t MIN_GROUPED_TREES = 10  # and one more for every 8 features, which are read twice

cdef double LISTING_COST = 0.6  # of a wide leaf's non-zeros, as a share of adding the whole leaf

# The shares of the trees after which rows with a sure winner are dropped.
STAGES = 0.56, 0.72
cdef Py_ssize_t MIN_STAGED_ROWS = 32, MIN_STAGED_TREES = 20
cdef Py_ssize_t MIN_STAGED_SIFTED_ROWS = 8 * SIEVE_ROWS  # the rows that are left must fill blocks
cdef double SPARE_LEAD = 0.01   # far more than rounding could take from a lead


@cython.final
cdef class Router:
    """Some trees, ready for prediction. Any number of threads may use one at once."""

    cdef PackedTrees packed
    cdef object trees
    # These two are built once going without them has cost as much as building them will.
    cdef NonZeros nonzeros
    cdef Py_ssize_t n_wide_reads
    cdef Sieve sieve
    cdef double lost_time
    cdef double variety     # or -1 until it is needed

    def __init__(self, trees):
        self.trees, self.packed, self.variety = trees, PackedTrees(trees), -1

    @property
    def has_sieve(self):
        return self.sieve is not None and self.sieve.is_usable

    def leaves(self, X, skipped, Py_ssize_t start, Py_ssize_t stop):
        """The leaf that each of these rows reaches in each tree, or -1 if the pair is skipped."""
        result = np.full((self.packed.n_trees, stop - start), -1, np.int32)
        cdef int32_t* leaves = <int32_t*>data_of(result)
        cdef Output output = Output(leaves, NULL, 0, 1, NULL, start, stop - start)
        cdef Buffer rows = Buffer()
        self.route(Matrix(X), self.whole_task(rows, skipped, start, stop), output)
        return result.T

    def means(self, X, skipped, Py_ssize_t start, Py_ssize_t stop, double divisor):
        """For each of these rows, the sum of the leaf values that it reaches, over `divisor`."""
        result = np.empty((stop - start,) + self.packed.value_shape)
        cdef Output output = self.sums_in(result, start, divisor)
        cdef Buffer rows = Buffer()
        self.route(Matrix(X), self.whole_task(rows, skipped, start, stop), output)
        return result

    def likeliest(self, X, skipped, Py_ssize_t start, Py_ssize_t stop):
        """The position of each output's greatest mean, given leaf values from 0 to 1.

        A row whose leader can no longer be caught goes through no more trees.
        """
        result = np.empty((stop - start,) + self.packed.value_shape)
        cdef Output output = self.sums_in(result, start, 1)
        cdef Buffer rows = Buffer()
        cdef Task task = self.whole_task(rows, skipped, start, stop)
        cdef Matrix matrix = Matrix(X)
        cdef Py_ssize_t n_trees = self.packed.n_trees
        if self.gains_by_stages(matrix, task):
            for share in STAGES:
                task.stop_tree = int(share * n_trees)
                self.route(matrix, task, output)
                drop_settled(&task, output, result.shape[2], n_trees - task.stop_tree)
                task.first_tree = task.stop_tree
        task.stop_tree, output.divisor = n_trees, n_trees
        self.route(matrix, task, output)
        return result.argmax(axis=2)

    cdef bint gains_by_stages(self, Matrix X, Task task) except -1:
        cdef bint sifts = self.saving_by_sifting(X, task) > 0 and self.has_sieve
        return (
            task.n_rows >= (MIN_STAGED_SIFTED_ROWS if sifts else MIN_STAGED_ROWS)
            and self.packed.n_trees >= MIN_STAGED_TREES and self.packed.width <= MAX_NARROW
        )

    cdef Task whole_task(
        self, Buffer buffer, const uint8_t[:, ::1] skipped, Py_ssize_t start, Py_ssize_t stop
    ) except *:
        cdef int32_t* rows = <int32_t*>reserve(buffer, (stop - start) * sizeof(int32_t))
        cdef Task task = Task(rows, stop - start, 0, self.packed.n_trees, NULL, 0)
        cdef Py_ssize_t i
        for i in range(task.n_rows):
            rows[i] = start + i
        if skipped is not None:
            task.skipped, task.skipped_stride = &skipped[0, 0], skipped.shape[1]
        return task

    cdef Output sums_in(self, result, Py_ssize_t start, double divisor) except *:
        cdef Py_ssize_t width = self.packed.width, n_rows = len(result)
        cdef Output output = Output(
            NULL, <double*>data_of(result), width, divisor, NULL, start, n_rows
        )
        if width > MAX_NARROW and self.nonzeros is None:
            self.n_wide_reads += n_rows * self.packed.n_trees
            if self.n_wide_reads > LISTING_COST * self.packed.n_nodes:
                self.nonzeros = NonZeros(self.trees)
        if self.nonzeros is not None and self.nonzeros.is_sparse:
            output.nonzeros = <void*>self.nonzeros
        return output

    cdef int route(self, Matrix X, Task task, Output output) except -1:
        cdef PackedTrees packed = self.packed
        if X.n_features != packed.n_features:
            raise ValueError(f"X has {X.n_features} features, not {packed.n_features}.")
        if task.first_tree == 0 and packed.n_trees >= MIN_GROUPED_TREES + packed.n_value_slots // 8:
            group_rows(packed, X, task)
        cdef double saving = self.saving_by_sifting(X, task)
        if saving > 0 and self.sieve is None:
            self.lost_time += saving
            if self.lost_time > (BUILDING_COST + SORTING_COST * self.variety) * packed.n_nodes:
                self.lost_time = -INFINITY  # so that other threads build none
                self.sieve = Sieve(packed, self.trees)
        if saving > 0 and self.has_sieve:
            return sift_rows(self.sieve, packed, X, task, output)
        return walk_rows(packed, X, task, output)

    cdef double saving_by_sifting(self, Matrix X, Task task) except? -1:
        cdef PackedTrees packed = self.packed
        if X.is_sparse or task.skipped != NULL or not packed.has_thresholds_only:
            return 0
        if task.n_rows < MIN_SIFTED_ROWS or packed.width > MAX_NARROW:  # whose sums miss the cache
            return 0
        cdef double share = (task.stop_tree - task.first_tree) / <double>packed.n_trees
        cdef double walking = share * packed.path_length * task.n_rows
        cdef double reading = CELL_COST * packed.n_value_slots * task.n_rows
        # The more blocks there are, the more alike are the rows of each, and the more is skipped.
        cdef double n_passes = ceil(task.n_rows / <double>SIEVE_ROWS) ** (2 / 3.0)
        cdef double sifting = share * SPLIT_COST * packed.n_nodes * n_passes
        if reading + sifting >= walking:
            return 0
        if self.variety < 0:
            self.variety = variety(self.trees)
        return walking - reading * (1 + self.variety) - sifting * (1 + VARIETY_COST * self.variety)


cdef double variety(trees) except -1:
    """About what share of the splits have a threshold that is new to the forest.

    On real tables, that is near the cube of the share that is new to one other tree.
    """
    first, last = trees[0].rules["threshold"], trees[len(trees) - 1].rules["threshold"]
    return np.isin(first, last, invert=True).mean() ** 3 if len(first) else 1


cdef void drop_settled(
    Task* task, Output output, Py_ssize_t n_classes, Py_ssize_t n_trees_left
) noexcept nogil:
    """Keep the rows in which some output's runner-up could still draw level."""
    cdef Py_ssize_t row, i, k, n_kept = 0
    cdef const double* sums
    cdef double best, second, least_lead
    for row in task.rows[:task.n_rows]:
        sums, least_lead = sums_of(output, row), INFINITY
        for i in range(output.width // n_classes):
            best = second = 0
            for k in range(i * n_classes, (i + 1) * n_classes):
                best, second = max(best, sums[k]), max(second, min(best, sums[k]))
            least_lead = min(least_lead, best - second)
        task.rows[n_kept] = row
        n_kept += least_lead < n_trees_left + SPARE_LEAD
    task.n_rows = n_kept
