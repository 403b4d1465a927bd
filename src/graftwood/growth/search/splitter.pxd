cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from graftwood.growth.data.column_reader cimport ColumnReader
from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.scoring.best_split cimport ScanKind
from graftwood.growth.scoring.node cimport NodeLoader
from graftwood.growth.search.binary cimport BinarySearch
from graftwood.growth.search.categorical cimport CategoricalSearch, Level
from graftwood.growth.search.features cimport FeaturePool, SampleRange
from graftwood.growth.search.random_splits cimport RandomSplitter
from graftwood.growth.search.scanner cimport Scanner
from graftwood.growth.search.workspace cimport Workspace
from graftwood.growth.simd.splitter cimport SimdSplitter
from graftwood.memory cimport Buffer
from graftwood.splitters.base cimport Proposal


cdef struct Scan:
    # What the orderings of the rows by one candidate feature stand for.
    int32_t feature
    uint32_t lowest_code
    double threshold            # that was drawn at random, or NaN; `lowest_code` is then its code
    const Proposal* given       # a user's thresholds, between which the scan's codes lie; or NULL
    Py_ssize_t n_given
    uint32_t* codes             # the feature's own in this node, or NULL
    Py_ssize_t lap              # the reader's, when it gave those codes


cdef struct Split:
    int32_t feature         # -1 if there is no split
    uint32_t code           # rows with codes up to this one go left
    double threshold        # NaN unless it was drawn or given
    ScanKind missing
    const Level* levels     # in place of the code, for a categorical feature
    Py_ssize_t n_levels
    double gain
    double score, tolerance     # by which the splits of separate searches are compared
    uint32_t* codes         # the feature's in this node, if they are still to hand; or NULL


@cython.final
cdef class NodeSplitter:
    cdef RankedMatrix table
    cdef NodeLoader loader
    cdef Workspace work
    cdef Scanner scanner
    cdef ColumnReader reader
    cdef CategoricalSearch categorical
    cdef FeaturePool pool
    cdef RandomSplitter lanes
    cdef SimdSplitter simd
    cdef BinarySearch binary
    cdef bint is_random, draws_ranks, uses_surrogates
    cdef const Proposal* given  # a user's thresholds for the feature that is being tried
    cdef Py_ssize_t n_given
    cdef Scan* scans            # by place
    cdef Py_ssize_t place       # among the candidates, of the feature that is being tried
    cdef Split split
    cdef uint64_t random
    cdef Buffer scan_buffer, split_levels, present, reordered

    cdef int find(self, SampleRange here, Key* lists, uint64_t seed) except -1 nogil
