"""Dense ranks of one column of doubles or bytes.

A double is first turned into a pattern: an integer with the same order, in which the two zeros
are one value and every NaN is one value above infinity.
"""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport UINT64_MAX, int32_t
from libc.string cimport memchr, memcpy, memset

from graftwood.growth.data.sorting cimport Key, Range, code_of, position_of, range_of, sort_codes
from graftwood.interrupts cimport poll
from graftwood.memory cimport data_of, reserve
from graftwood.simd cimport bit_length, prefetch

import numpy as np

cdef enum:
    MAX_HASHED = 2048
    MAX_PROBES = 32
    LOOK_AHEAD = 24
    MAX_SOUGHT = 16     # so few bytes are quicker to look for, one by one
    MAX_INSERTED = 32   # fewer keys than this do not pay for a call to NumPy


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline uint64_t to_pattern(double value) noexcept nogil:
    cdef uint64_t bits = bits_of(value + 0.0)
    return UINT64_MAX if isnan(value) else bits ^ (-(bits >> 63) | 1ULL << 63)


@cython.final
cdef class Ranker:
    def __init__(self, Py_ssize_t max_rows):
        self.key_array = np.empty(max_rows, np.uint64)
        self.keys = <uint64_t*>data_of(self.key_array)
        self.slots, self.tied_codes, self.tied_keys = Buffer(), Buffer(), Buffer()

    cdef Py_ssize_t rank(self, const double* column, Py_ssize_t n, uint32_t* ranks) except -1 nogil:
        """Write each row's rank, and return how many distinct values there are."""
        poll(&self.watch, 10 * n)
        return rank_by_hashing(self, column, n, ranks) or rank_by_sorting(self, column, n, ranks)


cdef bint to_bytes(const double* column, Py_ssize_t n, uint8_t* out) noexcept nogil:
    """Return whether all the values are whole numbers from 0 to 255. The loop vectorises."""
    cdef double rounded, shift = 3LL << 51   # leaves the nearest whole number in the lowest bits
    cdef uint64_t wrong = 0
    cdef Py_ssize_t i
    for i in range(n):
        rounded = column[i] + shift
        out[i] = <uint8_t>bits_of(rounded)
        wrong |= (bits_of(rounded) ^ bits_of(shift)) >> 8   # out of range
        wrong |= bits_of(rounded - shift - column[i]) << 1  # a fraction, of either sign
    return wrong == 0


cdef Py_ssize_t rank_bytes(
    const uint8_t* column, Py_ssize_t n, bint is_signed, uint32_t* ranks, double* values
) noexcept nogil:
    """As `Ranker.rank`, by a table. Also write the distinct values."""
    cdef uint8_t table[256]
    cdef uint8_t byte, any_bits = 0
    cdef Py_ssize_t i, n_values = 0
    memset(table, 0, 256)
    for i in range(n):
        any_bits |= column[i]
    if any_bits < MAX_SOUGHT:
        for i in range(any_bits + 1):
            table[i] = memchr(column, i, n) != NULL
    else:
        for i in range(n):
            table[column[i]] = True
    cdef Py_ssize_t lowest = -128 if is_signed and any_bits > 127 else 0
    for i in range(lowest, 128 if lowest else any_bits + 1):
        byte = <uint8_t>i
        if table[byte]:
            table[byte], values[n_values], n_values = n_values, i, n_values + 1
    if values[0] == 0 and values[n_values - 1] == n_values - 1:  # they are their own ranks
        for i in range(n):
            ranks[i] = column[i]
    else:
        for i in range(n):
            ranks[i] = table[column[i]]
    return n_values


