"""Choose a node's split: draw features, and turn each into scans for the scanner.

Missing values and random thresholds are only different codes for the same scanner. Features whose
scores are not comparable with the rest hold a contest of their own, and then compete by gain.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.string cimport memcpy

from graftwood.growth.data.column_reader cimport mark_rows, room_to_recode
from graftwood.growth.data.ranked_matrix cimport Codes, Column
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.data.sorting cimport Range, code_of, position_of, range_of
from graftwood.growth.scoring.best_split cimport Candidate, reset, start_scan, update
from graftwood.growth.scoring.node cimport BATCHED, Node
from graftwood.growth.search.features cimport draw, draw_all, note_constant, put_back
from graftwood.growth.search.presorted cimport list_of
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.randomness cimport random_bits, random_fraction

import numpy as np


@cython.final
cdef class NodeSplitter:
    def __init__(self, RankedMatrix table, NodeLoader loader, settings):
        cdef Py_ssize_t n_features = table.n_features
        self.table, self.loader, self.pool = table, loader, FeaturePool(n_features)
        self.best = BestSplit(loader)
        self.simd = SimdSplitter(table, self.pool, self.best, settings)
        self.scanner = Scanner(self.best, table.n_rows)
        self.reader, self.categorical = ColumnReader(table, self.scanner), CategoricalSearch(self.scanner)
        self.max_features, self.is_random = settings.max_features, settings.random_splits
        self.uses_surrogates, self.category_penalty = settings.surrogates, settings.category_penalty
        if self.is_random:  # a subset that is drawn, not searched for, has no head start
            self.category_penalty = 0
        self.monotonic_cst = (
            np.zeros(n_features, np.int8) if settings.directions is None else settings.directions
        )
        self.scan_buffer, self.split_levels, self.present = Buffer(), Buffer(), Buffer()
        self.scans = <Split*>reserve(self.scan_buffer, 2 * n_features * sizeof(Split))

    cdef int find(self, SampleRange here, Key* lists, uint64_t seed) except -1 nogil:
        """Set `best` to the split of the loaded node. The result depends on no other node.

        `lists` are the node's sorted lists, or NULL.
        """
        self.random, self.n_scans, self.reader.n_codes = seed, 0, 0
        self.split.feature, self.split.merit = -1, -INFINITY
        reset(self.best)
        mark_rows(self.reader, True)
        try_features(self, here, lists)
        if self.reader.n_codes or self.best.n_queued:
            self.scanner.finish()
        mark_rows(self.reader, False)
        return keep_if_better(self, best_threshold_split(self), True)


cdef inline int try_features(NodeSplitter self, SampleRange here, Key* lists) except -1 nogil:
    """Draw `max_features` features, and then more until one of them varies."""
    cdef bint takes_all = self.max_features == self.pool.n_features
    if takes_all:
        draw_all(self.pool, here, &self.random)
    else:
        draw(self.pool, here, self.max_features, &self.random)
    while not (self.pool.n_candidates and try_candidates(self, here, lists)):
        if takes_all or self.pool.n_drawn == self.pool.n_features:
            break
        draw(self.pool, here, 1, &self.random)
    put_back(self.pool)
    return 0


cdef inline int try_candidates(NodeSplitter self, SampleRange here, Key* lists) except -1 nogil:
    """Return whether any of them varies."""
    cdef const Node* node = &self.loader.node
    cdef Py_ssize_t i, feature
    # Ties go to the earlier scan, so a split with pure sides ends the search. So does any split
    # of two rows, unless a proxy could tell it from its mirror image.
    cdef double unbeatable = node.cost - node.tolerance
    if self.loader.needs_rows or node.method == BATCHED:  # impurities may be negative
        unbeatable = -DBL_MAX / 2 if node.n_rows == 2 and not self.loader.has_proxy else INFINITY
    self.simd.shortlist(lists, here)
    self.reader.n_ahead = 0
    cdef const int32_t* candidates = self.pool.candidates
    cdef bint any_varies = self.simd.any_varies
    cdef bint reads_all = lists == NULL and self.simd.winner.feature < 0 and node.n_rows > 4
    cdef bint is_decided = self.simd.winner.gain >= unbeatable  # categories lose ties
    cdef Codes codes
    for i in range(self.pool.n_candidates):
        feature = candidates[i]
        if feature == self.simd.winner.feature:
            add_scan(self, feature, NOT_LEARNED)
            update(self.best, self.simd.winner.gain, self.simd.winner.code)
        elif is_decided and self.table.columns[feature].is_categorical:
            continue
        elif lists != NULL and can_use_list(self, &self.table.columns[feature]):
            any_varies |= try_sorted(self, feature, here, list_of(lists, node.n_rows, feature))
        else:
            self.reader.read_next(
                candidates + i, self.pool.n_candidates - i if reads_all else 1, &codes
            )
            any_varies |= try_feature(self, feature, here, &codes)
        if self.best.candidate.gain >= unbeatable:
            break
        poll(&self.best.watch, node.n_rows * node.width)
    return any_varies


cdef inline bint can_use_list(NodeSplitter self, const Column* column) noexcept nogil:
    return not (column.is_categorical or column.has_missing and self.uses_surrogates)


cdef inline int try_sorted(
    NodeSplitter self, Py_ssize_t feature, SampleRange here, const Key* keys
) except -1 nogil:
    """`try_feature`, for one that has a sorted list."""
    cdef Py_ssize_t i, n_missing = 0, n_rows = self.loader.node.n_rows
    if code_of(keys[0]) == code_of(keys[n_rows - 1]):
        note_constant(self.pool, feature, here, True)
        return False
    while code_of(keys[n_rows - 1 - n_missing]) == self.table.columns[feature].missing_code:
        n_missing += 1
    add_scan(self, feature, GO_RIGHT if n_missing else NOT_LEARNED)
    self.scanner.search_sorted(keys)
    if n_missing == 0:
        return True
    cdef Key* recoded = self.scanner.keys
    for i in range(n_missing):
        recoded[i] = position_of(keys[n_rows - n_missing + i])
    for i in range(n_rows - n_missing):
        recoded[n_missing + i] = keys[i] + (<Key>1 << 32)
    add_scan(self, feature, GO_LEFT).code = 0
    self.scanner.search_sorted(recoded)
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
        return try_random_threshold(self, feature, codes, has_missing)
    cdef Split* scan = add_scan(self, feature, GO_RIGHT if has_missing else NOT_LEARNED)
    scan.codes, scan.lap = codes.codes, self.reader.lap
    self.scanner.search(codes)
    if not has_missing:
        return 0
    # The missing code is the highest. Making it the lowest sends those rows left.
    cdef uint32_t missing = codes.span.high
    cdef uint32_t* recoded = room_to_recode(self.reader, codes)
    cdef Py_ssize_t i
    for i in range(codes.n_codes):
        recoded[i] = codes.span.low if codes.codes[i] == missing else codes.codes[i] + 1
    codes.codes, codes.span = recoded, range_of(recoded, codes.n_codes)
    add_scan(self, feature, GO_LEFT).code = codes.span.low
    return self.scanner.search(codes)


cdef inline Split* add_scan(NodeSplitter self, Py_ssize_t feature, Missing missing) noexcept nogil:
    cdef Split* scan = &self.scans[self.n_scans]
    scan.feature, scan.missing, scan.codes, scan.lap = feature, missing, NULL, 0
    start_scan(self.best, self.n_scans, self.monotonic_cst[feature])
    self.n_scans += 1
    return scan


cdef int try_random_threshold(
    NodeSplitter self, Py_ssize_t feature, Codes* codes, bint has_missing
) except -1 nogil:
    cdef const Column* column = &self.table.columns[feature]
    cdef Py_ssize_t i
    cdef uint32_t low = codes.span.low, high = codes.span.high
    cdef Missing missing = NOT_LEARNED
    if has_missing:
        high = low
        for i in range(codes.n_codes):
            high = max(high, codes.codes[i] if codes.codes[i] != column.missing_code else low)
        missing = GO_LEFT if low < high and random_bits(&self.random) & 1 else GO_RIGHT
    cdef double share = random_fraction(&self.random)
    cdef double threshold = (1 - share) * column.values[low] + share * column.values[high]
    if low == high:
        threshold = INFINITY
    elif not column.values[low] <= threshold < column.values[high]:
        threshold = column.values[low]
    low = last_code_below(column, codes, Range(low, high), threshold)
    cdef uint32_t sent_left = column.missing_code if missing == GO_LEFT else low
    for i in range(codes.n_codes):
        codes.codes[i] = (codes.codes[i] > low) & (codes.codes[i] != sent_left)
    codes.span = Range(0, 1)
    cdef Split* scan = add_scan(self, feature, missing)
    scan.code, scan.threshold = low, threshold
    return self.scanner.search(codes)


cdef inline uint32_t last_code_below(
    const Column* column, const Codes* codes, Range span, double threshold
) noexcept nogil:
    """A code that parts the node's values as the threshold does."""
    cdef Py_ssize_t i, half, n_left = span.high - span.low
    cdef uint32_t code = span.low
    if codes.n_codes <= 48:  # a few loads side by side take less time than a chain of them
        for i in range(codes.n_codes):
            code = max(code, codes.codes[i] * (column.values[codes.codes[i]] <= threshold))
        return code
    while n_left > 1:
        half = n_left >> 1
        code += half * (column.values[code + half] <= threshold)
        n_left -= half
    return code


