# Exact histograms of four features from one pass over the rows, laid out to be scanned in lanes.
#
# A bin holds one code of the four. By kernel, its vectors are:
#   classes     each class's weight in the four lanes
#   Squares     the pairs of weight and residual of lanes 0 and 2, and then of lanes 1 and 3
#   Blocks      each lane's statistics in turn
# If rows need counting, they follow as one more class, or one more set of pairs.

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from graftwood.growth.scoring.kernels cimport Blocks, Kernel, Squares, stats_width
from graftwood.growth.scoring.node cimport Node
from graftwood.growth.scoring.row_table cimport MAX_NARROW_WIDTH
from graftwood.growth.simd.lanes cimport Binned
from graftwood.simd cimport (
    Reals, add_fours, add_pair, avx2_apart, avx2_inlined, avx2_void, copy_fours,
)

cdef enum:
    # An addition to a bin waits for the one before it, so odd rows may get a copy of the bins.
    ROWS_PER_COPIED_VECTOR = 4


cdef struct Cells:
    # The lowest bytes of four columns' codes.
    const uint8_t* lanes[4]
    Py_ssize_t n_lanes
    size_t stride


cdef inline Py_ssize_t vectors_per_bin(
    const Kernel* kernel, const Node* node, bint counts_rows
) noexcept nogil:
    return 2 + 2 * counts_rows if Kernel is Squares else stats_width(kernel, node) + counts_rows


cdef inline avx2_void fill_bins(
    const Kernel* kernel, const Node* node, const Cells* cells, Binned four, bint counts_rows
) noexcept nogil:
    """The bins need room for twice as many."""
    cdef Py_ssize_t i, size = four.n_bins * four.n_vectors
    cdef Reals* copy = four.bins + size * (node.n_rows > ROWS_PER_COPIED_VECTOR * size)
    memset(four.bins, 0, (copy + size - four.bins) * sizeof(Reals))
    add_node(kernel, node, cells, four.bins, copy, counts_rows)
    for i in range(copy - four.bins):
        four.bins[i] += copy[i]


cdef inline avx2_apart add_node(
    const Kernel* kernel, const Node* node, const Cells* cells, Reals* bins, Reals* copy,
    bint counts_rows,
) noexcept nogil:
    """The loop is built for each common case, and apart from its callers, to have the registers."""
    cdef Py_ssize_t width = stats_width(kernel, node)
    if Kernel is not Blocks and counts_rows:
        add_rows(kernel, node[0], cells[0], cells.n_lanes, width, bins, copy, True)
    elif Kernel is Blocks and width == 4:
        add_rows(kernel, node[0], cells[0], cells.n_lanes, 4, bins, copy, False)
    elif Kernel is Blocks and width == 8:
        add_rows(kernel, node[0], cells[0], cells.n_lanes, 8, bins, copy, False)
    elif cells.n_lanes == 4:
        add_rows(kernel, node[0], cells[0], 4, width, bins, copy, False)
    else:
        add_rows(kernel, node[0], cells[0], cells.n_lanes, width, bins, copy, False)


cdef inline avx2_inlined add_rows(
    const Kernel* kernel, Node node, Cells cells, Py_ssize_t n_lanes, Py_ssize_t width, Reals* bins,
    Reals* copy, bint counts_rows,
) noexcept nogil:
    node.width = width
    cdef Py_ssize_t i, lane, at
    cdef size_t offset, n_doubles = 4 * vectors_per_bin(kernel, &node, counts_rows)
    cdef size_t own = <size_t>bins, other = <size_t>bins ^ <size_t>copy
    cdef double* sums
    cdef double weight
    cdef double stats[MAX_NARROW_WIDTH]
    for i in range(node.n_rows):
        offset, weight = node.samples[i].row * cells.stride, node.samples[i].weight
        own ^= other
        sums = <double*>own
        if Kernel is Blocks:
            copy_fours(node.stats + i * width, stats, min(width, MAX_NARROW_WIDTH))
        elif Kernel is Squares:
            memcpy(stats, node.stats + 3 * i, 2 * sizeof(double))
        else:
            sums += 4 * <size_t>node.samples[i].label
        for lane in range(4):
            if lane and lane >= n_lanes:
                break
            at = cells.lanes[lane][offset] * n_doubles
            if Kernel is Blocks:
                at += lane * width
                add_fours(stats, sums + at, sums + at, sums + at, width)
            elif Kernel is Squares:
                at += 4 * (lane & 1) + (lane & 2)
                add_pair(stats, sums + at)
            else:
                at += lane
                sums[at] += weight
            if Kernel is not Blocks and counts_rows:
                (<double*>own)[at + 4 * vectors_per_bin(kernel, &node, False)] += 1
