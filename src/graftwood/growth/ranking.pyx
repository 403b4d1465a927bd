"""Dense ranks of one column of doubles, in linear time.

A double is first turned into a pattern: an integer with the same order, in which the two zeros
are one value and every NaN is one value above infinity.
"""

cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport UINT32_MAX, UINT64_MAX, int32_t
from libc.string cimport memcpy, memset

from graftwood.growth.simd cimport bit_length, prefetch
from graftwood.growth.sorting cimport Key, code_of, position_of, range_of, sort_codes
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve

cdef enum:
    MAX_HASHED = 8192
    MAX_PROBES = 32
    LOOK_AHEAD = 24

cdef uint64_t SIGN = 1ULL << 63


cdef inline uint64_t to_pattern(double value) noexcept nogil:
    cdef uint64_t bits
    value += 0.0
    memcpy(&bits, &value, 8)
    return UINT64_MAX if isnan(value) else bits ^ (-(bits >> 63) | SIGN)


cdef inline double from_pattern(uint64_t pattern) noexcept nogil:
    cdef uint64_t bits = pattern ^ SIGN if pattern & SIGN else ~pattern
    cdef double value
    memcpy(&value, &bits, 8)
    return NAN if pattern == UINT64_MAX else value


@cython.final
cdef class Ranker:
    def __init__(self):
        self.patterns, self.halves, self.keys, self.slots = Buffer(), Buffer(), Buffer(), Buffer()

    cdef Py_ssize_t rank(
        self, const double* column, Py_ssize_t n, uint32_t* ranks, double* values
    ) except -1 nogil:
        """Write each row's rank and the distinct values in order. Return how many there are."""
        cdef uint64_t* patterns = <uint64_t*>reserve(self.patterns, (n + MAX_HASHED) * 8)
        cdef Py_ssize_t i
        for i in range(n):
            patterns[i] = to_pattern(column[i])
        poll(&self.watch, n)
        return (
            self.rank_by_hashing(patterns, n, ranks, values)
            or self.rank_by_sorting(patterns, n, ranks, values)
        )

    cdef Py_ssize_t rank_by_hashing(
        self, uint64_t* patterns, Py_ssize_t n, uint32_t* ranks, double* values
    ) except -1 nogil:
        """Sort the distinct values alone. Give up, and return 0, if there are many."""
        cdef Py_ssize_t i, slot, n_probes, n_distinct = 0, limit = min(n // 4, MAX_HASHED)
        cdef int n_bits = bit_length(limit) + 1
        cdef uint64_t pattern
        cdef uint64_t* distinct = patterns + n
        cdef int32_t* slots = <int32_t*>reserve(self.slots, sizeof(int32_t) << n_bits)
        memset(slots, -1, sizeof(int32_t) << n_bits)
        for i in range(n):
            pattern, n_probes = patterns[i], 0
            slot = ((pattern ^ pattern >> 32) * 0x9E3779B97F4A7C15ULL) >> (64 - n_bits)
            while slots[slot] < 0 or distinct[slots[slot]] != pattern:
                n_probes += 1
                if n_distinct == limit or n_probes == MAX_PROBES:
                    return 0
                if slots[slot] < 0:
                    slots[slot], distinct[n_distinct] = n_distinct, pattern
                    n_distinct += 1
                else:
                    slot = (slot + 1) & ((1 << n_bits) - 1)
            ranks[i] = slots[slot]
        self.rank_by_sorting(distinct, n_distinct, <uint32_t*>slots, values)
        for i in range(n):
            ranks[i] = slots[ranks[i]]
        return n_distinct

    cdef Py_ssize_t rank_by_sorting(
        self, const uint64_t* patterns, Py_ssize_t n, uint32_t* ranks, double* values
    ) except -1 nogil:
        """Sort by the top halves of the patterns, then each run of ties by the bottom halves."""
        cdef uint32_t* halves = <uint32_t*>reserve(self.halves, 2 * n * sizeof(uint32_t))
        cdef int32_t* positions = <int32_t*>halves + n
        cdef Key* keys = <Key*>reserve(self.keys, 2 * n * sizeof(Key))
        cdef Py_ssize_t i, n_tied, start = 0, n_fetched = 0, n_distinct = 0
        cdef uint64_t pattern, previous = 0  # no double has this pattern
        for i in range(n):
            halves[i] = patterns[i] >> 32
        poll(&self.watch, n)
        sort_codes(halves, NULL, n, range_of(halves, n), keys, keys + n)
        while start < n:
            n_tied = 1
            while start + n_tied < n and code_of(keys[start + n_tied]) == code_of(keys[start]):
                n_tied += 1
            # In a long column, each row is a cache miss.
            while n_fetched < min(start + n_tied + LOOK_AHEAD, n):
                prefetch(patterns + position_of(keys[n_fetched]))
                prefetch(ranks + position_of(keys[n_fetched]))
                n_fetched += 1
            if n_tied > 1:
                for i in range(n_tied):
                    positions[i] = position_of(keys[start + i])
                    halves[i] = patterns[positions[i]] & UINT32_MAX
                sort_codes(
                    halves, positions, n_tied, range_of(halves, n_tied), keys + start, keys + n
                )
            for i in range(start, start + n_tied):
                pattern = patterns[position_of(keys[i])]
                n_distinct += pattern != previous
                values[n_distinct - 1] = from_pattern(pattern)
                ranks[position_of(keys[i])] = n_distinct - 1
                previous = pattern
            start += n_tied
            poll(&self.watch, n_tied)
        return n_distinct
