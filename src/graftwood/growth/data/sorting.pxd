cimport cython
from libc.stdint cimport UINT32_MAX, int32_t, uint32_t, uint64_t

from graftwood.memory cimport Buffer, reserve
from graftwood.simd cimport extremes

# A code in the top half, and the position that it came from in the bottom half.
ctypedef uint64_t Key


cdef struct Range:
    uint32_t low, high  # the least and the greatest code


cdef bint avx2

cdef void sort_codes(
    const uint32_t* codes, const int32_t* positions, Py_ssize_t n, Range span, Key* out, Key* spare
) noexcept nogil


@cython.final
cdef class Sorter:
    cdef Buffer keys


cdef inline Key* sort(
    Sorter self, const uint32_t* codes, const int32_t* positions, Py_ssize_t n, Range span
) except NULL nogil:
    """The keys hold until this sorter sorts again."""
    cdef Key* keys = <Key*>reserve(self.keys, 2 * (n + 1) * sizeof(Key))
    sort_codes(codes, positions, n, span, keys, keys + n + 1)
    return keys


cdef inline uint32_t code_of(Key key) noexcept nogil:
    return key >> 32


cdef inline Py_ssize_t position_of(Key key) noexcept nogil:
    return <uint32_t>key


cdef inline Range range_of(const uint32_t* codes, Py_ssize_t n) noexcept nogil:
    cdef uint32_t least[2]
    extremes(avx2 and n >= 16, codes, n, 0, UINT32_MAX, least)
    return Range(least[0], UINT32_MAX - least[1])
