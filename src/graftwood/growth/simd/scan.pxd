# Scan four features at once by Gini or squared error, one in each lane of an AVX2 vector.

from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memset

from graftwood.growth.data.samples cimport Sample
from graftwood.growth.scoring.best_split cimport BestSplit, Cut, try_update
from graftwood.growth.scoring.kernels cimport Gini, Kernel, Squares, TwoClasses
from graftwood.growth.scoring.node cimport Node
from graftwood.growth.simd.bins cimport vectors_per_bin
from graftwood.growth.simd.lanes cimport POSITION_BITS, Binned, Listed, SortedLanes, position_in
from graftwood.simd cimport (
    Longs, Reals, above, all_longs, all_reals, avx2_int, avx2_void, choose, equal, firsts, higher,
    longs, nan_if, pairs, reals, seconds, top_bits, widen, zero_unless,
)


cdef struct LaneBests:
    # The best cut so far in each lane.
    Reals min_gains     # its gain plus the tie tolerance
    Longs cuts          # its scan in the top half, and its code in the bottom half
    Reals weight, tolerance     # the node's


cdef inline avx2_void start_lanes(LaneBests* bests, const Node* node) noexcept nogil:
    bests.min_gains, bests.cuts = all_reals(-INFINITY), all_longs(UINT64_MAX)
    bests.weight, bests.tolerance = all_reals(node.weight), all_reals(node.tolerance)


cdef inline avx2_void update_lanes(
    LaneBests* bests, Reals left, Reals apart, Longs are_refused, Longs cuts
) noexcept nogil:
    """A gain is `apart` over the product of the two sides' weights."""
    cdef Reals balance = left * (bests.weight - left)
    cdef Reals gains = zero_unless(above(balance, all_reals(0)), apart / balance)
    gains = nan_if(are_refused, gains)
    bests.cuts = choose(above(gains, bests.min_gains), cuts, bests.cuts)
    bests.min_gains = higher(gains + bests.tolerance, bests.min_gains)


cdef inline avx2_void merge_lanes(const LaneBests* bests, BestSplit* best) noexcept nogil:
    """Of the lanes that tie for the best gain, the earliest cut wins."""
    cdef const double* min_gains = <const double*>&bests.min_gains
    cdef double gain = max(max(min_gains[0], min_gains[1]), max(min_gains[2], min_gains[3]))
    cdef uint64_t cuts[4]
    gain -= best.tolerance
    (<Longs*>cuts)[0] = bests.cuts | above(all_reals(gain), bests.min_gains)
    cdef uint64_t cut = min(min(cuts[0], cuts[1]), min(cuts[2], cuts[3]))
    if cut != UINT64_MAX:
        try_update(best, gain, Cut(cut & 0xFFFFFFFFU, cut >> 32))


cdef inline avx2_void scan_rows(
    const Kernel* kernel, const Node* node, SortedLanes four, Longs scans, Py_ssize_t min_rows,
    const double* stats, double* counts, LaneBests* so_far,
) noexcept nogil:
    """A row's statistics start with its weight and residual.

    For Gini, `counts` has zeros for each class and lane. In place of a residual, a row then has
    its weight times the node's total for its class.
    """
    cdef const Sample* samples = node.samples
    cdef Py_ssize_t i, lane, stride = 3 if Kernel is Squares else 2
    cdef size_t at[4]
    cdef double own[4]
    cdef double* count
    cdef LaneBests bests = so_far[0]
    cdef Reals zero = all_reals(0), whole = bests.weight, scale = all_reals(node.gain_scale)
    cdef Reals left = zero, sums = zero, squares = zero, all_squares = zero
    cdef Reals even, odd, weights, apart
    cdef Longs codes, following
    if Kernel is Gini:
        scale = all_reals(1 / node.weight)
        for i in range(node.width):
            all_squares += all_reals(node.total[i] * node.total[i])
    load_codes(four, 0, &codes)
    for i in range(node.n_rows - max(min_rows, 1)):
        for lane in range(4):
            at[lane] = position_in(four, i, lane)
        even = pairs(stats + stride * at[0], stats + stride * at[2])
        odd = pairs(stats + stride * at[1], stats + stride * at[3])
        weights = firsts(even, odd)
        left += weights
        sums += seconds(even, odd)
        if Kernel is Gini:
            for lane in range(4):
                count = counts + 4 * <size_t>samples[at[lane]].label + lane
                own[lane] = count[0]
                count[0] += samples[at[lane]].weight
            even = reals(own[0], own[1], own[2], own[3])
            squares += weights * (even + even + weights)
            apart = whole * whole * squares + left * (left * all_squares - (whole + whole) * sums)
        else:
            apart = sums * sums
        load_codes(four, i + 1, &following)
        if i + 1 >= min_rows:
            update_lanes(&bests, left, apart * scale, equal(codes, following), scans | codes)
        codes = following
    so_far[0] = bests


