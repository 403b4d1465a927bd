"""The CRC-32 of a zip file, several times as fast as zlib's, which would take half of a load.

A CRC is a remainder, and its polynomial divides x^300 + x^155 + x^117 + x^89 + 1. That stays true
with x^64 in place of x. So a word can be dropped from the front of a message if it is added to four
later words. Once only 300 are left, zlib finishes.
"""

from libc.stdint cimport UINT32_MAX, uint8_t, uint64_t
from libc.string cimport memcpy, memmove, memset

import zlib

cdef enum:
    DEGREE = 300
    CHUNK = 2048    # words


def crc32(const uint8_t[::1] data):
    cdef Py_ssize_t i, n, start = 0, n_dropped = data.shape[0] // 8 - DEGREE
    if n_dropped < 0:
        return zlib.crc32(data)
    cdef uint64_t dropped[DEGREE + CHUNK]   # the latest ones, and room for the next
    cdef uint64_t rest[DEGREE]
    memset(dropped, 0, 8 * DEGREE)
    dropped[0] = UINT32_MAX  # a CRC starts by inverting the first 32 bits
    with nogil:
        while start < n_dropped:
            n = min(n_dropped - start, <Py_ssize_t>CHUNK)
            for i in range(n):
                dropped[DEGREE + i] = with_earlier(&data[8 * (start + i)], dropped + i)
            memmove(dropped, dropped + n, 8 * DEGREE)
            start += n
    memset(dropped + DEGREE, 0, 8 * DEGREE)
    for i in range(DEGREE):
        rest[i] = with_earlier(&data[8 * (start + i)], dropped + i)
    odd_bytes = bytes(data[8 * (start + DEGREE):])
    return zlib.crc32((<char*>rest)[:8 * DEGREE] + odd_bytes, UINT32_MAX)


cdef inline uint64_t with_earlier(const uint8_t* address, const uint64_t* earlier) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, address, 8)
    return word ^ earlier[0] ^ earlier[89] ^ earlier[117] ^ earlier[155]
