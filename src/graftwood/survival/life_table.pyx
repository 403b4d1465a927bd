"""The events and the weight at risk at each event time, for any set of rows, without a sort."""

cimport cython

from graftwood.custom cimport reserve

import numpy as np


@cython.final
cdef class LifeTable:
    """`enter` some rows, then `close`. It can be used again at once."""

    def __init__(self, exits):
        if not 0 <= exits.min() <= exits.max() <= 2 * len(exits) + 1:
            raise ValueError("sample_data must hold the order in which the rows leave the study")
        n_exits = int(exits.max()) + 1
        self.tally, self.buffer = Tally(n_exits), Buffer()
        self.n_times_by = np.empty(n_exits, np.int32)

    cdef Py_ssize_t close(self) except -1 nogil:
        """Fill `times`, and return how many there are."""
        cdef Py_ssize_t i, n_times = 0, n_exits = self.tally.drain()
        cdef const int32_t* exits = self.tally.keys
        cdef const double* weights = self.tally.weights
        cdef double later = 0
        self.times = <EventTime*>reserve(self.buffer, (n_exits + 1) * sizeof(EventTime))
        for i in range(n_exits):
            n_times += 1 - (exits[i] & 1)
            self.n_times_by[exits[i]] = n_times
        # Censored rows are written too, to save a branch: the event before them overwrites them.
        for i in reversed(range(n_exits)):
            self.times[self.n_times_by[exits[i]]] = EventTime(
                exits[i] >> 1, weights[i], later, later + weights[i]
            )
            later += weights[i]
        return n_times
