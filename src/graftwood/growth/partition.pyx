"""Carry out a node's split: write its rule, and move its rows to their sides."""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport UINT32_MAX, uint8_t, uint32_t
from libc.string cimport memcpy

from graftwood.growth.rulebook cimport Place, midpoint
from graftwood.growth.splitter cimport GO_LEFT, NOT_LEARNED, Split
from graftwood.growth.surrogates cimport LEFT, UNDECIDED
from graftwood.growth.table cimport Codes, Column
from graftwood.memory cimport reserve
from graftwood.tree.rules cimport MISSING_LEFT, Rule


@cython.final
cdef class Partitioner:
    def __init__(self, Splitter splitter):
        self.splitter, self.surrogates = splitter, SurrogateSearch(splitter)
        self.sides, self.side_of_code = Buffer(), Buffer()

    cdef Py_ssize_t divide(self, int32_t* rows, Rulebook book) except -1 nogil:
        """Apply the splitter's best split to the loaded node. Return how many rows go left."""
        cdef const Split* split = &self.splitter.best
        cdef const Column* column = &self.splitter.table.columns[split.feature]
        cdef Place place = book.end
        self.splitter.mark_rows(True)
        cdef Codes codes = self.splitter.read(split.feature, True)
        cdef uint8_t* sides = <uint8_t*>reserve(self.sides, codes.n_codes)
        cdef Py_ssize_t i
        if split.n_levels:
            book.add_subset(split.feature, column, split.levels, split.n_levels)
            sides_by_level(self, split, column, &codes, sides)
        else:
            book.add(sides_by_threshold(split, column, &codes, sides))
        if codes.span.high == column.missing_code:
            if self.splitter.uses_surrogates or split.missing == GO_LEFT:
                for i in range(codes.n_codes):
                    if codes.codes[i] == column.missing_code:
                        sides[i] = UNDECIDED if self.splitter.uses_surrogates else LEFT
        if self.splitter.uses_surrogates:
            self.surrogates.complete(book, place, sides)
        self.splitter.mark_rows(False)
        return move_rows(rows, codes.n_codes, sides, <int32_t*>self.splitter.scanner.keys)


cdef inline Rule sides_by_threshold(
    const Split* split, const Column* column, const Codes* codes, uint8_t* sides
) noexcept nogil:
    # Distances from the cut wrap round on its far side, so each minimum sees one side alone.
    cdef uint32_t code, cut = split.code, below = UINT32_MAX, above = UINT32_MAX
    cdef const uint32_t* node_codes = codes.codes
    cdef Py_ssize_t i
    for i in range(codes.n_codes):
        code = node_codes[i]
        sides[i] = code <= cut
        below, above = min(below, <uint32_t>(cut - code)), min(above, <uint32_t>(code - cut - 1))
    cdef double threshold = split.threshold
    if cut + 1 + above == column.missing_code:
        threshold = INFINITY
    elif isnan(threshold):
        threshold = midpoint(column.values[cut - below], column.values[cut + 1 + above])
    if split.missing == NOT_LEARNED:
        return Rule(threshold, split.feature, 0, MISSING_UNDECIDED, 0)
    return Rule(threshold, split.feature, 0, MISSING_LEFT * (split.missing == GO_LEFT), 0)


cdef inline int sides_by_level(
    Partitioner self, const Split* split, const Column* column, const Codes* codes, uint8_t* sides
) except -1 nogil:
    cdef uint8_t* side_of_code = <uint8_t*>reserve(self.side_of_code, column.missing_code + 1)
    cdef const uint32_t* node_codes = codes.codes
    cdef Py_ssize_t i
    for i in range(split.n_levels):
        side_of_code[split.levels[i].code] = split.levels[i].goes_left
    for i in range(codes.n_codes):
        sides[i] = side_of_code[node_codes[i]]
    return 0


cdef inline Py_ssize_t move_rows(
    int32_t* rows, Py_ssize_t n_rows, const uint8_t* sides, int32_t* spare
) noexcept nogil:
    """Each side keeps its rows in rising order, so that columns are read forwards."""
    cdef Py_ssize_t i, n_left = 0
    cdef int32_t row
    for i in range(n_rows):
        row = rows[i]
        rows[n_left] = spare[i - n_left] = row
        n_left += sides[i]
    memcpy(rows + n_left, spare, (n_rows - n_left) * sizeof(int32_t))
    return n_left
