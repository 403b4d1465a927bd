# Compiled code needs only the order in which rows leave the study. A row's *exit* is twice the
# number of the table's event times up to its own, plus 1 if it is censored. So a row that is
# censored at the time of an event leaves after it.

cimport cython
from libc.stdint cimport int32_t

from graftwood.custom cimport Buffer, Tally, add


cdef struct EventTime:
    Py_ssize_t rank     # among the event times of the whole table, from 1
    double events, survivors, at_risk   # weights


@cython.final
cdef class LifeTable:
    cdef Tally tally
    cdef Buffer buffer, exit_buffer
    cdef Py_ssize_t last_rank       # of the whole table
    cdef EventTime* times           # from index 1
    cdef int32_t* n_times_by        # for each exit that was entered, how many of them it reached

    cdef Py_ssize_t close(self) except -1 nogil


cdef inline void enter(LifeTable table, Py_ssize_t exit, double weight) noexcept nogil:
    add(table.tally, exit, weight)
