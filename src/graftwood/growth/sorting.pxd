from libc.stdint cimport int32_t, uint32_t, uint64_t

# A code in the top half, and the position that it came from in the bottom half.
ctypedef uint64_t Key


cdef struct Range:
    uint32_t low, high  # the least and the greatest code


cdef void sort_codes(
    const uint32_t* codes, const int32_t* positions, Py_ssize_t n, Range span, Key* out, Key* spare
) noexcept nogil


cdef inline uint32_t code_of(Key key) noexcept nogil:
    return key >> 32


cdef inline Py_ssize_t position_of(Key key) noexcept nogil:
    return <uint32_t>key


cdef inline Range range_of(const uint32_t* codes, Py_ssize_t n) noexcept nogil:
    cdef Range span = Range(codes[0], codes[0])
    cdef Py_ssize_t i
    for i in range(1, n):
        span.low, span.high = min(span.low, codes[i]), max(span.high, codes[i])
    return span


cdef extern from "graftwood/growth/simd.h" nogil:
    int bit_length "gw_bit_length"(uint64_t value)
