"""Choose a node's split: draw features, and turn each into trials for the scanner.

Missing values and random thresholds are only different codes for the same scanner. Features whose
scores are not comparable with the rest hold a contest of their own, and then compete by gain.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.string cimport memcpy, memmove, memset

from graftwood.growth.contest cimport Leader
from graftwood.growth.node cimport VIRTUAL, Node
from graftwood.growth.sorting cimport Range, range_of
from graftwood.growth.table cimport Column, gather, gather_stored, spread
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.randomness cimport random_below, random_bits, random_fraction

import numpy as np


@cython.final
cdef class Splitter:
    def __init__(self, CodedTable table, NodeLoader loader, settings):
        cdef Py_ssize_t n_features = table.n_features, n_marks = table.n_rows * table.is_sparse
        self.table, self.loader = table, loader
        self.contest = Contest(loader)
        self.scanner = Scanner(self.contest, table.n_rows)
        self.subsets = SubsetSearch(self.scanner)
        self.max_features, self.is_random = settings.max_features, settings.random_splits
        self.uses_surrogates, self.category_penalty = settings.surrogates, settings.category_penalty
        self.directions = (
            np.zeros(n_features, np.int8) if settings.directions is None else settings.directions
        )
        self.features = np.arange(n_features, dtype=np.int32)
        self.drawn_from = np.empty(n_features, np.int32)
        self.position_of_row = np.full(n_marks, -1, np.int32)
        self.positions = np.empty(n_marks + 1, np.int32)
        self.stretch_buffer, self.trial_buffer = Buffer(), Buffer()
        self.best_levels, self.present_rows = Buffer(), Buffer()
        self.constant_in = <Stretch*>reserve(self.stretch_buffer, n_features * sizeof(Stretch))
        self.trials = <Split*>reserve(self.trial_buffer, 2 * n_features * sizeof(Split))

    cdef void start_tree(self) noexcept nogil:
        memset(self.constant_in, 0, self.table.n_features * sizeof(Stretch))

    cdef int find(self, uint64_t seed) except -1 nogil:
        """Set `best` to the split of the loaded node. The result depends on no other node."""
        cdef const Node* node = &self.loader.node
        cdef Stretch here = Stretch(node.rows, node.rows + node.n_rows)
        cdef Py_ssize_t feature, n_drawn = 0, n_features = self.table.n_features
        cdef bint any_varies = False
        cdef Codes codes
        self.random, self.n_trials = seed, 0
        self.best.feature, self.best.merit = -1, -INFINITY
        self.contest.reset()
        self.mark_rows(True)
        while n_drawn < n_features and (n_drawn < self.max_features or not any_varies):
            self.drawn_from[n_drawn] = n_drawn + random_below(&self.random, n_features - n_drawn)
            feature = swap_features(self, n_drawn)
            n_drawn += 1
            if self.constant_in[feature].start <= here.start < self.constant_in[feature].stop:
                continue
            codes = self.read(feature, False)
            poll(&self.contest.watch, codes.n_codes)
            if codes.span.low == codes.span.high:
                self.constant_in[feature] = here
                continue
            any_varies |= try_feature(self, feature, &codes)
            if node.method < VIRTUAL and self.contest.leader.gain >= node.cost - node.noise:
                break  # both sides are pure, and a tie goes to the earlier trial
        while n_drawn:
            n_drawn -= 1
            swap_features(self, n_drawn)
        self.scanner.finish()
        self.mark_rows(False)
        return keep_if_better(self, leading_split(self), True)

    cdef Codes read(self, Py_ssize_t feature, bint spread_out) noexcept nogil:
        """A feature's codes in the loaded node. For a sparse table, the rows must be marked."""
        cdef const Node* node = &self.loader.node
        cdef const Column* column = &self.table.columns[feature]
        cdef Codes codes = Codes(self.scanner.free_codes(), node.n_rows, Range(0, 0), NULL)
        if not self.table.is_sparse:
            codes.span = gather(column, node.rows, node.n_rows, codes.codes)
            return codes
        gather_stored(
            column, node.rows, node.n_rows, &self.position_of_row[0], &self.positions[0], &codes
        )
        if spread_out or codes.span.low != codes.span.high and (
            4 * codes.n_codes > node.n_rows
            or self.loader.needs_rows
            or column.is_categorical
            or codes.span.high == column.missing_code
        ):
            spread(&codes, node.n_rows, <uint32_t*>self.scanner.keys)
        return codes

    cdef void mark_rows(self, bint marked) noexcept nogil:
        cdef Py_ssize_t i
        if self.table.is_sparse:
            for i in range(self.loader.node.n_rows):
                self.position_of_row[self.loader.node.rows[i]] = i if marked else -1


cdef inline Py_ssize_t swap_features(Splitter self, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t j = self.drawn_from[i]
    self.features[i], self.features[j] = self.features[j], self.features[i]
    return self.features[i]


cdef inline int try_feature(Splitter self, Py_ssize_t feature, Codes* codes) except -1 nogil:
    """Return whether the feature has anything to split on."""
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
    Splitter self, Py_ssize_t feature, Codes* codes, bint has_missing
) except -1 nogil:
    if self.is_random:
        return try_random_threshold(self, feature, codes, has_missing)
    start_trial(self, feature, GO_RIGHT if has_missing else NOT_LEARNED)
    self.scanner.search(codes)
    if not has_missing:
        return 0
    # The missing code is the highest. Making it the lowest sends those rows left.
    cdef uint32_t missing = codes.span.high
    cdef uint32_t* recoded = self.scanner.free_codes()
    cdef Py_ssize_t i
    for i in range(codes.n_codes):
        recoded[i] = codes.span.low if codes.codes[i] == missing else codes.codes[i] + 1
    codes.codes, codes.span = recoded, range_of(recoded, codes.n_codes)
    start_trial(self, feature, GO_LEFT).code = codes.span.low
    return self.scanner.search(codes)


