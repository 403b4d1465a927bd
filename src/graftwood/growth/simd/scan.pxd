# `scan_sorted` for four features at once, one in each lane of an AVX2 vector.

from libc.stdint cimport uint32_t, uint64_t

from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport Key, position_of
from graftwood.growth.scoring.node cimport Node
from graftwood.growth.search.workspace cimport Workspace
from graftwood.growth.simd.sort cimport POSITION_BITS
from graftwood.simd cimport (
    Longs, Reals, above, all_reals, avx2_void, choose, equal, firsts, higher, longs, nan_if, pairs,
    reals, seconds, widen, zero_unless,
)


# The sorted rows of four features come in one of two forms.

cdef struct Listed:
    const Key* keys[4]

cdef struct Packed:
    const uint32_t* keys    # side by side, in rows of eight

ctypedef fused SortedLanes:
    Listed
    Packed


cdef struct LaneBests:
    # The best cut so far in each lane.
    double min_gains[4]      # its gain plus the tie tolerance
    uint64_t cuts[4]    # its feature's place in the top half, and its code in the bottom half


cdef inline avx2_void scan_lanes(
    Workspace work, SortedLanes four, Longs places, Longs shifts, const double* stats,
    Py_ssize_t stride, double* counts, LaneBests* bests,
) noexcept nogil:
    """`shifts` turn keys into codes. A row's statistics start with its weight and residual.

    With `counts`, zeros for each lane and class, the gain is Gini's. In place of a residual, a row
    then has the node's total for its class.
    """
    cdef const Node* node = work.node
    cdef const Sample* samples = node.samples
    cdef Py_ssize_t i, lane, min_rows = max(work.limits.min_rows, 1)
    cdef size_t at[4]
    cdef double own[4]
    cdef double* count
    cdef Reals zero = all_reals(0), whole = all_reals(node.weight)
    cdef Reals tolerance = all_reals(node.tolerance)
    cdef Reals scale = all_reals(node.gain_scale), min_gains = (<Reals*>bests.min_gains)[0]
    cdef Reals left = zero, sums = zero, squares = zero, all_squares = zero
    cdef Reals even, odd, weights, apart, balance, gains
    cdef Longs cuts = (<Longs*>bests.cuts)[0], codes, following
    if counts != NULL:
        scale = all_reals(1 / node.weight)
        for i in range(node.width):
            all_squares += all_reals(node.total[i] * node.total[i])
    load_keys(four, 0, &codes)
    codes = codes >> shifts
    for i in range(node.n_rows - min_rows):
        for lane in range(4):
            at[lane] = position_in(four, i, lane)
        even = pairs(stats + stride * at[0], stats + stride * at[2])
        odd = pairs(stats + stride * at[1], stats + stride * at[3])
        weights = firsts(even, odd)
        left += weights
        sums += seconds(even, odd)
        if counts == NULL:
            apart = sums * sums
        else:
            for lane in range(4):
                count = counts + 4 * <size_t>samples[at[lane]].label + lane
                own[lane] = count[0]
                count[0] += samples[at[lane]].weight
            even = reals(own[0], own[1], own[2], own[3])
            squares += weights * (even + even + weights)
            apart = whole * whole * squares + left * (left * all_squares - (whole + whole) * sums)
        load_keys(four, i + 1, &following)
        following = following >> shifts
        if i + 1 >= min_rows:
            balance = left * (whole - left)
            gains = zero_unless(above(balance, zero), apart * scale / balance)
            gains = nan_if(equal(codes, following), gains)
            cuts = choose(above(gains, min_gains), places | codes, cuts)
            min_gains = higher(gains + tolerance, min_gains)
        codes = following
    (<Reals*>bests.min_gains)[0] = min_gains
    (<Longs*>bests.cuts)[0] = cuts


cdef inline avx2_void load_keys(SortedLanes four, Py_ssize_t i, Longs* out) noexcept nogil:
    if SortedLanes is Listed:
        out[0] = longs(four.keys[0][i], four.keys[1][i], four.keys[2][i], four.keys[3][i])
    else:
        out[0] = widen(four.keys + 8 * i)


cdef inline size_t position_in(SortedLanes four, Py_ssize_t i, Py_ssize_t lane) noexcept nogil:
    if SortedLanes is Listed:
        return position_of(four.keys[lane][i])
    else:
        return four.keys[8 * i + lane] & ((1 << POSITION_BITS) - 1)
