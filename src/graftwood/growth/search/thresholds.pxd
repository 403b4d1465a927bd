# Try only chosen thresholds: give the same code to all the values between two of them.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from graftwood.growth.data.ranked_matrix cimport Codes, Column
from graftwood.growth.data.sorting cimport Range, avx2, range_of
from graftwood.randomness cimport random_bits, random_fraction
from graftwood.simd cimport extremes
from graftwood.splitters.base cimport Proposal

cdef enum:
    MAX_COMPARED = 48   # so few loads side by side take less time than a binary search


cdef struct Draw:
    # A random split of one feature.
    double threshold
    uint32_t code   # rows with codes up to this one go left
    bint has_missing, missing_left


cdef inline uint32_t highest_present(const Column* column, const Codes* codes) noexcept nogil:
    cdef uint32_t found[2]
    if codes.span.high != column.missing_code:
        return codes.span.high
    extremes(avx2, codes.codes, codes.n_codes, 0, column.missing_code - 1, found)
    return column.missing_code - 1 - found[1]


cdef inline Py_ssize_t n_rows_up_to(
    const Codes* codes, Py_ssize_t n_rows, uint32_t code
) noexcept nogil:
    cdef const uint32_t* each = codes.codes
    cdef uint32_t count = 0
    cdef Py_ssize_t i
    for i in range(codes.n_codes):
        count += each[i] <= code
    # In a sparse column, the last code stands for all the rows that are not listed.
    return count + (n_rows - codes.n_codes) * (each[codes.n_codes - 1] <= code)


cdef inline Range draw_gap(
    const Codes* codes, Py_ssize_t n_rows, Range present, uint64_t* random
) noexcept nogil:
    """Two neighbouring codes of the node, at a uniform rank among its own rows."""
    cdef Py_ssize_t i, n_below_highest = n_rows_up_to(codes, n_rows, present.high - 1)
    cdef Py_ssize_t rank = <Py_ssize_t>(random_fraction(random) * n_below_highest)
    cdef uint32_t middle, low = present.low, high = present.high - 1
    while low < high:
        middle = low + (high - low) // 2
        if n_rows_up_to(codes, n_rows, middle) > rank:
            high = middle
        else:
            low = middle + 1
    high = present.high
    for i in range(codes.n_codes):
        high = min(high, codes.codes[i] if codes.codes[i] > low else high)
    return Range(low, high)


cdef inline double draw_threshold(
    const Column* column, Range span, uint64_t* random
) noexcept nogil:
    """Uniform between the values of two codes."""
    cdef uint32_t low = span.low, high = span.high
    cdef double share = random_fraction(random)
    if low == high:
        return INFINITY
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


cdef inline Draw draw_split(
    const Column* column, const Codes* codes, Py_ssize_t n_rows, bint by_rank, uint64_t* random
) noexcept nogil:
    cdef Range present = Range(codes.span.low, highest_present(column, codes))
    cdef bint has_missing = present.high != codes.span.high, varies = present.low < present.high
    cdef bint missing_left = has_missing and varies and random_bits(random) & 1
    if by_rank and varies:
        present = draw_gap(codes, n_rows, present, random)
    cdef double threshold = draw_threshold(column, present, random)
    return Draw(
        threshold, last_code_below(column, codes, present, threshold), has_missing, missing_left
    )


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
