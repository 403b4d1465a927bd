# Sort a node's rows by eight features at once, one in each lane of an AVX2 vector.

from libc.stdint cimport UINT32_MAX, int32_t, uint32_t

from graftwood.growth.data.ranked_matrix cimport Column
from graftwood.growth.data.samples cimport Sample
from graftwood.simd cimport (
    Words, all_words, avx2_void, greater, lesser, mix_1, mix_2, mix_4, word_at,
)

cdef enum:
    # A packed key is a code, with the position that it came from in these lowest bits.
    POSITION_BITS = 10


cdef inline avx2_void pack(
    const Column* columns, const int32_t* features, Py_ssize_t n_lanes, const Sample* samples,
    Py_ssize_t n_rows, Words* keys,
) noexcept nogil:
    """Write a vector of keys for each sample, from four or eight columns of a dense table."""
    cdef const char* codes[8]
    cdef size_t offset, stride = columns[0].code_stride
    cdef Words words[8]
    cdef Words masks, positions = all_words(0)
    cdef Py_ssize_t i, lane
    for lane in range(n_lanes):
        codes[lane] = columns[features[lane]].codes
        words[lane] = all_words(columns[features[lane]].code_mask)
    mix(words, n_lanes, &masks)
    for i in range(n_rows):
        offset = samples[i].row * stride
        for lane in range(n_lanes):
            words[lane] = word_at(codes[lane] + offset)
        mix(words, n_lanes, keys + i)
        keys[i] = (keys[i] & masks) << <uint32_t>POSITION_BITS | positions
        positions += all_words(1)


cdef inline avx2_void mix(const Words* words, Py_ssize_t n_lanes, Words* out) noexcept nogil:
    """Take each lane from its own vector."""
    cdef Words mixed = mix_2(mix_1(words[0], words[1]), mix_1(words[2], words[3]))
    if n_lanes > 4:
        mixed = mix_4(mixed, mix_2(mix_1(words[4], words[5]), mix_1(words[6], words[7])))
    out[0] = mixed


cdef inline avx2_void sort_lanes(Words* keys, Py_ssize_t n_keys) noexcept nogil:
    """A bitonic network, in which absent keys count as infinite. It needs room for seven more."""
    cdef Py_ssize_t i, j, stride, size = 16, n = (n_keys + 7) & ~7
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