cdef Py_ssize_t rank_by_hashing(
    Ranker self, const double* column, Py_ssize_t n, uint32_t* ranks
) except -1 nogil:
    """Sort the distinct values alone. Give up, and return 0, if there are many."""
    cdef Py_ssize_t i, slot, n_probes, n_distinct = 0, limit = min(n // 8, MAX_HASHED)
    cdef int n_bits = bit_length(limit) + 2
    cdef uint64_t bits
    cdef double distinct[MAX_HASHED]
    cdef int32_t* slots = <int32_t*>reserve(self.slots, sizeof(int32_t) << n_bits)
    memset(slots, -1, sizeof(int32_t) << n_bits)
    for i in range(n):
        bits, n_probes = bits_of(column[i]), 0
        slot = ((bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL) >> (64 - n_bits)
        while slots[slot] < 0 or bits_of(distinct[slots[slot]]) != bits:
            n_probes += 1
            if n_distinct == limit or n_probes == MAX_PROBES:
                return 0
            if slots[slot] < 0:
                slots[slot], distinct[n_distinct] = n_distinct, column[i]
                n_distinct += 1
            else:
                slot = (slot + 1) & ((1 << n_bits) - 1)
        ranks[i] = slots[slot]
    n_distinct = rank_by_sorting(self, distinct, n_distinct, <uint32_t*>slots)
    for i in range(n):
        ranks[i] = slots[ranks[i]]
    return n_distinct


cdef Py_ssize_t rank_by_sorting(
    Ranker self, const double* column, Py_ssize_t n, uint32_t* ranks
) except -1 nogil:
    """NumPy sorts the patterns with rows in their lowest bits. Then ties get those bits back."""
    cdef uint64_t* keys = self.keys
    cdef uint64_t lost = 0, row_mask = (1ULL << bit_length(n)) - 1
    cdef Py_ssize_t i, stop, start = 0, rank = -1
    for i in range(n):
        keys[i] = to_pattern(column[i]) & ~row_mask | i
        lost |= bits_of(column[i]) & row_mask
    if n > MAX_INSERTED:
        with gil:
            self.key_array[:n].sort()
    else:
        insertion_sort(keys, n)
    if not lost:  # as with whole numbers and float32, where ties are too many to predict
        for i in range(n):
            rank += (i == 0) | (keys[i] ^ keys[i - (i > 0)] > row_mask)
            ranks[keys[i] & row_mask] = rank
        return rank + 1
    while start < n:
        prefetch(ranks + (keys[min(start + LOOK_AHEAD, n - 1)] & row_mask))
        stop, rank = start + 1, rank + 1
        while stop < n and keys[stop] ^ keys[start] <= row_mask:
            stop += 1
        if stop == start + 1:
            ranks[keys[start] & row_mask] = rank
        else:
            rank = rank_tied(self, column, keys + start, stop - start, row_mask, rank, ranks)
        start = stop
    return rank + 1


cdef inline void insertion_sort(uint64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, n):
        while i and keys[i] < keys[i - 1]:
            keys[i], keys[i - 1], i = keys[i - 1], keys[i], i - 1


cdef inline Py_ssize_t rank_tied(
    Ranker self, const double* column, const uint64_t* keys, Py_ssize_t n, uint64_t row_mask,
    Py_ssize_t rank, uint32_t* ranks,
) except -1 nogil:
    """Rank rows that agree in all but the lowest bits, from `rank` on. Return the last rank."""
    cdef uint32_t* codes = <uint32_t*>reserve(self.tied_codes, 2 * n * sizeof(uint32_t))
    cdef int32_t* rows = <int32_t*>codes + n
    cdef Py_ssize_t i
    for i in range(n):
        rows[i] = keys[i] & row_mask
        codes[i], ranks[rows[i]] = to_pattern(column[rows[i]]) & row_mask, rank
    cdef Range span = range_of(codes, n)
    if span.low == span.high:
        return rank
    cdef Key* ordered = <Key*>reserve(self.tied_keys, 2 * n * sizeof(Key))
    sort_codes(codes, rows, n, span, ordered, ordered + n)
    for i in range(1, n):
        rank += code_of(ordered[i]) != code_of(ordered[i - 1])
        ranks[position_of(ordered[i])] = rank
    return rank
