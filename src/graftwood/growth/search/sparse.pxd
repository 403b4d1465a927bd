# Scan a sparse column's stored cells alone. The rows without one are whatever is left of the total.

from libc.stdint cimport uint32_t
from libc.string cimport memset

from graftwood.growth.data.ranked_matrix cimport Codes
from graftwood.growth.data.sorting cimport Key, code_of, position_of
from graftwood.growth.scoring.kernels cimport Kernel, add_row, stats_width, take_from_total
from graftwood.growth.scoring.node cimport Node
from graftwood.growth.search.sorted_scan cimport scan_sorted
from graftwood.growth.search.workspace cimport Workspace, evaluate


cdef inline int scan_sparse(
    const Kernel* kernel, Workspace work, const Codes* codes, const Key* keys, double* left
) except -1 nogil:
    """`keys` are the stored cells, sorted. `left` is room for one side's statistics."""
    cdef const Node* node = work.node
    cdef Py_ssize_t n_stored = codes.n_codes - 1, width = stats_width(kernel, node)
    cdef Py_ssize_t n_below = 0, n_not_above = n_stored
    cdef uint32_t others = codes.codes[n_stored]
    memset(left, 0, width * sizeof(double))
    while n_below < n_stored and code_of(keys[n_below]) < others:
        add_row(kernel, node, position_of(keys[n_below]), left)
        n_below += 1
    if n_below:
        scan_sorted(kernel, work, keys, n_below, NULL, 0)
        evaluate(kernel, work, node, left, n_below, code_of(keys[n_below - 1]))
        memset(left, 0, width * sizeof(double))
    while n_not_above and code_of(keys[n_not_above - 1]) > others:
        n_not_above -= 1
        add_row(kernel, node, position_of(keys[n_not_above]), left)
    cdef Py_ssize_t n_above = n_stored - n_not_above
    if n_above:
        take_from_total(kernel, node, left)
        evaluate(kernel, work, node, left, node.n_rows - n_above, others)
        scan_sorted(kernel, work, keys + n_not_above, n_above, left, node.n_rows - n_above)
    return 0
