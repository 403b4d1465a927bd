# Try only chosen thresholds: give the same code to all the values between two of them.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from graftwood.growth.data.ranked_matrix cimport Codes, Column
from graftwood.growth.data.sorting cimport Range, avx2, range_of
from graftwood.randomness cimport random_fraction
from graftwood.simd cimport extremes
from graftwood.splitters.base cimport Proposal

cdef enum:
    MAX_COMPARED = 48   # so few loads side by side take less time than a binary search


cdef inline uint32_t highest_present(const Column* column, const Codes* codes) noexcept nogil:
    cdef uint32_t found[2]
    if codes.span.high != column.missing_code:
        return codes.span.high
    extremes(avx2, codes.codes, codes.n_codes, 0, column.missing_code - 1, found)
    return column.missing_code - 1 - found[1]


cdef inline double draw_threshold(
    const Column* column, Range present, bint by_rank, uint64_t* random
) noexcept nogil:
    """Uniform between the node's extreme values, or with `by_rank`, between their ranks."""
    cdef uint32_t low = present.low, high = present.high
    cdef double share = random_fraction(random)
    if low == high:
        return INFINITY
    if by_rank:
        share *= high - low
        low += <uint32_t>share
        high, share = low + 1, share - <uint32_t>share
    cdef double threshold = (1 - share) * column.values[low] + share * column.values[high]
    cdef bint is_between = column.values[low] <= threshold < column.values[high]
    return threshold if is_between else column.values[low]


cdef inline uint32_t last_code_below(
    const Column* column, const Codes* codes, Range span, double threshold
) noexcept nogil:
    """A code that parts the node's values as the threshold does, given that it parts them."""
    cdef Py_ssize_t i, half, n_left = span.high - span.low
    cdef uint32_t code = span.low
    if codes != NULL and codes.n_codes <= MAX_COMPARED:
        for i in range(codes.n_codes):
            code = max(code, codes.codes[i] * (column.values[codes.codes[i]] <= threshold))
        return code
    while n_left > 1:
        half = n_left >> 1
        code += half * (column.values[code + half] <= threshold)
        n_left -= half
    return code


cdef inline void bin_by_thresholds(
    const Column* column, const Proposal* sorted, Py_ssize_t n, Codes* codes
) noexcept nogil:
    """A value's new code is the number of thresholds below it. Missing ones stay the highest."""
    cdef Py_ssize_t i, half, n_left, below
    cdef double value
    for i in range(codes.n_codes):
        value, below, n_left = column.values[codes.codes[i]], 0, n + 1
        while n_left > 1:
            half = n_left >> 1
            below += half * (sorted[below + half - 1].threshold < value)
            n_left -= half
        codes.codes[i] = n + 1 if codes.codes[i] == column.missing_code else below
    codes.span = range_of(codes.codes, codes.n_codes)
