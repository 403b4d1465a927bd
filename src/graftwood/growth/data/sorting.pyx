"""Stable sorts of integer codes, with no branch that depends on the data."""

cimport cython
from libc.string cimport memset

from graftwood.simd cimport bit_length, count_smaller, has_avx2

cdef enum:
    COUNTED_BITS = 7
    MAX_COUNTED = 1 << COUNTED_BITS
    MAX_DIGIT_BITS = 11

avx2 = has_avx2()


def use_avx2(bint wanted):
    """Turn the AVX2 kernels on or off, where the processor has them. Results do not change."""
    global avx2
    avx2 = wanted and has_avx2()


@cython.final
cdef class Sorter:
    def __init__(self):
        self.keys = Buffer()


cdef void sort_codes(
    const uint32_t* codes, const int32_t* positions, Py_ssize_t n, Range span, Key* out, Key* spare
) noexcept nogil:
    """Write the keys in order to `out`. With no `positions`, they are 0, 1, 2 and so on."""
    cdef int n_bits = bit_length(span.high - span.low)
    if n <= (MAX_COUNTED if avx2 else MAX_COUNTED // 2) and n_bits + COUNTED_BITS < 32:
        sort_by_counting_smaller(codes, positions, n, span.low, out)
    else:
        sort_by_digits(codes, positions, n, span.low, max(n_bits, 1), out, spare)


cdef inline Key key_at(
    const uint32_t* codes, const int32_t* positions, Py_ssize_t i
) noexcept nogil:
    return <Key>codes[i] << 32 | <Key>(i if positions == NULL else positions[i])


cdef inline void sort_by_counting_smaller(
    const uint32_t* codes, const int32_t* positions, Py_ssize_t n, uint32_t low, Key* out
) noexcept nogil:
    cdef int32_t distinct[MAX_COUNTED]
    cdef int32_t places[MAX_COUNTED]
    cdef Py_ssize_t i
    distinct[0] = 0
    for i in range(n):
        distinct[i] = (codes[i] - low) << COUNTED_BITS | <int32_t>i
    count_smaller(avx2, distinct, n, places)
    for i in range(n):
        out[places[i]] = key_at(codes, positions, i)


cdef void sort_by_digits(
    const uint32_t* codes, const int32_t* positions, Py_ssize_t n, uint32_t low, int n_bits,
    Key* out, Key* spare,
) noexcept nogil:
    """Radix sort, lowest digit first, with about as many digit values as there are keys."""
    cdef int digit_bits = min(max(bit_length(n) + 1, 4), MAX_DIGIT_BITS)
    cdef int n_passes = (n_bits + digit_bits - 1) // digit_bits
    digit_bits = (n_bits + n_passes - 1) // n_passes
    cdef uint32_t tables[2][1 << MAX_DIGIT_BITS]
    cdef uint32_t* starts = tables[0]
    cdef uint32_t* counts = tables[1]
    cdef uint32_t code, start, mask = (1u << digit_bits) - 1
    cdef Key* source = spare if n_passes & 1 else out
    cdef Key* target = out if n_passes & 1 else spare
    cdef Key key
    cdef Py_ssize_t i
    cdef int done
    memset(counts, 0, sizeof(uint32_t) << digit_bits)
    for i in range(n):
        counts[(codes[i] - low) & mask] += 1
    for done in range(n_passes):
        start = 0
        for i in range(mask + 1):
            starts[i], start, counts[i] = start, start + counts[i], 0
        # Each pass also counts the digits for the next.
        for i in range(n):
            key = source[i] if done else key_at(codes, positions, i)
            code = (code_of(key) - low) >> (done * digit_bits)
            start = starts[code & mask]
            target[start], starts[code & mask] = key, start + 1
            if done + 1 < n_passes:
                counts[code >> digit_bits & mask] += 1
        source, target = target, source
