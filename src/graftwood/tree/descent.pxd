# Take pairs of a tree and a row down to their leaves.
#
# Both sides of a comparison are rounded to 32 bits. Rounding keeps order, so unequal results settle
# the matter. Equal ones, surrogates and lists of high levels take the exact rule instead.

from libc.stdint cimport int32_t, uint32_t

from graftwood.tree.packed cimport PackedTrees
from graftwood.tree.matrix cimport Matrix

cdef enum:
    N_LANES = 8
    MAX_PAIRS = 256


cdef struct Block:
    # Some rows, rounded and side by side; or else read in place, and `values` is NULL.
    int32_t* values
    int32_t* rows       # which row of X is at each place
    double* sums        # of the leaf values that each place has reached, if they are wanted
    Py_ssize_t size
    bint has_unknowns


cdef struct Walker:
    # A pair on its way down.
    const int32_t* row  # in the block, or the row's own cells in X
    uint32_t handle
    int32_t pair


cdef struct Batch:
    Py_ssize_t n_pairs
    int32_t trees[MAX_PAIRS]
    int32_t places[MAX_PAIRS]   # in the block
    Walker walkers[MAX_PAIRS + N_LANES]     # with room to fill the last lanes
    int32_t exits[MAX_PAIRS]    # the handle of the last node, plus the side taken there


cdef void find_exits(PackedTrees packed, Matrix X, const Block* block, Batch* batch) noexcept nogil
