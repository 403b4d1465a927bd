cimport cython
from libc.math cimport log2
from libc.stdint cimport int32_t, uint64_t

from graftwood.criteria.base cimport Criteria, Summary, Traits
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.scoring.row_table cimport Entry, RowTable, Span
from graftwood.memory cimport Buffer


cpdef enum Method:
    # How splits are scored. The first four are the built-in criteria with one output, inlined.
    TWO_CLASSES     # Gini, in a node with two classes
    GINI
    ENTROPY
    SQUARES
    BLOCKS          # by the criterion's own methods, many candidates at a time


cdef struct Node:
    # The statistics of some rows are `width` numbers:
    #   the first three methods     the weight of each class
    #   SQUARES                     weight, sum of residuals, sum of their squares
    #   BLOCKS                      weight, rows, the criterion's sums, the sum of y if it is needed
    Method method
    bint is_pure
    Py_ssize_t width
    Sample* samples
    Py_ssize_t n_rows
    const double* stats     # one for each sample, unless its label says it all
    const Entry* entries    # BLOCKS, if `stats` is NULL: the statistics that are not zero,
    const Span* spans       # and where those of each training row are
    const int32_t* rows     # BLOCKS: the samples' rows, as a criterion takes them
    const double* total
    double weight
    double unit             # SQUARES: what y is divided by, if its squares would not fit; else 1
    double impurity
    double cost             # weight times impurity
    double tolerance        # gains closer than this are ties
    double gain_scale       # the constant factor in a gain that comes from residuals
    double residuals[2]     # TWO_CLASSES: 0 and 1, less the node's mean
    const double* shares    # GINI: of each class


@cython.final
cdef class NodeLoader:
    cdef Node node
    cdef Method method
    cdef Criteria criterion
    cdef const double[:, ::1] y
    cdef Py_ssize_t n_classes, n_statistics
    cdef Py_ssize_t width           # the most that a node's can be
    cdef const Traits* traits       # the criterion's, or a kernel's
    cdef Traits kept_traits
    cdef bint is_monotonic, sums_y
    cdef bint is_gini               # and scored in blocks, as it has several outputs
    cdef bint has_whole_weights     # small enough that their sums are exact
    cdef RowTable row_table
    cdef uint64_t seed              # for the criterion, in the next node that is loaded
    cdef Buffer stats, total, indices

    cdef int use(self, Criteria criterion) except -1
    cdef Py_ssize_t list_samples(
        self, const double* weights, Sample* samples, double* weight_unit
    ) noexcept nogil
    cdef int load(
        self, Sample* samples, Py_ssize_t n_rows, Py_ssize_t n_labels, double unit
    ) except -1 nogil
    cdef void load_weight(self, Sample* samples, Py_ssize_t n_rows) noexcept nogil
    cdef double predicted(self, const Summary* rows) except? -1 nogil


cdef double checked(Criteria criterion, double result) except? -1 nogil


cdef double ROUNDING    # the error in a gain, as a share of the sums that it is computed from

cdef enum:
    SLACK_IN_TOLERANCES = 100   # for tests that rounding must never fail
    N_TABULATED_LOGS = 4096

cdef double tabulated_logs[N_TABULATED_LOGS]


cdef inline double x_log_x(double x) noexcept nogil:
    """Weights are mostly small counts, which are looked up."""
    if x < N_TABULATED_LOGS and x == <int>x:
        return tabulated_logs[<int>x]
    return x * log2(x)
