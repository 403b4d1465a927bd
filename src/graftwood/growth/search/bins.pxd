# Sum a node's rows into buckets of neighbouring codes.

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from graftwood.growth.scoring.kernels cimport Kernel, add_row, tally_width
from graftwood.growth.scoring.node cimport Node

cdef enum:
    N_COPIES = 8
    MAX_COPIED = 512    # four copies of more doubles would crowd the nearest cache


cdef struct Buckets:
    const uint32_t* codes   # one for each of the node's rows
    uint32_t low
    int shift
    Py_ssize_t count


cdef inline Py_ssize_t bucket_of(const Buckets* buckets, uint32_t code) noexcept nogil:
    return <uint32_t>(code - buckets.low) >> buckets.shift


cdef inline void tally_buckets(
    const Kernel* kernel, const Node* node, Buckets buckets, double* out
) noexcept nogil:
    """Write a tally for each bucket. `out` needs room for N_COPIES times that many."""
    # An addition to a bucket waits for the one before it, so crowded buckets get several copies.
    cdef Py_ssize_t size = buckets.count * tally_width(kernel, node)
    if node.n_rows < (6 if buckets.shift else 2) * size:
        tally_in_copies(kernel, node[0], buckets, 1, out)
    elif size > MAX_COPIED:
        tally_in_copies(kernel, node[0], buckets, 2, out)
    elif buckets.shift or node.n_rows < 32 * size:
        tally_in_copies(kernel, node[0], buckets, 4, out)
    else:
        buckets.shift = 0  # as it is anyway; this tells the compiler
        tally_in_copies(kernel, node[0], buckets, N_COPIES, out)


cdef inline void tally_in_copies(
    const Kernel* kernel, Node node, Buckets buckets, Py_ssize_t n_copies, double* out
) noexcept nogil:
    cdef Py_ssize_t i, copy, width = tally_width(kernel, &node), size = buckets.count * width
    cdef Py_ssize_t n_spread = node.n_rows - node.n_rows % n_copies
    memset(out, 0, n_copies * size * sizeof(double))
    for i in range(n_spread // n_copies):
        for copy in range(n_copies):
            add_row(
                kernel, &node, i * n_copies + copy,
                out + copy * size + bucket_of(&buckets, buckets.codes[i * n_copies + copy]) * width,
            )
    for i in range(n_spread, node.n_rows):
        add_row(kernel, &node, i, out + bucket_of(&buckets, buckets.codes[i]) * width)
    for copy in range(1, n_copies):
        for i in range(size):
            out[i] += out[copy * size + i]


cdef inline void count_buckets(Buckets buckets, Py_ssize_t n_rows, int32_t* out) noexcept nogil:
    cdef Py_ssize_t i
    memset(out, 0, buckets.count * sizeof(int32_t))
    for i in range(n_rows):
        out[bucket_of(&buckets, buckets.codes[i])] += 1
