"""Carry out a node's split: write its rule, and move its rows to their sides."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport uint8_t

from graftwood.growth.rulebook cimport Place, add_rule, rule_at
from graftwood.growth.simd cimport extremes, find_both
from graftwood.growth.sorting cimport Range, avx2
from graftwood.growth.splitter cimport GO_LEFT, NOT_LEARNED, Split, mark_rows, read
from graftwood.growth.surrogates cimport Sides
from graftwood.growth.table cimport Codes, Column
from graftwood.memory cimport reserve
from graftwood.tree.rules cimport MISSING_LEFT, Rule


@cython.final
cdef class Partitioner:
    def __init__(self, Splitter splitter):
        self.splitter, self.surrogates = splitter, SurrogateSearch(splitter)
        self.code_buffer, self.side_of_code = Buffer(), Buffer()
        self.codes = <uint32_t*>reserve(self.code_buffer, (splitter.table.n_rows + 1) * 4)
        reserve(self.side_of_code, (splitter.table.n_rows + 1) * splitter.table.has_categories)

    cdef Py_ssize_t divide(self, Sample* out, Rulebook book) except -1 nogil:
        """Apply the splitter's best split to the loaded node. Return how many samples go left."""
        cdef const Split* split = &self.splitter.best
        cdef const Column* column = &self.splitter.table.columns[split.feature]
        cdef const Sample* samples = self.splitter.loader.node.samples
        cdef Place place = book.end
        mark_rows(self.splitter, True)
        cdef Codes codes = read(self.splitter, split.feature, self.codes, True)
        cdef Sides sides = Sides(
            self.codes, split.code, column.missing_code, codes.span.low, column.missing_code - 1
        )
        cdef Py_ssize_t i
        if split.n_levels:
            book.add_subset(split.feature, column, split.levels, split.n_levels)
            sides = sides_by_level(self, split, column, codes.n_codes)
        else:
            add_rule(book, Rule(split.threshold, split.feature, 0, missing_flag(split), 0))
            if isnan(split.threshold):
                leave_gap(rule_at(book, place), gap_at_cut(column, samples, &codes, sides.cut))
        if self.splitter.uses_surrogates:
            self.surrogates.complete(book, place, sides)
        elif split.missing == GO_LEFT:
            for i in range(codes.n_codes):
                self.codes[i] = sides.left if self.codes[i] == sides.undecided else self.codes[i]
        mark_rows(self.splitter, False)
        self.cut = sides.cut
        return move(samples, codes.n_codes, sides, out)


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
    const Column* column, const Sample* samples, const Codes* codes, uint32_t cut
) noexcept nogil:
    """The node's nearest values on each side of the cut, as `value_at` takes them."""
    cdef bint is_long = avx2 and codes.n_codes >= 16
    cdef uint32_t found[2]
    # Distances from the cut wrap round on its far side, so each minimum sees one side alone.
    extremes(is_long, codes.codes, codes.n_codes, cut + 1, cut, found)
    cdef Range gap = Range(cut - found[1], cut + 1 + found[0])
    if column.values != NULL:
        return gap
    find_both(is_long, codes.codes, codes.n_codes, gap.low, gap.high, found)
    return Range(samples[found[0]].row, samples[found[1]].row)


cdef inline Py_ssize_t move(
    const Sample* samples, Py_ssize_t n_rows, Sides sides, Sample* out
) noexcept nogil:
    """Fill `out` from both ends. Writing each sample to both, and keeping one, needs no branch."""
    cdef Py_ssize_t i, n_left = 0
    cdef Sample sample
    for i in range(n_rows):
        sample = samples[i]
        out[n_left], out[n_left + n_rows - 1 - i] = sample, sample
        n_left += sides.codes[i] <= sides.cut
    return n_left
