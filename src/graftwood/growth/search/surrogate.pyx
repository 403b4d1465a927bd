"""Surrogate splits (Breiman et al., 1984): other features' best imitations of a split.

A row votes with its weight, positive if the split sends it left. A surrogate's agreement is the
weight that it sends the same way as the split, and must beat sending all rows to the heavier side.
"""

cimport cython
from libc.math cimport fabs

from graftwood.growth.data.ranked_matrix cimport Codes, Column
from graftwood.growth.data.sorting cimport Key, code_of, position_of, sort
from graftwood.growth.partition cimport MISSING_UNDECIDED
from graftwood.growth.scoring.node cimport Node
from graftwood.growth.search.categorical cimport Level
from graftwood.growth.split_store cimport (
    add_rule, copy_split, is_heavier, levels_at, midpoint, rule_at,
)
from graftwood.interrupts cimport poll
from graftwood.memory cimport reserve
from graftwood.tree.rules cimport MISSING_LEFT, REVERSED, Rule, sends_left

cdef enum:
    MAX_SURROGATES = 5
    MIN_SIDE_ROWS = 2


cdef struct Surrogate:
    double agreement
    RuleIndex place


@cython.final
cdef class SurrogateSearch:
    def __init__(self, NodeSplitter splitter):
        self.splitter, self.candidates = splitter, SplitStore()
        self.sorter, self.votes, self.level_sums = Sorter(), Buffer(), Buffer()

    cdef int complete(self, SplitStore splits, RuleIndex split, Sides sides) except -1 nogil:
        """Append surrogates to the last rule, and route the rows that it left undecided."""
        cdef const Node* node = &self.splitter.loader.node
        cdef double* votes = <double*>reserve(self.votes, node.n_rows * sizeof(double))
        cdef double lead = 0, total = 0
        cdef Py_ssize_t i
        for i in range(node.n_rows):
            votes[i] = node.samples[i].weight * (1 if sides.codes[i] <= sides.cut else -1)
            votes[i] *= sides.codes[i] != sides.undecided
            lead += votes[i]
            total += fabs(votes[i])
        self.left_is_heavier = is_heavier((total + lead) / 2, total)
        cdef Surrogate best[MAX_SURROGATES + 1]
        cdef Py_ssize_t n_found = rank_features(
            self, rule_at(splits, split).feature, (total + fabs(lead)) / 2 + 1e-12 * total, best
        )
        cdef Rule* rule = rule_at(splits, split)
        rule.n_surrogates = n_found
        rule.flags &= ~(MISSING_LEFT | MISSING_UNDECIDED)
        rule.flags |= MISSING_LEFT * self.left_is_heavier
        for i in range(n_found):
            copy_split(splits, self.candidates, best[i].place)
            follow(self, best[i].place, sides)
        for i in range(node.n_rows):
            if sides.codes[i] == sides.undecided:
                sides.codes[i] = sides.left if self.left_is_heavier else sides.right
        return 0


cdef Py_ssize_t rank_features(
    SurrogateSearch self, Py_ssize_t primary, double needed, Surrogate* best
) except -1 nogil:
    cdef Py_ssize_t i, feature, n_found = 0
    cdef Surrogate candidate
    cdef Codes codes
    self.candidates.end = RuleIndex(0, 0)
    for feature in range(self.splitter.table.n_features):
        # A constrained feature would steer rows against its own constraint.
        if feature == primary or self.splitter.work.monotonic_cst[feature]:
            continue
        if not self.splitter.pool.may_stand_in(feature, primary):
            continue
        codes = self.splitter.reader.read(feature, self.splitter.reader.codes, False)
        poll(&self.splitter.work.watch, 4 * codes.n_codes)
        if codes.span.low == codes.span.high:
            continue
        self.splitter.reader.make_dense(&codes)
        candidate.place = self.candidates.end
        candidate.agreement = imitate(self, feature, &codes)
        if candidate.agreement > needed:
            i = n_found
            while i and best[i - 1].agreement * (1 + 1e-12) < candidate.agreement:
                best[i] = best[i - 1]
                i -= 1
            best[i], n_found = candidate, min(n_found + 1, MAX_SURROGATES)
    return n_found


