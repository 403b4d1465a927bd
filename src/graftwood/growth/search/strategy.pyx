"""The choices of path that are made once for a table or a tree. strategy.pxd has the others."""

cimport cython

from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.scoring.node cimport ENTROPY
from graftwood.growth.scoring.row_table cimport MAX_NARROW_WIDTH
from graftwood.growth.simd.lanes cimport POSITION_BITS

from collections import Counter
from contextlib import contextmanager

# The most rows in a node that takes each path.
THRESHOLDS = {
    "sorted": 32,
    "simd": 1 << POSITION_BITS,
    "random": 1 << 16,
    "presorted": 1 << 16,
    # Lists try every threshold. The dearer that is, the sooner a bound does better.
    "presorted_with_kernel": 4096,
    "presorted_with_bound": 512,
    # Not rows: the fewest two-valued features, among those tried in a node, for each word of bits.
    "packed": 2,
    "packed_in_node": 4,  # the fewest, once those that are known to be constant are left out
}
MIN_PRESORTED_SHARE = 0.55  # of the features that a node tries
MAX_PRESORTED_CELLS = 1 << 21
MAX_PACKED_SHARE = 0.25  # of the bits that are set
MIN_PACKED_DEPTH = 3  # or packing may cost more than the search

cdef object recorded = None


@contextmanager
def forced(**thresholds):
    """For tests: lower some thresholds, and count how often the fits take each path."""
    global recorded
    usual, recorded = THRESHOLDS.copy(), Counter()
    THRESHOLDS.update(thresholds)
    try:
        yield recorded
    finally:
        THRESHOLDS.update(usual)
        recorded = None


@cython.final
cdef class Strategy:
    def __init__(self, RankedMatrix table, NodeLoader loader, settings):
        self.loader, self.node, self.traits = loader, &loader.node, loader.traits
        self.thresholds = THRESHOLDS.copy()
        self.max_sorted_rows, self.uses_surrogates = THRESHOLDS["sorted"], settings.surrogates
        is_exhaustive = not (table.is_sparse or settings.random_splits or settings.splitter)
        if avx2 and is_exhaustive:
            # Best-first growth compares gains between nodes, so their last bits would show.
            self.may_scan_lanes = loader.method != ENTROPY and not (
                settings.max_leaves or loader.is_monotonic
            )
            if self.may_scan_lanes or loader.method == BLOCKS:
                fits_a_key = table.n_rows < 1 << (32 - POSITION_BITS)
                self.max_simd_rows = THRESHOLDS["simd"] if fits_a_key else 1
        if settings.random_splits and not (table.is_sparse or settings.max_leaves):
            self.max_random_rows = THRESHOLDS["random"]
        prefers_simd = (
            self.max_simd_rows >= MAX_UNLISTED_ROWS and 4 * table.n_incomplete < table.n_features
        )
        self.min_listed_rows = max(
            MAX_UNLISTED_ROWS + 1 if prefers_simd else 3, settings.min_split_rows
        )
        tries_most = settings.max_features >= MIN_PRESORTED_SHARE * table.n_features
        if is_exhaustive and tries_most and not settings.max_leaves:
            self.list_room = min(
                THRESHOLDS["presorted"], MAX_PRESORTED_CELLS // table.n_features, table.n_rows
            )
        cdef Py_ssize_t j, n_binary = 0, n_constant = 0
        cdef const Column* column
        self.fewest_values = table.n_rows
        for j in range(table.n_features if is_exhaustive else 0):
            column = &table.columns[j]
            n_binary += is_binary(column)
            n_constant += column.missing_code + column.has_missing == 1
            self.fewest_values = min(self.fewest_values, column.missing_code)
            self.most_values = max(self.most_values, column.missing_code)
            if column.has_missing or column.is_categorical:
                self.fewest_values, self.most_values = 0, table.n_rows
        n_tried = <double>n_binary * settings.max_features / table.n_features
        is_deep = settings.max_depth >= MIN_PACKED_DEPTH
        if is_deep and n_tried >= THRESHOLDS["packed"] * ((n_binary + 63) // 64 + 1):
            self.n_packed, self.has_only_bits = n_binary, n_binary + n_constant == table.n_features

    cdef void note_packed_share(self, double share) noexcept:
        self.n_packed *= share <= MAX_PACKED_SHARE

    cdef int prepare(self) except -1:
        """Get ready for a tree, once the loader has its criterion."""
        kind = "presorted"
        if self.traits.has_bound:
            kind = "presorted_with_kernel" if self.node.method != BLOCKS else "presorted_with_bound"
        self.scans_lanes = self.may_scan_lanes and self.max_simd_rows and (
            self.node.method != BLOCKS
            or self.loader.width <= MAX_NARROW_WIDTH and not self.traits.reads_rows
        )
        self.max_unlisted_values = 0
        if self.scans_lanes:
            self.max_unlisted_values = MAX_COARSE_LANE_VALUES
        elif self.node.method == BLOCKS and not self.traits.reads_rows:
            self.max_unlisted_values = MAX_COARSE_VALUES
        self.max_listed_rows = min(self.list_room, self.thresholds[kind])
        if self.most_values <= self.max_unlisted_values:
            self.max_listed_rows = 0
        self.uses_bits, self.min_packed = has_bits(self), self.thresholds["packed_in_node"]
        return 0

    cdef int report(self) except -1:
        cdef int path
        for path in range(<int>N_PATHS if recorded is not None else 0):
            recorded[Path(path)] += self.counts[path]
            self.counts[path] = 0
        return 0
