# Exact histograms of four features from one pass over the rows, laid out to be scanned in lanes.
#
# A bin holds one code of the four. By kernel, its vectors are:
#   classes     each class's weight in the four lanes
#   Squares     the pairs of weight and residual of lanes 0 and 2, and then of lanes 1 and 3
#   Blocks      each lane's statistics in turn
# If rows need counting, they follow as one more class, or one more set of pairs.

from libc.stdint cimport uint8_t
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport LOOK_AHEAD_ROWS
from graftwood.growth.scoring.kernels cimport Blocks, Kernel, Squares, stats_width
from graftwood.growth.scoring.node cimport Node
from graftwood.simd cimport Reals, add_fours, add_pair, avx2_void, prefetch

cdef enum:
    # An addition to a bin waits for the one before it, so odd rows may get bins of their own.
    ROWS_PER_COPIED_VECTOR = 4


cdef struct Cells:
    # The lowest bytes of four columns' codes.
    const uint8_t* lanes[4]
    size_t stride
    bint is_far


cdef inline Py_ssize_t vectors_per_bin(
    const Kernel* kernel, const Node* node, bint counts_rows
) noexcept nogil:
    return 2 + 2 * counts_rows if Kernel is Squares else stats_width(kernel, node) + counts_rows


cdef inline avx2_void fill_bins(
    const Kernel* kernel, Node node, Cells cells, Py_ssize_t n_lanes, Reals* bins,
    Py_ssize_t n_bins, bint counts_rows,
) noexcept nogil:
    """`bins` needs room for twice as many."""
    cdef Py_ssize_t i, size = n_bins * vectors_per_bin(kernel, &node, counts_rows)
    cdef Py_ssize_t copy = size if node.n_rows > ROWS_PER_COPIED_VECTOR * size else 0
    memset(bins, 0, (size + copy) * sizeof(Reals))
    # This tells the compiler the common cases.
    if counts_rows:
        add_rows(kernel, &node, &cells, n_lanes, bins, copy, True)
    elif n_lanes >= 4:
        add_rows(kernel, &node, &cells, 4, bins, copy, False)
    elif n_lanes == 3:
        add_rows(kernel, &node, &cells, 3, bins, copy, False)
    else:
        add_rows(kernel, &node, &cells, n_lanes, bins, copy, False)
    for i in range(copy):
        bins[i] += bins[copy + i]


cdef inline avx2_void add_rows(
    const Kernel* kernel, const Node* node, const Cells* cells, Py_ssize_t n_lanes, Reals* bins,
    Py_ssize_t copy, bint counts_rows,
) noexcept nogil:
    cdef Py_ssize_t i, lane, label, width = stats_width(kernel, node)
    cdef size_t offset, n_doubles = 4 * vectors_per_bin(kernel, node, counts_rows)
    cdef double* own = <double*>bins
    cdef double* bin
    cdef double weight
    cdef size_t other = <size_t>bins ^ <size_t>(bins + copy)
    for i in range(node.n_rows):
        if cells.is_far:
            offset = node.samples[min(i + LOOK_AHEAD_ROWS, node.n_rows - 1)].row * cells.stride
            for lane in range(4):
                prefetch(cells.lanes[lane] + offset)
        offset, weight = node.samples[i].row * cells.stride, node.samples[i].weight
        label = node.samples[i].label
        for lane in range(4):
            if lane >= n_lanes:
                break
            bin = own + cells.lanes[lane][offset] * n_doubles
            if Kernel is Blocks:
                bin += lane * width
                add_fours(node.stats + i * width, bin, bin, bin, width)
            else:
                if Kernel is Squares:
                    bin += 4 * (lane & 1) + (lane & 2)
                    add_pair(node.stats + 3 * i, bin)
                else:
                    bin += lane
                    bin[4 * label] += weight
                if counts_rows:
                    bin[4 * vectors_per_bin(kernel, node, False)] += 1
        own = <double*>(<size_t>own ^ other)
