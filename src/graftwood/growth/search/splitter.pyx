"""Choose a node's split: draw features, and turn each into scans.

Missing values and chosen thresholds are only different codes for the same scanner. A category, or
a feature that is scored on some of the rows alone, has a search of its own, and competes later.
"""

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memcpy

from graftwood.growth.data.column_reader cimport mark_rows, room_to_recode
from graftwood.growth.data.ranked_matrix cimport Codes, Column
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport Range, code_of, range_of
from graftwood.growth.scoring.best_split cimport (
    GO_LEFT, GO_RIGHT, IN_A_BATCH, N_SCAN_KINDS, NOT_LEARNED, BestSplit, scan_number,
)
from graftwood.growth.scoring.node cimport BLOCKS, Node
from graftwood.growth.search.features cimport (
    draw_another, draw_first, is_allowed, note_constant, put_back,
)
from graftwood.growth.search.missing cimport recode_missing_first, reorder_missing_first
from graftwood.growth.search.presorted cimport list_of
from graftwood.growth.search.strategy cimport (
    CHOSEN_THRESHOLDS, PRESORTED, SIMD_SORTED, choose_bits, count, draws_in_lanes, has_bits,
    is_symmetric, keeps_list, sorts_in_lanes,
)
from graftwood.growth.search.thresholds cimport Draw, bin_by_thresholds, draw_split, last_code_below
from graftwood.growth.search.workspace cimport begin_scan, start_search
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve


@cython.final
cdef class NodeSplitter:
    def __init__(self, RankedMatrix table, Workspace work, settings):
        self.table, self.work, self.loader = table, work, work.loader
        self.pool, self.scanner = FeaturePool(table, work.loader, settings), Scanner(work)
        self.simd = SimdSplitter(table, self.pool, work)
        self.binary = BinarySearch(table, self.pool, work)
        self.reader = ColumnReader(table, self.scanner)
        self.categorical = CategoricalSearch(self.scanner)
        self.is_random, self.draws_ranks = settings.random_splits, settings.random_ranks
        self.uses_surrogates = settings.surrogates
        self.lanes = RandomSplitter(table, self.pool, work, self.draws_ranks)
        self.scan_buffer, self.split_levels = Buffer(), Buffer()
        self.present, self.reordered = Buffer(), Buffer()

    cdef int find(self, SampleRange here, Key* lists, uint64_t seed) except -1 nogil:
        """Set `split` to that of the loaded node. The result depends on no other node.

        `lists` are the node's sorted lists, or NULL.
        """
        self.random, self.reader.n_codes = seed, 0
        self.split.feature, self.split.score, self.split.tolerance = -1, -INFINITY, 0
        start_search(self.work)
        mark_rows(self.reader, True)
        if self.pool.proposals == NULL:
            try_features(self, here, lists)
        else:
            try_proposals(self, here)
        if self.reader.n_codes or self.loader.method == BLOCKS:
            self.scanner.finish()
        mark_rows(self.reader, False)
        return keep_if_better(self, best_threshold_split(self), True)


cdef inline int try_features(NodeSplitter self, SampleRange here, Key* lists) except -1 nogil:
    """Draw `max_features` features, and then more until one of them varies."""
    draw_first(self.pool, here, &self.random)
    cdef bint may_be_alike = has_bits(self.work.strategy) and self.work.strategy.has_only_bits
    while not (self.pool.n_candidates and try_candidates(self, here, lists)):
        if may_be_alike and not self.binary.rows_differ():
            break
        may_be_alike = False
        if not draw_another(self.pool, here, &self.random):
            break
    put_back(self.pool)
    return 0


cdef int try_proposals(NodeSplitter self, SampleRange here) except -1 nogil:
    cdef Py_ssize_t start = 0
    cdef int32_t column
    cdef Codes codes
    while start < self.pool.n_proposals:
        self.given, self.place = self.pool.proposals + start, start
        start += self.pool.next_proposal(start, &self.n_given)
        column = self.given.feature
        if is_allowed(self.pool, column):
            self.reader.n_ahead = 0
            self.reader.read_next(&column, 1, &codes)
            if self.n_given:
                self.reader.make_dense(&codes)
            try_feature(self, column, here, &codes)
            poll(&self.work.watch, codes.n_codes)
    return 0


