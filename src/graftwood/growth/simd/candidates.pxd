# Put forward the thresholds of four features in one pass, for a criterion that scores blocks.

from libc.stdint cimport int32_t, uint32_t, uint64_t

from graftwood.criteria.base cimport N_ROWS
from graftwood.growth.scoring.block_scorer cimport BlockScorer
from graftwood.growth.scoring.row_table cimport MAX_NARROW_WIDTH
from graftwood.growth.simd.lanes cimport Binned, Listed, Packed, code_in, position_in
from graftwood.simd cimport add_fours, avx2_int, copy_fours

ctypedef fused Steps:
    Listed
    Packed
    Binned


cdef inline avx2_int add_lanes(
    BlockScorer blocks, Steps four, const int32_t* scans, Py_ssize_t n_lanes
) except -1 nogil:
    """For bins, return a bit for each lane that varies."""
    cdef double running[4 * MAX_NARROW_WIDTH]
    cdef int vary = 0
    cdef Py_ssize_t fewest = blocks.limits.min_rows
    cdef Py_ssize_t stop, start = 0, n_steps = blocks.node.n_rows - 1, width = blocks.node.width
    if Steps is Binned:
        n_steps = four.n_bins
    while start < n_steps:
        if 8 * blocks.size > 7 * blocks.capacity:
            blocks.flush()
        stop = min(n_steps, start + (blocks.capacity - blocks.size) // 4)
        # This tells the compiler the common cases, whose sums stay in registers.
        if width == 4 and n_lanes >= 4 and not fewest:
            vary |= add_steps(blocks, four, scans, 4, 4, 0, start, stop, running)
        elif width == 4:
            vary |= add_steps(blocks, four, scans, n_lanes, 4, fewest, start, stop, running)
        elif width == 8:
            vary |= add_steps(blocks, four, scans, n_lanes, 8, fewest, start, stop, running)
        else:
            vary |= add_steps(blocks, four, scans, n_lanes, 12, fewest, start, stop, running)
        start = stop
    return vary


cdef inline avx2_int add_steps(
    BlockScorer blocks, Steps four, const int32_t* scans, Py_ssize_t n_lanes, Py_ssize_t width,
    Py_ssize_t fewest, Py_ssize_t start, Py_ssize_t stop, double* so_far,
) noexcept nogil:
    """Every step is written, and only thresholds are kept, so that no branch is needed."""
    cdef double running[4][MAX_NARROW_WIDTH]
    cdef const double* stats = blocks.node.stats
    cdef const double* step
    cdef double* lefts = blocks.lefts
    cdef double* left
    cdef uint64_t* cuts = <uint64_t*>blocks.cuts
    cdef uint64_t origins[4]
    cdef Py_ssize_t i, lane, is_kept, size = blocks.size
    cdef double n_left, most = blocks.node.n_rows - fewest
    cdef uint32_t code
    cdef int vary = 0
    cdef double[12] zeros = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    for lane in range(4):
        copy_fours(so_far + lane * width if start else &zeros[0], running[lane], width)
        origins[lane] = <uint64_t>scans[lane] << 32
    for i in range(start, stop):
        for lane in range(4):
            if lane >= n_lanes:
                break
            left = lefts + size * width
            if Steps is Binned:  # the cut is below the bin
                step, code = <double*>four.bins + (4 * i + lane) * width, i - 1
                n_left = running[lane][N_ROWS]
                is_kept = (step[N_ROWS] > 0) & (n_left > 0)
                vary |= is_kept << lane
                copy_fours(running[lane], left, width)
                add_fours(step, running[lane], running[lane], running[lane], width)
            else:
                step, code = stats + position_in(four, i, lane) * width, code_in(four, i, lane)
                is_kept, n_left = code != code_in(four, i + 1, lane), i + 1
                add_fours(step, running[lane], running[lane], left, width)
            if fewest:
                is_kept &= (fewest <= n_left) & (n_left <= most)
            cuts[size] = origins[lane] | code
            size += is_kept
    for lane in range(4):
        copy_fours(running[lane], so_far + lane * width, width)
    blocks.size = size
    return vary