cdef int try_alone(NodeSplitter self, Py_ssize_t feature, Codes* codes) except -1 nogil:
    """Hold a separate contest for one feature."""
    self.best.flush()
    cdef Candidate held = self.best.candidate
    cdef const Column* column = &self.table.columns[feature]
    # Each level past two lets the search fit more noise: about one row's share of the node's cost.
    # A column with few levels does little harm that way, and is charged only a part of it.
    cdef double level_cost = self.category_penalty * fabs(self.loader.node.cost) / codes.n_codes
    level_cost *= column.missing_code / (column.missing_code + 20.0)
    cdef double to_beat = max(held.gain, self.split.merit, self.simd.winner.gain)
    if column.is_categorical:
        self.categorical.search(
            codes, to_beat - 2 * level_cost, level_cost, &self.random if self.is_random else NULL
        )
        if self.best.candidate.cut.scan >= 0:
            keep_if_better(self, best_subset_split(self, feature, level_cost), False)
    else:
        reset(self.best)
        try_thresholds(self, feature, codes, False)
        self.scanner.finish()
        keep_if_better(self, best_threshold_split(self), False)
    self.best.candidate = held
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
    return True


cdef inline Split best_threshold_split(NodeSplitter self) noexcept nogil:
    cdef Candidate candidate = self.best.candidate
    cdef Split split = Split(-1, 0, NAN, NOT_LEARNED, NULL, 0, candidate.gain, candidate.gain, NULL, 0)
    if candidate.cut.scan < 0:
        return split
    cdef const Split* scan = &self.scans[candidate.cut.scan]
    split.feature, split.missing, split.code = scan.feature, scan.missing, candidate.cut.code
    # Sparse codes may not cover every row, and the search for surrogates reuses their room.
    if scan.lap == self.reader.lap and not (self.table.is_sparse or self.uses_surrogates):
        split.codes = scan.codes
    if self.is_random:
        split.code, split.threshold = scan.code, scan.threshold
    elif split.missing == GO_LEFT and split.code > scan.code:
        split.code -= 1
    elif split.missing == GO_LEFT:  # the missing rows alone: the same split, mirrored
        split.missing, split.code = GO_RIGHT, self.table.columns[split.feature].missing_code - 1
    return split


