"""Carry out a node's split: write its rule, and move its rows to their sides."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport UINT64_MAX, uint8_t, uint64_t
from libc.string cimport memcpy

from graftwood.growth.data.column_reader cimport mark_rows
from graftwood.growth.data.ranked_matrix cimport Column, code_at, gather_each, is_far
from graftwood.growth.data.sorting cimport avx2
from graftwood.growth.scoring.best_split cimport GO_LEFT, NOT_LEARNED
from graftwood.growth.search.splitter cimport Split
from graftwood.growth.search.surrogate cimport Sides
from graftwood.growth.split_store cimport RuleIndex, add_rule, rule_at
from graftwood.memory cimport reserve
from graftwood.simd cimport extremes, find_both


@cython.final
cdef class Partitioner:
    def __init__(self, NodeSplitter splitter):
        self.splitter, self.surrogates = splitter, SurrogateSearch(splitter)
        self.code_buffer, self.side_of_code = Buffer(), Buffer()
        reserve(self.code_buffer, (splitter.table.n_rows + 1) * 4)
        reserve(self.side_of_code, (splitter.table.n_rows + 1) * splitter.table.has_categories)

    cdef Py_ssize_t divide(self, Sample* out, SplitStore splits) except -1 nogil:
        """Apply the splitter's best split to the loaded node. Return how many samples go left."""
        cdef const Split* split = &self.splitter.split
        cdef const Column* column = &self.splitter.table.columns[split.feature]
        cdef const Sample* samples = self.splitter.loader.node.samples
        cdef RuleIndex place = splits.end
        mark_rows(self.splitter.reader, True)
        cdef Py_ssize_t n_rows = self.splitter.loader.node.n_rows
        self.codes = split.codes if split.codes != NULL else <uint32_t*>self.code_buffer.data
        cdef Sides sides = Sides(
            self.codes, split.code, column.missing_code, split.code, column.missing_code - 1
        )
        cdef bint cut_decides = not (
            split.n_levels or self.splitter.uses_surrogates or split.missing == GO_LEFT
        )
        cdef Py_ssize_t i, n_left = -1
        if self.splitter.table.is_sparse:
            self.splitter.reader.read(split.feature, self.codes, True)
        elif split.codes == NULL and cut_decides and not is_far(self.splitter.table, n_rows):
            n_left = move(samples, n_rows, sides, column[0], True, out)
        elif split.codes == NULL:
            gather_each(self.splitter.table, &split.feature, 1, samples, n_rows, self.codes, 0)
        if split.n_levels:
            splits.add_subset(split.feature, column, split.levels, split.n_levels)
            sides = sides_by_level(self, split, column, n_rows)
        else:
            add_rule(splits, Rule(split.threshold, split.feature, 0, missing_flag(split), 0))
            if isnan(split.threshold):
                leave_gap(rule_at(splits, place), gap_at_cut(column, samples, n_rows, sides))
        if self.splitter.uses_surrogates:
            self.surrogates.complete(splits, place, sides)
        elif split.missing == GO_LEFT:
            for i in range(n_rows):
                self.codes[i] = sides.left if self.codes[i] == sides.undecided else self.codes[i]
        mark_rows(self.splitter.reader, False)
        self.cut = sides.cut
        return n_left if n_left >= 0 else move(samples, n_rows, sides, column[0], False, out)


cdef inline uint8_t missing_flag(const Split* split) noexcept nogil:
    if split.missing == NOT_LEARNED:
        return MISSING_UNDECIDED
    return MISSING_LEFT * (split.missing == GO_LEFT)


cdef Sides sides_by_level(
    Partitioner self, const Split* split, const Column* column, Py_ssize_t n_rows
) noexcept nogil:
    """Replace each level's code by its side. Levels that the split does not know are undecided."""
    cdef Sides sides = Sides(self.codes, 0, 2, 0, 1)
    cdef uint8_t* side_of_code = <uint8_t*>self.side_of_code.data
    cdef Py_ssize_t i
    side_of_code[column.missing_code] = sides.undecided
    for i in range(split.n_levels):
        side_of_code[split.levels[i].code] = not split.levels[i].goes_left
    for i in range(n_rows):
        sides.codes[i] = side_of_code[sides.codes[i]]
    return sides


cdef inline Range gap_at_cut(
    const Column* column, const Sample* samples, Py_ssize_t n_rows, Sides sides
) noexcept nogil:
    """The node's nearest values on each side of the cut, as `value_at` takes them."""
    # Distances from the cut wrap round on its far side, so each extreme sees one side alone.
    cdef uint64_t key, below = 0, above = UINT64_MAX
    cdef uint32_t found[2]
    cdef Py_ssize_t i
    cdef Range gap
    if n_rows > 32:
        extremes(avx2, sides.codes, n_rows, sides.cut + 1, sides.cut, found)
        gap = Range(sides.cut - found[1], sides.cut + 1 + found[0])
        if column.values != NULL:
            return gap
        find_both(avx2, sides.codes, n_rows, gap.low, gap.high, found)
        return Range(samples[found[0]].row, samples[found[1]].row)
    for i in range(n_rows):
        key = <uint64_t>(sides.codes[i] - sides.cut - 1) << 32 | <uint32_t>samples[i].row
        below, above = max(below, key), min(above, key)
    cdef int shift = 32 * (column.values != NULL)
    cdef uint32_t offset = (sides.cut + 1) * (column.values != NULL)
    return Range(<uint32_t>(below >> shift) + offset, <uint32_t>(above >> shift) + offset)


cdef inline Py_ssize_t move(
    const Sample* samples, Py_ssize_t n_rows, Sides sides, Column column, bint reads, Sample* out
) noexcept nogil:
    """Fill `out` from both ends. Writing each sample to both, and keeping one, needs no branch.

    With `reads`, the column's codes are read on the way.
    """
    cdef Py_ssize_t i
    cdef uint32_t code
    cdef char* left = <char*>out
    cdef Py_ssize_t apart = n_rows * sizeof(Sample)
    cdef char sample[16]    # as bytes, or the compiler would move it a field at a time
    for i in range(n_rows):
        apart -= sizeof(Sample)
        memcpy(sample, samples + i, sizeof(Sample))
        code = code_at(&column, samples[i].row) if reads else sides.codes[i]
        if reads:
            sides.codes[i] = code
        memcpy(left, sample, sizeof(Sample))
        memcpy(left + apart, sample, sizeof(Sample))
        left += sizeof(Sample) * (code <= sides.cut)
    return <Sample*>left - out