cdef inline Split* start_trial(Splitter self, Py_ssize_t feature, Missing missing) noexcept nogil:
    cdef Split* trial = &self.trials[self.n_trials]
    trial.feature, trial.missing = feature, missing
    self.contest.start_trial(self.n_trials, self.directions[feature])
    self.n_trials += 1
    return trial


cdef int try_random_threshold(
    Splitter self, Py_ssize_t feature, Codes* codes, bint has_missing
) except -1 nogil:
    cdef const Column* column = &self.table.columns[feature]
    cdef Py_ssize_t i
    cdef uint32_t middle, low = codes.span.low, high = codes.span.high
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
    while high - low > 1:
        middle = low + (high - low) // 2
        low, high = (middle, high) if column.values[middle] <= threshold else (low, middle)
    cdef uint32_t sent_left = column.missing_code if missing == GO_LEFT else low
    for i in range(codes.n_codes):
        codes.codes[i] = (codes.codes[i] > low) & (codes.codes[i] != sent_left)
    codes.span = Range(0, 1)
    cdef Split* trial = start_trial(self, feature, missing)
    trial.code, trial.threshold = low, threshold
    return self.scanner.search(codes)


cdef int try_alone(Splitter self, Py_ssize_t feature, Codes* codes) except -1 nogil:
    """Hold a separate contest for one feature."""
    self.contest.flush()
    cdef Leader held = self.contest.leader
    if self.table.columns[feature].is_categorical:
        self.subsets.search(codes, &self.random if self.is_random else NULL)
        keep_if_better(self, leading_subset(self, feature), False)
    else:
        self.contest.reset()
        try_thresholds(self, feature, codes, False)
        self.scanner.finish()
        keep_if_better(self, leading_split(self), False)
    self.contest.leader = held
    return 0


cdef int try_present_rows(Splitter self, Py_ssize_t feature, Codes* codes) except -1 nogil:
    """Score a feature on the rows that have it, as a node of their own."""
    cdef const int32_t* all_rows = self.loader.node.rows
    cdef Py_ssize_t i, n_present = 0, n_rows = self.loader.node.n_rows
    cdef int32_t* present = <int32_t*>reserve(self.present_rows, n_rows * sizeof(int32_t))
    for i in range(n_rows):
        present[n_present], codes.codes[n_present] = all_rows[i], codes.codes[i]
        n_present += codes.codes[i] != codes.span.high
    codes.n_codes, codes.span = n_present, range_of(codes.codes, n_present)
    if codes.span.low == codes.span.high:
        return False
    self.scanner.finish()
    codes.codes = <uint32_t*>memmove(
        self.scanner.free_codes(), codes.codes, n_present * sizeof(uint32_t)
    )
    self.loader.load(present, n_present)
    if not self.loader.node.is_pure:
        try_alone(self, feature, codes)
    self.loader.load(all_rows, n_rows)
    self.contest.scan_rows = all_rows
    return True


cdef inline Split leading_split(Splitter self) noexcept nogil:
    cdef Leader leader = self.contest.leader
    cdef Split split = Split(-1, 0, NAN, NOT_LEARNED, NULL, 0, leader.gain, leader.gain)
    if leader.cut.trial < 0:
        return split
    cdef const Split* trial = &self.trials[leader.cut.trial]
    split.feature, split.missing, split.code = trial.feature, trial.missing, leader.cut.code
    if self.is_random:
        split.code, split.threshold = trial.code, trial.threshold
    elif split.missing == GO_LEFT and split.code > trial.code:
        split.code -= 1
    elif split.missing == GO_LEFT:  # the missing rows alone: the same split, mirrored
        split.missing, split.code = GO_RIGHT, self.table.columns[split.feature].missing_code - 1
    return split


cdef inline Split leading_subset(Splitter self, Py_ssize_t feature) noexcept nogil:
    cdef const Node* node = &self.loader.node
    cdef double gain = self.contest.leader.gain
    cdef Py_ssize_t i, n_levels = self.subsets.n_levels
    cdef Level* levels = self.subsets.levels
    if self.contest.leader.cut.trial < 0:
        feature = -1
    elif levels[n_levels - 1].code == self.table.columns[feature].missing_code:
        # Missing rows go right, so that "missing against present" has only one form.
        for i in range(n_levels if levels[n_levels - 1].goes_left else 0):
            levels[i].goes_left = not levels[i].goes_left
    # Each level lets the search fit more noise: about one row's share of the node's cost.
    cdef double penalty = 0 if self.is_random else self.category_penalty * (n_levels - 2)
    return Split(
        feature, 0, NAN, NOT_LEARNED, levels, n_levels, gain,
        gain - penalty * fabs(node.cost) / node.n_rows,
    )


cdef inline int keep_if_better(Splitter self, Split split, bint wins_ties) except -1 nogil:
    cdef double noise = -self.loader.node.noise if wins_ties else self.loader.node.noise
    cdef size_t n_bytes = split.n_levels * sizeof(Level)
    if split.feature >= 0 and split.merit >= self.best.merit + noise:
        self.best = split
        if n_bytes:
            self.best.levels = <Level*>memcpy(reserve(self.best_levels, n_bytes), split.levels, n_bytes)
    return 0
