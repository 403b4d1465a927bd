"""The events and the weight at risk at each event time, for any set of rows, without a sort."""

cimport cython

from graftwood.custom cimport reserve


@cython.final
cdef class LifeTable:
    """`enter` some rows, then `close`. It can be used again at once."""

    def __init__(self, const double[:] exits):
        cdef Py_ssize_t row, last = 0
        cdef double limit = 2 * exits.shape[0] + 1
        for row in range(exits.shape[0]):
            if not 0 <= exits[row] <= limit:
                raise ValueError("sample_data must hold the order in which rows leave the study")
            last = max(last, <Py_ssize_t>exits[row])
        self.last_rank, self.tally = last // 2, Tally(last + 1)
        self.buffer, self.exit_buffer = Buffer(), Buffer()
        self.n_times_by = <int32_t*>reserve(self.exit_buffer, (last + 1) * sizeof(int32_t))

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