cdef Split best_subset_split(NodeSplitter self, Py_ssize_t feature, double level_cost) noexcept nogil:
    cdef double gain = self.best.candidate.gain
    cdef Py_ssize_t i, n_levels = self.categorical.n_levels
    cdef Level* levels = self.categorical.levels
    if levels[n_levels - 1].code == self.table.columns[feature].missing_code:
        # Missing rows go right, so that "missing against present" has only one form.
        for i in range(n_levels if levels[n_levels - 1].goes_left else 0):
            levels[i].goes_left = not levels[i].goes_left
    cdef double merit = gain - level_cost * (n_levels - 2)
    return Split(feature, 0, NAN, NOT_LEARNED, levels, n_levels, gain, merit, NULL, 0)


cdef inline int keep_if_better(NodeSplitter self, Split split, bint wins_ties) except -1 nogil:
    cdef double tolerance = -self.loader.node.tolerance if wins_ties else self.loader.node.tolerance
    cdef size_t n_bytes = split.n_levels * sizeof(Level)
    if split.feature >= 0 and split.merit >= self.split.merit + tolerance:
        self.split = split
        if n_bytes:
            self.split.levels = <Level*>reserve(self.split_levels, n_bytes)
            memcpy(self.split_levels.data, split.levels, n_bytes)
    return 0
