# Sort a node's rows by eight features at once, one in each lane of an AVX2 vector.

from libc.stdint cimport UINT32_MAX, uint32_t

from graftwood.growth.simd.lanes cimport POSITION_BITS, Lanes
from graftwood.simd cimport Words, all_words, avx2_void, greater, lesser


cdef inline avx2_void sort_lanes(const Lanes* lanes, Py_ssize_t n_keys) noexcept nogil:
    """Turn the codes into packed keys, in order. They need room for seven more.

    It is a bitonic network, in which absent keys count as infinite.
    """
    cdef Words* keys = lanes.codes
    cdef Words high = (<Words*>lanes.high)[0], positions = all_words(0)
    cdef Py_ssize_t i, j, stride, size = 16, n = (n_keys + 7) & ~7
    for i in range(n_keys):
        keys[i] = lesser(keys[i], high) << <uint32_t>POSITION_BITS | positions
        positions += all_words(1)
    for i in range(7):
        keys[n_keys + i] = all_words(UINT32_MAX)
    for i in range(0, n, 8):
        sort_eight(keys + i)
    while size < 2 * n:
        # Merge each two sorted runs: compare them from the middle outwards, then halve the stride.
        for i in range(0, n, 8):
            j = i ^ (size - 1)
            if j < i:
                order_eight(keys + j, -1, keys + i)
        stride = size >> 2
        while stride >= 8:
            for i in range(0, n, 8):
                if i & stride:
                    order_eight(keys + i - stride, 1, keys + i)
            stride >>= 1
        for i in range(0, n, 8):
            merge_eight(keys + i)
        size <<= 1


cdef inline avx2_void order(Words* low, Words* high) noexcept nogil:
    low[0], high[0] = lesser(low[0], high[0]), greater(low[0], high[0])


cdef inline avx2_void order_eight(Words* low, Py_ssize_t step, Words* high) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(8):
        order(low + i * step, high + i)


cdef inline avx2_void merge_eight(Words* keys) noexcept nogil:
    """Sort keys that rise and then fall, or the reverse."""
    cdef Py_ssize_t i
    for i in range(4):
        order(keys + i, keys + i + 4)
    for i in range(4):
        order(keys + i + (i & 2), keys + i + (i & 2) + 2)
    for i in range(4):
        order(keys + 2 * i, keys + 2 * i + 1)


cdef inline avx2_void sort_eight(Words* keys) noexcept nogil:
    """The shortest network for eight: the same steps, and seven more."""
    merge_eight(keys)
    order(keys + 2, keys + 4)
    order(keys + 3, keys + 5)
    order(keys + 1, keys + 4)
    order(keys + 3, keys + 6)
    order(keys + 1, keys + 2)
    order(keys + 3, keys + 4)
    order(keys + 5, keys + 6)
