# Sum a node's rows into bins of neighbouring codes.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from graftwood.growth.data.sorting cimport avx2
from graftwood.growth.scoring.kernels cimport Blocks, Kernel, add_row, stats_width
from graftwood.growth.scoring.node cimport Node
from graftwood.simd cimport add_fours, equal_bits, inlined_int, inlined_void, lowest_bit

cdef enum:
    N_COPIES = 8
    MAX_COPIED = 512    # four copies of more doubles would crowd the nearest cache


cdef struct Bins:
    const uint32_t* codes   # one for each of the node's rows
    uint32_t low
    int shift
    Py_ssize_t count


cdef inline Py_ssize_t bin_of(const Bins* bins, uint32_t code) noexcept nogil:
    return <uint32_t>(code - bins.low) >> bins.shift


cdef inline inlined_void sum_bins(
    const Kernel* kernel, const Node* node, Bins bins, double* out
) noexcept nogil:
    """Write the statistics of each bin. `out` needs room for N_COPIES times that many."""
    # An addition to a bin waits for the one before it, so crowded bins get several copies.
    cdef Py_ssize_t size = bins.count * stats_width(kernel, node)
    if node.n_rows < (6 if bins.shift else 2) * size:
        sum_in_copies(kernel, node[0], bins, 1, out)
    elif size > MAX_COPIED:
        sum_in_copies(kernel, node[0], bins, 2, out)
    elif bins.shift or node.n_rows < 32 * size:
        sum_in_copies(kernel, node[0], bins, 4, out)
    else:
        bins.shift = 0  # as it is anyway; this tells the compiler
        sum_in_copies(kernel, node[0], bins, N_COPIES, out)


cdef inline inlined_void sum_in_copies(
    const Kernel* kernel, Node node, Bins bins, Py_ssize_t n_copies, double* out
) noexcept nogil:
    cdef Py_ssize_t i, copy, width = stats_width(kernel, &node), size = bins.count * width
    cdef Py_ssize_t n_spread = node.n_rows - node.n_rows % n_copies
    memset(out, 0, n_copies * size * sizeof(double))
    for i in range(n_spread // n_copies):
        for copy in range(n_copies):
            add_row(
                kernel, &node, i * n_copies + copy,
                out + copy * size + bin_of(&bins, bins.codes[i * n_copies + copy]) * width,
            )
    for i in range(n_spread, node.n_rows):
        add_row(kernel, &node, i, out + bin_of(&bins, bins.codes[i]) * width)
    for copy in range(1, n_copies):
        if Kernel is Blocks:
            add_fours(out, out + copy * size, out, out, size)
        else:
            for i in range(size):
                out[i] += out[copy * size + i]


cdef inline inlined_int sum_equal(
    const Kernel* kernel, const Node* node, const uint32_t* codes, uint32_t code, double* out
) noexcept nogil:
    """Add the rows that have a code, visiting no other, and return how many there are."""
    cdef Py_ssize_t start, n_found = 0
    cdef uint64_t found
    for start in range(0, node.n_rows, 64):
        found = equal_bits(avx2, codes + start, min(node.n_rows - start, 64), code)
        while found:
            add_row(kernel, node, start + lowest_bit(found), out)
            found, n_found = found & (found - 1), n_found + 1
    return n_found


cdef inline void count_bins(Bins bins, Py_ssize_t n_rows, int32_t* out) noexcept nogil:
    cdef Py_ssize_t i
    memset(out, 0, bins.count * sizeof(int32_t))
    for i in range(n_rows):
        out[bin_of(&bins, bins.codes[i])] += 1
