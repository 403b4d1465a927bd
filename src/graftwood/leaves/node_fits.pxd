cimport cython
from libc.math cimport exp
from libc.stdint cimport int32_t, uint8_t

from graftwood.interrupts cimport Watch
from graftwood.leaves.least_squares cimport MAX_TERMS, Basis, Point
from graftwood.memory cimport Buffer


cdef struct Node:
    Py_ssize_t parent, right, start, n_rows  # the left child is the next node
    bint is_empty               # it has borrowed an ancestor's rows
    double weight
    double middle, rank_spread  # of x, from its ranks, so that far values move neither

    Basis basis
    double along[MAX_TERMS]     # the polynomial's coefficients
    double chances[MAX_TERMS]   # that each term is real
    double step                 # its level above its parent's polynomial
    double step_cost            # of the step between its children
    double low, high            # the range of y

    # Squares are in units of the range of y in the whole tree, so that they cannot overflow.
    double mean_square          # of the residuals
    double variance             # the same, but of each row's error when it is left out; never 0
    double n_terms              # a doubtful term counts in part
    bint is_exact               # on more values of x than it takes to fix a polynomial


cdef inline double logistic(double log_odds) noexcept nogil:
    return 1 / (1 + exp(-log_odds))


@cython.final
cdef class NodeFits:
    cdef const double[::1] x, raw_y, weights
    cdef double[::1] y  # less the steps found so far
    cdef const int32_t[::1] rows
    cdef const double[::1] ranks, sorted_x
    cdef const uint8_t[::1] may_step
    cdef int degree
    cdef double smoothing, unit
    cdef double unsplit_error  # the mean square around one polynomial, with no steps
    cdef Py_ssize_t n_nodes
    cdef Buffer node_buffer, point_buffer
    cdef Node* nodes
    cdef Point* points
    cdef Watch watch

    cdef int fit_all(self) except -1 nogil
    cdef void measure(self, Node* node) noexcept nogil
    cdef void fit(self, Node* node, int degree) noexcept nogil
    cdef void regress(self, Node* node) noexcept nogil
    cdef double leave_one_out(self, const Node* node) noexcept nogil
    cdef bint is_exact(self, const Node* node) noexcept nogil
    cdef void take_out_step(self, Node* node, Node* left, Node* right) noexcept nogil
    cdef void flatten(self, Node* node) noexcept nogil