cdef double imitate(SurrogateSearch self, Py_ssize_t feature, const Codes* codes) except -1 nogil:
    """Add the feature's best rule to the candidates, and return its agreement: 0 if it has none."""
    cdef const Column* column = &self.splitter.table.columns[feature]
    cdef const double* votes = <double*>self.votes.data
    cdef Key* keys = sort(self.sorter, codes.codes, NULL, codes.n_codes, codes.span)
    cdef Level* levels = <Level*>reserve(self.level_sums, codes.n_codes * sizeof(Level))
    cdef Py_ssize_t i, n_levels = 0, n_rows = 0
    cdef double vote, total = 0, lead = 0
    cdef uint32_t code
    for i in range(codes.n_codes):
        code, vote = code_of(keys[i]), votes[position_of(keys[i])]
        if vote == 0 or code == column.missing_code:
            continue
        if n_levels == 0 or levels[n_levels - 1].code != code:
            levels[n_levels] = Level(code, 0, 0, False, 0)
            n_levels += 1
        levels[n_levels - 1].n_rows += 1
        levels[n_levels - 1].weight += vote
        n_rows, total, lead = n_rows + 1, total + fabs(vote), lead + vote
    # A level whose votes cancel goes with the majority.
    cdef double tie = 1e-12 * total * (-1 if self.left_is_heavier else 1)
    cdef double margin = (
        best_subset(self.candidates, feature, column, levels, n_levels, n_rows, tie)
        if column.is_categorical
        else best_threshold(self.candidates, feature, column, levels, n_levels, n_rows, lead)
    )
    return (total + margin) / 2 if margin else 0


# Each of the next two returns its rule's margin: the weight that agrees, less the weight that does
# not. A level's `weight` is the sum of its votes.

cdef double best_threshold(
    SplitStore splits, Py_ssize_t feature, const Column* column, const Level* levels,
    Py_ssize_t n_levels, Py_ssize_t n_rows, double lead,
) except -1 nogil:
    cdef Py_ssize_t i, best = 0, n_below = 0
    cdef double below = 0, margin = 0
    for i in range(n_levels - 1):
        below += levels[i].weight
        n_below += levels[i].n_rows
        if min(n_below, n_rows - n_below) < MIN_SIDE_ROWS:
            continue
        if fabs(2 * below - lead) > fabs(margin) * (1 + 1e-12):
            best, margin = i, 2 * below - lead
    if margin:
        add_rule(splits, Rule(
            midpoint(column.values[levels[best].code], column.values[levels[best + 1].code]),
            feature, 0, REVERSED * (margin < 0), 0,
        ))
    return fabs(margin)


cdef double best_subset(
    SplitStore splits, Py_ssize_t feature, const Column* column, Level* levels, Py_ssize_t n_levels,
    Py_ssize_t n_rows, double tie,
) except -1 nogil:
    cdef Py_ssize_t i, n_left = 0
    cdef double margin = 0
    for i in range(n_levels):
        levels[i].goes_left, levels[i].weight = levels[i].weight > tie, fabs(levels[i].weight)
        margin += levels[i].weight
        n_left += levels[i].n_rows * levels[i].goes_left
    if min(n_left, n_rows - n_left) < MIN_SIDE_ROWS:
        return 0
    splits.add_subset(feature, column, levels, n_levels)
    return margin


cdef void follow(SurrogateSearch self, RuleIndex place, Sides sides) noexcept nogil:
    cdef const Rule* rule = rule_at(self.candidates, place)
    cdef const Column* column = &self.splitter.table.columns[rule.feature]
    cdef Codes codes = self.splitter.reader.read(rule.feature, self.splitter.reader.codes, True)
    cdef bint goes_left
    cdef Py_ssize_t i
    for i in range(codes.n_codes):
        if sides.codes[i] == sides.undecided and codes.codes[i] != column.missing_code:
            goes_left = sends_left(
                rule, levels_at(self.candidates, place), column.values[codes.codes[i]]
            )
            sides.codes[i] = sides.left if goes_left else sides.right
