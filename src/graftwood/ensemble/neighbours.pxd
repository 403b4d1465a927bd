cimport cython
from libc.stdint cimport int32_t, uint64_t

from graftwood.interrupts cimport Watch
from graftwood.memory cimport Buffer


cdef packed struct Entry:
    double weight
    int32_t row


cdef struct Span:
    # The entries of one leaf, and what their weights are divided by.
    int32_t start, stop
    double total


cdef struct Visit:
    const Entry* entries
    const Span* span


@cython.final
cdef class Tally:
    cdef object memory
    cdef Py_ssize_t n_groups, n_voters
    cdef Visit* visits
    cdef double* sums
    cdef uint64_t* marks    # a bit for each key
    cdef uint64_t* groups   # a bit for each word of marks
    cdef int32_t* keys
    cdef double* weights

    cdef Py_ssize_t add_visits(self, const int32_t* key_of_row) noexcept nogil
    cdef Py_ssize_t drain(self) noexcept nogil


@cython.final
cdef class Neighbours:
    cdef readonly Py_ssize_t n_rows
    cdef readonly double leaf_size      # of the leaf that a typical training row is in
    cdef Py_ssize_t[::1] first_leaves   # how many leaves the earlier trees have
    cdef list leaf_rows
    cdef Buffer buffer
    cdef Visit* trees

    cdef Py_ssize_t gather(
        self, const int32_t[:, :] leaves, Py_ssize_t row, const int32_t* key_of_row, Tally tally,
        Watch* watch,
    ) except -1 nogil


cdef inline void mark(Tally tally, Py_ssize_t word, uint64_t bits) noexcept nogil:
    tally.marks[word] |= bits
    tally.groups[word >> 6] |= <uint64_t>1 << (word & 63)


cdef inline void add(Tally tally, Py_ssize_t key, double weight) noexcept nogil:
    tally.sums[key] += weight
    mark(tally, key >> 6, <uint64_t>1 << (key & 63))


cdef inline void add_sorted(Tally tally, const Entry* entry, const Entry* stop) noexcept nogil:
    """Their rows are keys. Each word of marks is written once, or its writes would queue up."""
    cdef Py_ssize_t word
    cdef uint64_t bits
    while entry < stop:
        word, bits = entry.row >> 6, 0
        while entry < stop and entry.row >> 6 == word:
            tally.sums[entry.row] += entry.weight
            bits |= <uint64_t>1 << (entry.row & 63)
            entry += 1
        mark(tally, word, bits)


cdef inline bint falls_short(double weight, double level, Py_ssize_t n_voters) noexcept nogil:
    """Whether a cumulative weight has yet to reach a level, by more than rounding."""
    return weight < level * n_voters * (1 - 1e-12) or level == 1