cdef inline int try_candidates(NodeSplitter self, SampleRange here, Key* lists) except -1 nogil:
    """Return whether any of them varies."""
    cdef const int32_t* candidates = self.pool.candidates
    cdef Py_ssize_t place, n_candidates = self.pool.n_candidates
    if draws_in_lanes(self.work.strategy, self.table.columns, candidates, n_candidates):
        return try_in_lanes(self, here)
    choose_bits(self.work.strategy, self.table.columns, candidates, n_candidates)
    for place in range(n_candidates):
        self.pool.untried[place] = place
    self.pool.n_untried = n_candidates
    cdef bint any_varies = self.simd.search(lists, here)
    if self.pool.n_untried and self.work.strategy.uses_bits:
        any_varies |= self.binary.search(here)
    return try_each(self, here, lists) | any_varies if self.pool.n_untried else any_varies


cdef int try_each(NodeSplitter self, SampleRange here, Key* lists) except -1 nogil:
    """Try the untried candidates one by one."""
    cdef const BestSplit* best = &self.work.best
    cdef double unbeatable = unbeatable_gain(self)
    cdef Py_ssize_t i, feature
    cdef bint any_varies = False
    cdef int32_t features[4]
    cdef const Key* keys
    cdef Codes codes
    self.reader.n_ahead = 0
    for i in range(self.pool.n_untried):
        self.place = self.pool.untried[i]
        feature = self.pool.candidates[self.place]
        if unbeatable == -INFINITY and self.work.blocks.size:
            self.work.blocks.finish()
        if best.cut.scan >= 0 and best.gain >= unbeatable and (
            best.cut.scan < scan_number(self.place, NOT_LEARNED)
            or self.table.columns[feature].is_categorical   # which loses ties
        ):
            self.reader.n_ahead = 0
            continue
        keys = sorted_rows(self, feature, lists)
        if keys != NULL:
            any_varies |= try_sorted(self, feature, here, keys)
        else:
            self.reader.read_next(features, features_to_read(self, i, lists, features), &codes)
            any_varies |= try_feature(self, feature, here, &codes)
        poll(&self.work.watch, self.loader.node.n_rows * self.loader.node.width)
    return any_varies


cdef inline double unbeatable_gain(NodeSplitter self) noexcept nogil:
    """Ties go to the earlier scan, so a split with pure sides ends the search. So does any split
    of two rows, if the score is symmetric."""
    cdef const Node* node = &self.loader.node
    if node.method != BLOCKS:
        return node.cost - node.tolerance
    return -INFINITY if node.n_rows == 2 and is_symmetric(self.work.strategy) else INFINITY


cdef inline const Key* sorted_rows(NodeSplitter self, int32_t feature, Key* lists) noexcept nogil:
    """The node's rows in order of a feature, or NULL if they are to be read by their codes."""
    if not has_order(self, feature, lists):
        return NULL
    count(self.work.strategy, SIMD_SORTED if lists == NULL else PRESORTED)
    if lists == NULL:
        return self.simd.next_sorted()
    return list_of(lists, self.loader.node.n_rows, feature)


cdef inline bint has_order(NodeSplitter self, int32_t feature, Key* lists) noexcept nogil:
    cdef const Column* column = &self.table.columns[feature]
    if lists == NULL:
        return self.simd.n_to_sort and sorts_in_lanes(self.work.strategy, column)
    return keeps_list(self.work.strategy, column)


cdef inline Py_ssize_t features_to_read(
    NodeSplitter self, Py_ssize_t first, Key* lists, int32_t* out
) noexcept nogil:
    """List the next untried features that are read by their codes, up to what the reader takes."""
    cdef Py_ssize_t i, n = min(self.pool.n_untried - first, 4)
    for i in range(1 if self.reader.n_ahead or self.loader.node.n_rows <= 4 else n):
        out[i] = self.pool.candidates[self.pool.untried[first + i]]
        if has_order(self, out[i], lists):
            return i
    return i + 1


cdef inline int try_sorted(
    NodeSplitter self, Py_ssize_t feature, SampleRange here, const Key* keys
) except -1 nogil:
    """`try_feature`, for one whose rows are in order."""
    cdef Range span = Range(code_of(keys[0]), code_of(keys[self.loader.node.n_rows - 1]))
    if span.low == span.high:
        note_constant(self.pool, feature, here, True)
        return False
    scan_both_ways(self, feature, NULL, keys, span.high == self.table.columns[feature].missing_code)
    return True


cdef inline int try_feature(
    NodeSplitter self, Py_ssize_t feature, SampleRange here, Codes* codes
) except -1 nogil:
    """Return whether the feature has anything to split on."""
    if codes.span.low == codes.span.high:
        note_constant(self.pool, feature, here, True)
        return False
    cdef const Column* column = &self.table.columns[feature]
    cdef bint has_missing = codes.span.high == column.missing_code
    if has_missing and self.uses_surrogates:
        return try_present_rows(self, feature, codes)
    if column.is_categorical:
        try_alone(self, feature, codes)
    else:
        try_thresholds(self, feature, codes, has_missing)
    return True


