cimport cython
from libc.math cimport log2
from libc.stdint cimport int32_t

from graftwood.criteria.base cimport Criteria
from graftwood.growth.data.samples cimport Sample
from graftwood.memory cimport Buffer


cpdef enum Method:
    # How splits are scored. The first four are the built-in criteria with one output, inlined.
    TWO_CLASSES     # Gini, in a node with two classes
    GINI
    ENTROPY
    SQUARES
    VIRTUAL         # through the criterion's methods
    BATCHED         # through NumPy, many candidates at a time


cdef struct Node:
    # A tally sums up some rows in `width` numbers:
    #   the first three methods     the weight of each class
    #   SQUARES                     weight, sum of residuals, sum of their squares
    #   VIRTUAL, BATCHED            weight, the criterion's sums, and the sum of y if it is needed
    Method method
    bint is_pure
    Py_ssize_t width
    Sample* samples
    Py_ssize_t n_rows
    const double* stats   # one for each sample, unless its label says it all
    const int32_t* rows     # VIRTUAL, BATCHED: the samples' rows, as a criterion takes them
    const double* total
    double weight
    double unit             # SQUARES: what y is divided by, if its squares would not fit; else 1
    double impurity
    double cost             # weight times impurity
    double tolerance            # gains closer than this are ties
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
    cdef bint sums_y            # VIRTUAL and BATCHED stats end with the sum of y
    cdef bint needs_rows        # the criterion may read the rows of each side
    cdef bint has_proxy         # of its own
    cdef bint has_whole_weights  # small enough that their sums are exact
    cdef Buffer stats, total, indices

    cdef int use(self, Criteria criterion) except -1
    cdef Py_ssize_t list_samples(
        self, const double* weights, Sample* samples, double* weight_unit
    ) noexcept nogil
    cdef int load(
        self, Sample* samples, Py_ssize_t n_rows, Py_ssize_t n_labels, double unit
    ) except -1 nogil
    cdef double mean(self, const Sample* samples, Py_ssize_t n_rows) noexcept nogil


cdef double checked(Criteria criterion, double result) except? -1 nogil


cdef enum:
    N_TABULATED_LOGS = 4096

cdef double tabulated_logs[N_TABULATED_LOGS]


cdef inline double x_log_x(double x) noexcept nogil:
    """Weights are mostly small counts, which are looked up."""
    if x < N_TABULATED_LOGS and x == <int>x:
        return tabulated_logs[<int>x]
    return x * log2(x)
