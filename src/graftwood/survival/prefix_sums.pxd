# Sums of pairs of numbers over the places below a given one, in O(log n) for a query or an update.
#
# It does the job of a Fenwick tree, but every path has the same length, so that no branch is
# mispredicted. A node has four children, and holds for each the sum of those before it.

from libc.string cimport memset

from graftwood.custom cimport Buffer, inlined_void, prefetch, reserve


cdef extern from * nogil:
    """
    static const double gw_is_after[4][8] = {
        {0, 0, 1, 1, 1, 1, 1, 1}, {0, 0, 0, 0, 1, 1, 1, 1}, {0, 0, 0, 0, 0, 0, 1, 1}, {0}
    };
    """
    # For each child, which of a node's numbers include it.
    const double IS_AFTER "gw_is_after"[4][8]


cdef struct Pair:
    double first, second


cdef struct PrefixSums:
    double* nodes           # as a heap, of 8 numbers each
    Py_ssize_t n_nodes
    size_t n_bytes          # in use


cdef inline int make_room(PrefixSums* sums, Buffer buffer, Py_ssize_t n_places) except -1 nogil:
    """They have yet to be cleared."""
    cdef Py_ssize_t n_nodes = 1
    while 3 * n_nodes + 1 < n_places:
        n_nodes = 4 * n_nodes + 1
    # The last level is used only as far as the places go.
    cdef size_t n_bytes = 64 * (n_nodes // 4 + n_places // 4 + 1)
    cdef char* memory = <char*>reserve(buffer, n_bytes + 64)
    memory += -<size_t>memory & 63  # so that a node is one cache line
    sums[0] = PrefixSums(<double*>memory, n_nodes, n_bytes)
    return 0


cdef inline void clear(PrefixSums sums) noexcept nogil:
    memset(sums.nodes, 0, sums.n_bytes)


cdef inline inlined_void fetch_path(PrefixSums sums, Py_ssize_t place) noexcept nogil:
    """The two lowest levels, which are the largest."""
    cdef Py_ssize_t parent = (sums.n_nodes + place - 1) >> 2
    prefetch(sums.nodes + 8 * parent)
    prefetch(sums.nodes + 8 * ((parent - 1) >> 2))


cdef inline Pair add_at(PrefixSums sums, Py_ssize_t place, Pair pair) noexcept nogil:
    """Add a pair, and return the sum of those at lower places."""
    cdef Pair below = Pair(0, 0)
    cdef size_t k, child, index = sums.n_nodes + place
    cdef double* node
    while index:
        index, child = (index - 1) >> 2, (index - 1) & 3
        node = sums.nodes + 8 * index
        below = Pair(below.first + node[2 * child], below.second + node[2 * child + 1])
        for k in range(0, 8, 2):
            node[k] += IS_AFTER[child][k] * pair.first
            node[k + 1] += IS_AFTER[child][k + 1] * pair.second
    return below
