# The best of a node's candidates so far.
#
# Scores that differ only by rounding are ties, and the earliest cut wins them. So the winner does
# not depend on the order in which sums were taken, or on the search path that found it.

from libc.float cimport DBL_MAX
from libc.stdint cimport int32_t, uint32_t

from graftwood.growth.scoring.node cimport BLOCKS, Node


cdef enum ScanKind:
    # Where a scan sends the node's rows that lack its feature.
    NOT_LEARNED, GO_RIGHT, GO_LEFT
    IN_A_BATCH  # none does, and the path that took many features at once kept no record of the scan
    N_SCAN_KINDS


cdef struct Cut:
    # As one 64-bit number, the earlier cut is the less.
    uint32_t code   # rows with codes up to this one go left
    int32_t scan    # which ordering of the rows; -1 if there is no cut


cdef struct BestSplit:
    Cut cut
    double score        # what candidates are compared by: the gain, or the criterion's proxy for it
    double gain         # the node's cost less its children's, or a split score
    double tolerance    # scores this close are ties
    int32_t scan        # the one that is under way
    double min_score    # what its next candidate needs
    bint refused_a_better   # the limits ruled out a candidate that would have been the best


cdef inline BestSplit no_split(const Node* node) noexcept nogil:
    # The kernels' gains are never negative, and their tests multiply by `min_score`.
    cdef double lowest = -DBL_MAX if node.method == BLOCKS else -node.cost - 4 * node.tolerance
    return BestSplit(Cut(0, -1), lowest, lowest, node.tolerance, 0, lowest, False)


cdef inline int32_t scan_number(Py_ssize_t place, ScanKind kind) noexcept nogil:
    """Ties follow the places of the node's candidate features, in whatever order they are tried."""
    return <int>N_SCAN_KINDS * place + <int>kind


cdef inline void start_scan(BestSplit* best, int32_t scan) noexcept nogil:
    best.scan = scan
    best.min_score = best.score + (best.tolerance if scan > best.cut.scan else -best.tolerance)


cdef inline bint update(BestSplit* best, double score, Cut cut) noexcept nogil:
    """Take a candidate that is no worse than a tie, unless it loses the tie."""
    if not (
        score > best.score + best.tolerance
        or cut.scan < best.cut.scan
        or cut.scan == best.cut.scan and cut.code < best.cut.code
    ):
        return False
    best.cut, best.score, best.gain = cut, score, score
    best.min_score = score + best.tolerance
    return True


cdef inline bint try_update(BestSplit* best, double score, Cut cut) noexcept nogil:
    """`update`, for any candidate."""
    return score >= best.score - best.tolerance and update(best, score, cut)
