# Take pairs of a tree and a row down to their leaves.
#
# Both sides of a comparison are rounded to 32 bits. Rounding keeps order, so unequal results settle
# the matter. Equal ones, missing values and long lists of levels take the exact rule instead.

from libc.stdint cimport int32_t

from graftwood.tree.forks cimport PackedTrees
from graftwood.tree.matrix cimport Matrix

cdef enum:
    N_LANES = 8
    MAX_PAIRS = 256


cdef struct Block:
    # Some rows, rounded and side by side.
    int32_t* values
    int32_t* rows       # which row of X is at each place
    Py_ssize_t size
    bint has_unknowns


cdef struct Batch:
    # There is room to round the number of pairs up to whole lanes.
    Py_ssize_t n_pairs
    int32_t trees[MAX_PAIRS + N_LANES]
    int32_t places[MAX_PAIRS + N_LANES]     # in the block
    int32_t leaves[MAX_PAIRS + N_LANES]


cdef void find_leaves(PackedTrees packed, Matrix X, const Block* block, Batch* batch) noexcept nogil