cdef inline avx2_void load_codes(SortedLanes four, Py_ssize_t i, Longs* out) noexcept nogil:
    if SortedLanes is Listed:
        out[0] = longs(four.keys[0][i], four.keys[1][i], four.keys[2][i], four.keys[3][i]) >> 32
    else:
        out[0] = widen(four.keys + 8 * i) >> <uint64_t>POSITION_BITS


cdef inline avx2_int scan_bins(
    const Kernel* kernel, const Node* node, Binned four, Longs scans, Py_ssize_t min_rows,
    LaneBests* so_far,
) noexcept nogil:
    """Cut below each bin that has rows. Return a bit for each lane that varies."""
    cdef LaneBests bests = so_far[0]
    cdef Reals zero = all_reals(0), scale = all_reals(node.gain_scale)
    cdef Reals first = zero, second = zero, n_left = zero, left = zero, apart = zero
    cdef Reals fewest = all_reals(min_rows), most = all_reals(node.n_rows - min_rows), weight
    cdef Reals following = zero
    cdef Longs cuts = scans - all_longs(1), vary = all_longs(0), are_allowed
    cdef Py_ssize_t i
    cdef Reals* bin = four.bins
    if Kernel is Gini:  # the left side's classes go in the room after the bins
        memset(bin + four.n_bins * four.n_vectors, 0, node.width * sizeof(Reals))
    cdef Reals* counts = bin + vectors_per_bin(kernel, node, False)
    for i in range(four.n_bins):
        if Kernel is Squares:
            weight = firsts(bin[0], bin[1])
            second += seconds(bin[0], bin[1])
            following = second * second * scale
        elif Kernel is TwoClasses:
            weight, first, second = bin[0] + bin[1], first + bin[0], second + bin[1]
            following = first * all_reals(node.residuals[0]) + second * all_reals(node.residuals[1])
            following *= following * scale
        else:
            weight = left
            add_classes(node, bin, four.bins + four.n_bins * four.n_vectors, &weight, &following)
        are_allowed = above(weight, zero) & above(left, zero)
        vary |= are_allowed
        if min_rows:
            are_allowed &= ~(above(fewest, n_left) | above(n_left, most))
            n_left += firsts(counts[0], counts[1]) if Kernel is Squares else counts[0]
        if i:
            update_lanes(&bests, left, apart, ~are_allowed, cuts)
        left, apart = left + weight, following
        bin, counts, cuts = bin + four.n_vectors, counts + four.n_vectors, cuts + all_longs(1)
    so_far[0] = bests
    return top_bits(vary)


cdef inline avx2_void add_classes(
    const Node* node, const Reals* bin, Reals* left, Reals* weight, Reals* apart
) noexcept nogil:
    """Add a bin to the left side, whose `weight` becomes the bin's. `apart` is then Gini's."""
    cdef Reals added = all_reals(0), squares = added, right_squares = added, one, right
    cdef Py_ssize_t k
    for k in range(node.width):
        one = left[k] + bin[k]
        left[k], right = one, all_reals(node.total[k]) - one
        added += bin[k]
        squares += one * one
        right_squares += right * right
    one = weight[0] + added
    right, weight[0] = all_reals(node.weight) - one, added
    apart[0] = squares * right + one * (right_squares + right * all_reals(node.cost - node.weight))
