cimport cython
from libc.math cimport log2
from libc.stdint cimport int32_t, int64_t

from graftwood.criteria.base cimport Criteria
from graftwood.memory cimport Buffer


cpdef enum Method:
    # How splits are scored. The first four are the built-in criteria with one output, inlined.
    TWO_CLASSES     # Gini, in a node with two classes
    GINI
    ENTROPY
    SQUARES
    VIRTUAL         # through the criterion's methods
    BATCHED         # through NumPy, many candidates at a time


cdef struct Observation:
    double weight
    double target


cdef struct Labelled:
    double weight
    int64_t label   # counts only the classes that are in the node


cdef struct Node:
    # A tally sums up some rows in `width` numbers:
    #   TWO_CLASSES         weight, weight of the second class
    #   GINI, ENTROPY       weight of each class
    #   SQUARES             weight, sum of residuals, sum of their squares
    #   VIRTUAL, BATCHED    weight, the criterion's sums, and the sum of y if it is needed
    Method method
    Py_ssize_t width
    const int32_t* rows
    Py_ssize_t n_rows
    const double* tallies   # one for each row; for GINI and ENTROPY, a Labelled
    const double* total
    double weight
    double impurity
    double cost             # weight times impurity
    double noise            # gains closer than this are ties
    double mean             # TWO_CLASSES: the share of the second class
    double gain_scale       # TWO_CLASSES, SQUARES: the constant factor in the gain
    bint is_pure


@cython.final
cdef class NodeLoader:
    cdef Node node
    cdef Method method
    cdef Criteria criterion
    cdef const double[:, ::1] y
    cdef Py_ssize_t n_classes, n_statistics
    cdef bint sums_y            # VIRTUAL and BATCHED tallies end with the sum of y
    cdef bint needs_rows        # the criterion may read the rows of each side
    cdef double y_unit, weight_unit
    cdef Observation* observations
    cdef int32_t* label_of_class
    cdef Buffer observation_buffer, tallies, total, labels

    cdef Py_ssize_t start_tree(
        self, const double[::1] weights, Criteria criterion, int32_t* rows
    ) except -1
    cdef int load(self, const int32_t* rows, Py_ssize_t n_rows) except -1 nogil
    cdef double mean(self, const int32_t* rows, Py_ssize_t n_rows) noexcept nogil
    cdef int load_pairs(self) except -1 nogil
    cdef int load_classes(self) except -1 nogil
    cdef int load_residuals(self) except -1 nogil
    cdef int load_statistics(self) except -1 nogil
    cdef bint has_one_response(self) noexcept nogil


cdef double checked(Criteria criterion, double result) except? -1 nogil


cdef enum:
    N_TABULATED_LOGS = 4096

cdef double tabulated_logs[N_TABULATED_LOGS]


cdef inline double x_log_x(double x) noexcept nogil:
    """Weights are mostly small counts, which are looked up."""
    if x < N_TABULATED_LOGS and x == <int>x:
        return tabulated_logs[<int>x]
    return x * log2(x)
