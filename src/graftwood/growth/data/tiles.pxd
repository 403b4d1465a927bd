# Copy some neighbouring columns out of a table, each into one piece.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from graftwood.simd cimport prefetch
from graftwood.tree.matrix cimport Matrix

cdef enum:
    LOOK_AHEAD = 32

ctypedef fused Bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void copy_tile(
    Matrix X, Py_ssize_t first, Py_ssize_t width, Py_ssize_t size, char* tile
) noexcept nogil:
    cdef const char* cells = X.cells + first * X.stride
    cdef Py_ssize_t i, k, n = X.n_rows
    if X.row_stride == size:
        for k in range(width):
            memcpy(tile + k * n * size, cells + k * X.stride, n * size)
    elif size == 8:
        transpose(X, cells, width, <uint64_t*>tile)
    elif size == 4:
        transpose(X, cells, width, <uint32_t*>tile)
    elif size == 2:
        transpose(X, cells, width, <uint16_t*>tile)
    elif X.stride != 1 or min(n, width) < 8:
        transpose(X, cells, width, <uint8_t*>tile)
    else:
        for i in range(0, n, 8):
            for k in range(i + LOOK_AHEAD, min(i + LOOK_AHEAD + 8, n)):
                prefetch(cells + k * X.row_stride)
                prefetch(cells + k * X.row_stride + width - 1)
            for k in range(0, width, 8):
                i, k = min(i, n - 8), min(k, width - 8)  # the last squares overlap their neighbours
                transpose_square(cells + i * X.row_stride + k, X.row_stride, tile + k * n + i, n)


cdef inline void transpose(
    Matrix X, const char* cells, Py_ssize_t width, Bits* tile
) noexcept nogil:
    cdef Py_ssize_t i, k, n = X.n_rows, row_stride = X.row_stride, stride = X.stride
    for i in range(n):
        prefetch(cells + min(i + LOOK_AHEAD, n - 1) * row_stride)
        prefetch(cells + min(i + LOOK_AHEAD, n - 1) * row_stride + (width - 1) * stride)
        for k in range(width):
            tile[k * n + i] = (<const Bits*>(cells + i * row_stride + k * stride))[0]


cdef inline void transpose_square(
    const char* source, Py_ssize_t source_stride, char* target, Py_ssize_t stride
) noexcept nogil:
    """Eight bytes by eight, in registers."""
    cdef uint64_t rows[8]
    cdef int i
    for i in range(8):
        memcpy(&rows[i], source + i * source_stride, 8)
    swap_corners(rows, 1, 0x00FF00FF00FF00FFULL)
    swap_corners(rows, 2, 0x0000FFFF0000FFFFULL)
    swap_corners(rows, 4, 0x00000000FFFFFFFFULL)
    for i in range(8):
        memcpy(target + i * stride, &rows[i], 8)


cdef inline void swap_corners(uint64_t* rows, int side, uint64_t mask) noexcept nogil:
    cdef uint64_t change
    cdef int i
    for i in range(8):
        if not i & side:
            change = (rows[i] >> 8 * side ^ rows[i + side]) & mask
            rows[i] ^= change << 8 * side
            rows[i + side] ^= change
