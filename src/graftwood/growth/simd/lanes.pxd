# Read a node's codes for up to eight features, one in each lane of an AVX2 vector.

from libc.stdint cimport UINT32_MAX, int32_t, uint32_t

from graftwood.growth.data.ranked_matrix cimport Column
from graftwood.growth.data.sorting cimport Key, code_of, position_of
from graftwood.growth.scoring.node cimport Node
from graftwood.simd cimport (
    Reals, Words, all_words, avx2_void, greater, lesser, mix_1, mix_2, mix_4, word_at,
)

cdef enum:
    # A packed key is a code, with the position that it came from in these lowest bits.
    POSITION_BITS = 10


cdef struct Lanes:
    Py_ssize_t count        # the lanes beyond it repeat the last
    int32_t features[8]
    uint32_t low[8]
    uint32_t high[8]        # 0 in a lane that is not to be searched
    Words* codes            # a vector for each row


# Scans take four lanes, in one of three forms. Each step moves a row or a bin to the left side.

cdef struct Listed:
    const Key* keys[4]

cdef struct Packed:
    const uint32_t* keys    # side by side, in rows of eight

cdef struct Binned:
    Reals* bins             # `n_vectors` for each code
    Py_ssize_t n_vectors, n_bins

ctypedef fused SortedLanes:
    Listed
    Packed


cdef inline size_t position_in(SortedLanes four, Py_ssize_t i, Py_ssize_t lane) noexcept nogil:
    if SortedLanes is Listed:
        return position_of(four.keys[lane][i])
    else:
        return four.keys[8 * i + lane] & ((1 << POSITION_BITS) - 1)


cdef inline uint32_t code_in(SortedLanes four, Py_ssize_t i, Py_ssize_t lane) noexcept nogil:
    if SortedLanes is Listed:
        return code_of(four.keys[lane][i])
    else:
        return four.keys[8 * i + lane] >> POSITION_BITS


cdef inline avx2_void read_lanes(
    const Column* columns, const Node* node, Lanes* lanes, Py_ssize_t n_lanes
) noexcept nogil:
    """Fill in the codes and their ranges, from four or eight columns of a dense table."""
    cdef const char* cells[8]
    cdef size_t offset, stride = columns[0].code_stride
    cdef Words words[8]
    cdef Words masks, codes, low = all_words(UINT32_MAX), high = all_words(0)
    cdef Words* out = lanes.codes
    cdef Py_ssize_t i, lane, n_rows = node.n_rows
    samples = node.samples
    for lane in range(n_lanes):
        cells[lane] = columns[lanes.features[lane]].codes
        words[lane] = word_at(<const char*>&columns[lanes.features[lane]].code_mask)
    mix(words, n_lanes, &masks)
    for i in range(n_rows):
        offset = samples[i].row * stride
        for lane in range(n_lanes):
            words[lane] = word_at(cells[lane] + offset)
        mix(words, n_lanes, &codes)
        codes &= masks
        out[i], low, high = codes, lesser(low, codes), greater(high, codes)
    (<Words*>lanes.low)[0], (<Words*>lanes.high)[0] = low, high


cdef inline avx2_void mix(const Words* words, Py_ssize_t n_lanes, Words* out) noexcept nogil:
    """Take each lane from its own vector."""
    cdef Words mixed = mix_2(mix_1(words[0], words[1]), mix_1(words[2], words[3]))
    if n_lanes > 4:
        mixed = mix_4(mixed, mix_2(mix_1(words[4], words[5]), mix_1(words[6], words[7])))
    out[0] = mixed