cdef inline int try_thresholds(
    NodeSplitter self, Py_ssize_t feature, Codes* codes, bint has_missing
) except -1 nogil:
    if self.is_random:
        return try_random_threshold(self, feature, codes)
    if self.n_given:
        count(self.work.strategy, CHOSEN_THRESHOLDS)
        bin_by_thresholds(&self.table.columns[feature], self.given, self.n_given, codes)
        if codes.span.low == codes.span.high:
            return 0
    return scan_both_ways(self, feature, codes, NULL, has_missing)


cdef inline int scan_both_ways(
    NodeSplitter self, Py_ssize_t feature, Codes* codes, const Key* keys, bint has_missing
) except -1 nogil:
    """Scan codes, or else sorted keys: with the missing rows on the right, then on the left."""
    cdef Scan* scan = add_scan(self, feature, GO_RIGHT if has_missing else NOT_LEARNED)
    if codes != NULL and not self.n_given:
        scan.codes, scan.lap = codes.codes, self.reader.lap
    self.scanner.search(codes, keys)
    if not has_missing:
        return 0
    cdef Py_ssize_t n_rows = self.loader.node.n_rows
    begin_scan(self.work, scan_number(self.place, GO_LEFT), self.work.blocks.direction)
    if codes != NULL:
        scan.lowest_code = codes.span.low
        recode_missing_first(codes, room_to_recode(self.reader, codes))
    else:
        scan.lowest_code = code_of(keys[0])
        keys = reorder_missing_first(keys, n_rows, <Key*>reserve(self.reordered, 8 * n_rows))
    return self.scanner.search(codes, keys)


cdef inline Scan* add_scan(NodeSplitter self, int32_t feature, ScanKind kind) except NULL nogil:
    self.scans = <Scan*>reserve(self.scan_buffer, (self.place + 1) * sizeof(Scan))
    self.scans[self.place] = Scan(feature, 0, NAN, self.given, self.n_given, NULL, 0)
    begin_scan(self.work, scan_number(self.place, kind), self.work.monotonic_cst[feature])
    return &self.scans[self.place]


cdef inline int add_drawn_scan(NodeSplitter self, int32_t feature, Draw draw) except -1 nogil:
    cdef ScanKind kind = GO_LEFT if draw.missing_left else GO_RIGHT
    cdef Scan* scan = add_scan(self, feature, kind if draw.has_missing else NOT_LEARNED)
    scan.threshold, scan.lowest_code = draw.threshold, draw.code
    return 0


cdef int try_in_lanes(NodeSplitter self, SampleRange here) except -1 nogil:
    """`try_candidates`, for random thresholds. Only the winner's scan is kept."""
    cdef bint any_varies = self.lanes.search(here, &self.random)
    self.place = self.work.best.cut.scan
    if self.place >= 0:
        add_drawn_scan(self, self.pool.candidates[self.place], self.lanes.draws[self.place])
        self.work.best.cut.scan = self.work.best.scan
    return any_varies


cdef int try_random_threshold(NodeSplitter self, Py_ssize_t feature, Codes* codes) except -1 nogil:
    cdef const Column* column = &self.table.columns[feature]
    cdef Py_ssize_t n_rows = self.loader.node.n_rows
    cdef Draw draw = draw_split(column, codes, n_rows, self.draws_ranks, &self.random)
    add_drawn_scan(self, feature, draw)
    cdef uint32_t cut = draw.code, sent_left = column.missing_code if draw.missing_left else cut
    cdef uint32_t* sides = codes.codes
    cdef Py_ssize_t i
    for i in range(codes.n_codes):
        sides[i] = (sides[i] > cut) & (sides[i] != sent_left)
    codes.span = Range(0, 1)
    count(self.work.strategy, CHOSEN_THRESHOLDS)
    return self.scanner.search(codes, NULL)


cdef int try_alone(NodeSplitter self, Py_ssize_t feature, Codes* codes) except -1 nogil:
    """Give one feature a search of its own."""
    if self.loader.method == BLOCKS:
        self.work.blocks.finish()
    cdef BestSplit held = self.work.best
    cdef double to_beat = max(held.gain, self.split.score)
    if self.table.columns[feature].is_categorical:
        self.categorical.search(codes, to_beat, &self.random if self.is_random else NULL)
        keep_if_better(self, best_subset_split(self, feature), False)
    else:
        start_search(self.work)
        try_thresholds(self, feature, codes, False)
        self.scanner.finish()
        keep_if_better(self, best_threshold_split(self), False)
    self.work.best = held
    return 0


