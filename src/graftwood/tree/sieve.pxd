# Take hundreds of rows through a tree together, as sets with a bit for each row.
#
# 1. The forest's distinct thresholds on a feature are its *cuts*. For a block of rows, each cut
#    gets the set of rows that are not above it. All the trees share that work.
# 2. A split lies between two neighbouring leaves. The rows that end *beyond* it are those beyond
#    the ancestor on its right, and those beyond the ancestor on its left that are above its cut.
# 3. In a Gray code, the numbers of neighbouring leaves differ in one bit. Each split flips that
#    bit for the rows beyond it, and in the end the bits spell out every row's leaf.
#
# Large subtrees that no row reaches are skipped, so a block should hold rows that are alike.
# It reads dense tables, and rules that have neither levels nor surrogates.

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from graftwood.memory cimport Buffer
from graftwood.tree.arrivals cimport Output, Task
from graftwood.tree.matrix cimport Matrix
from graftwood.tree.packed cimport PackedTrees

cdef enum:
    N_BITS = 16     # in a word of a set, and in a leaf's number
    N_WORDS = 32
    SIEVE_ROWS = N_BITS * N_WORDS


cdef struct SieveSplit:
    uint32_t cut                # doubled, plus 1 if missing values go right
    uint8_t own, left, right    # places on the path: its own, and its ancestors' on each side
    uint8_t bit                 # of the Gray code
    uint16_t n_splits           # in its subtree
    uint16_t bits               # what those splits flip between them


@cython.final
cdef class Sieve:
    cdef SieveSplit* splits             # in the same places as the packed nodes
    cdef Buffer split_buffer
    cdef const double[::1] cuts         # rising for each feature, and ending in infinity
    cdef Py_ssize_t[::1] features, first_cuts
    cdef Py_ssize_t max_sets
    cdef bint is_usable                 # every number fits the type that holds it


cdef int sift_rows(Sieve sieve, PackedTrees packed, Matrix X, Task task, Output output) except -1
