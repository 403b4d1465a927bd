cimport cython
from libc.stdint cimport int32_t, uint32_t

from graftwood.growth.kernels cimport Kernel, Virtual, gain, tally_weight
from graftwood.growth.node cimport Node, NodeLoader
from graftwood.interrupts cimport Watch
from graftwood.memory cimport Buffer


cdef struct Cut:
    int32_t trial   # which ordering of the rows; -1 if there is no cut
    uint32_t code   # rows with codes up to this one go left


cdef struct Leader:
    Cut cut
    double score    # what candidates are compared by: the gain, or the criterion's proxy for it
    double gain     # the node's cost less its children's


cdef struct Limits:
    Py_ssize_t min_rows
    double min_weight
    double lowest_mean, highest_mean


@cython.final
cdef class Contest:
    cdef NodeLoader loader
    cdef const Node* node
    cdef Limits limits
    cdef Watch watch
    cdef Leader leader
    cdef bint refused_a_better      # the limits ruled out a candidate that would have led
    cdef int32_t trial
    cdef int direction              # the monotonic constraint on the trial's feature
    cdef double bar                 # the score that this trial's next candidate needs
    cdef const int32_t* scan_rows   # the node's rows in the order of the scan
    cdef Py_ssize_t leader_n_left   # above 0 while the leader's gain is still to be worked out
    cdef Py_ssize_t n_queued
    cdef Buffer scratch, queued_cuts, queued_tallies, queued_costs

    cdef int reset(self) except -1 nogil
    cdef void start_trial(self, int32_t trial, int direction) noexcept nogil
    cdef void judge(
        self, double score, double left_weight, Py_ssize_t n_left, uint32_t code
    ) noexcept nogil
    cdef int judge_virtual(self, const double* left, Py_ssize_t n_left, uint32_t code) except -1 nogil
    cdef double virtual_gain(
        self, const double* before, Py_ssize_t n_before, const double* after, Py_ssize_t n_after
    ) except? -1 nogil
    cdef int settle(self) except -1 nogil
    cdef int flush(self) except -1 nogil


cdef inline int offer(
    const Kernel* kernel, Contest contest, const Node* node, const double* left,
    Py_ssize_t n_left, uint32_t code,
) except -1 nogil:
    """Enter one candidate. Within a trial they must come in rising order of code."""
    cdef double score
    if Kernel is Virtual:
        return contest.judge_virtual(left, n_left, code)
    else:
        score = gain(kernel, node, left)
        if score >= contest.bar:
            contest.judge(score, tally_weight(kernel, node, left), n_left, code)
        return 0