cdef int try_present_rows(NodeSplitter self, Py_ssize_t feature, Codes* codes) except -1 nogil:
    """Score a feature on the rows that have it, as a node of their own."""
    cdef Node whole = self.loader.node
    cdef Py_ssize_t i, n_present = 0
    cdef Sample* present = <Sample*>reserve(self.present, (whole.n_rows + 3) * sizeof(Sample))
    for i in range(whole.n_rows):
        present[n_present], codes.codes[n_present] = whole.samples[i], codes.codes[i]
        n_present += codes.codes[i] != codes.span.high
    codes.n_codes, codes.span = n_present, range_of(codes.codes, n_present)
    if codes.span.low == codes.span.high:
        return False
    self.scanner.finish()
    self.loader.load(present, n_present, whole.width, whole.unit)
    if not self.loader.node.is_pure:
        try_alone(self, feature, codes)
    self.loader.load(whole.samples, whole.n_rows, whole.width, whole.unit)
    self.work.blocks.rows = self.loader.node.rows
    return True


cdef inline Split scored_split(NodeSplitter self, int32_t feature) noexcept nogil:
    """Proxies can be compared only on the same rows, so with surrogates, gains take their place."""
    cdef const BestSplit* best = &self.work.best
    cdef Split split = Split(
        feature if best.cut.scan >= 0 else -1, best.cut.code, NAN, NOT_LEARNED, NULL, 0, best.gain,
        best.score, best.tolerance, NULL,
    )
    if self.uses_surrogates and not self.loader.traits.is_split_score:
        split.score, split.tolerance = best.gain, self.loader.node.tolerance
    return split


cdef inline Split best_threshold_split(NodeSplitter self) noexcept nogil:
    cdef Split split = scored_split(self, 0)
    if split.feature < 0:
        return split
    cdef Py_ssize_t place = self.work.best.cut.scan // <int>N_SCAN_KINDS
    cdef ScanKind kind = <ScanKind>(self.work.best.cut.scan % <int>N_SCAN_KINDS)
    if kind == IN_A_BATCH:
        split.feature = self.pool.candidates[place]
        return split
    cdef const Scan* scan = &self.scans[place]
    cdef const Column* column = &self.table.columns[scan.feature]
    split.feature, split.missing = scan.feature, kind
    # Sparse codes may not cover every row, and the search for surrogates reuses their room.
    if scan.lap == self.reader.lap and not (self.table.is_sparse or self.uses_surrogates):
        split.codes = scan.codes
    if not isnan(scan.threshold):
        split.code, split.threshold = scan.lowest_code, scan.threshold
        return split
    if split.missing == GO_LEFT and split.code == scan.lowest_code:
        # The missing rows alone: the same split, mirrored.
        split.missing, split.code = GO_RIGHT, column.missing_code - 1
        return split
    split.code -= split.missing == GO_LEFT
    if split.code < scan.n_given:
        split.threshold = scan.given[split.code].threshold
        split.code = last_code_below(column, NULL, Range(0, column.missing_code), split.threshold)
    elif scan.n_given:
        split.code = column.missing_code - 1
    return split


cdef Split best_subset_split(NodeSplitter self, Py_ssize_t feature) noexcept nogil:
    cdef Split split = scored_split(self, feature)
    cdef Py_ssize_t i, n_levels = self.categorical.n_levels
    cdef Level* levels = self.categorical.levels
    if levels[n_levels - 1].code == self.table.columns[feature].missing_code:
        # Missing rows go right, so that "missing against present" has only one form.
        for i in range(n_levels if levels[n_levels - 1].goes_left else 0):
            levels[i].goes_left = not levels[i].goes_left
    split.levels, split.n_levels = levels, n_levels
    return split


cdef inline int keep_if_better(NodeSplitter self, Split split, bint wins_ties) except -1 nogil:
    cdef double tolerance = -split.tolerance if wins_ties else split.tolerance
    cdef size_t n_bytes = split.n_levels * sizeof(Level)
    if split.feature >= 0 and split.score >= self.split.score + tolerance:
        self.split = split
        if n_bytes:
            self.split.levels = <Level*>reserve(self.split_levels, n_bytes)
            memcpy(self.split_levels.data, split.levels, n_bytes)
    return 0
