cimport cython
from libc.stdint cimport int8_t, int32_t, uint32_t, uint64_t

from graftwood.growth.data.column_reader cimport ColumnReader
from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.sorting cimport Key
from graftwood.growth.scoring.best_split cimport BestSplit
from graftwood.growth.scoring.node cimport NodeLoader
from graftwood.growth.search.categorical cimport CategoricalSearch, Level
from graftwood.growth.search.features cimport FeaturePool, SampleRange
from graftwood.growth.search.scanner cimport Scanner
from graftwood.growth.simd.splitter cimport SimdSplitter
from graftwood.memory cimport Buffer


cdef enum Missing:
    # Where a split sends the node's rows that lack its feature.
    NOT_LEARNED, GO_LEFT, GO_RIGHT


cdef struct Split:
    int32_t feature         # -1 if there is no split
    uint32_t code           # rows with codes up to this one go left
    double threshold        # NaN unless it was drawn at random
    Missing missing
    const Level* levels     # in place of the code, for a categorical feature
    Py_ssize_t n_levels
    double gain
    double merit            # the gain, less the penalty for many levels
    uint32_t* codes         # the feature's in this node, if they are still to hand; or NULL
    Py_ssize_t lap          # the reader's, when it gave those codes


@cython.final
cdef class NodeSplitter:
    cdef RankedMatrix table
    cdef NodeLoader loader
    cdef BestSplit best
    cdef Scanner scanner
    cdef ColumnReader reader
    cdef CategoricalSearch categorical
    cdef FeaturePool pool
    cdef SimdSplitter simd
    cdef Py_ssize_t max_features
    cdef bint is_random, uses_surrogates
    cdef double category_penalty
    cdef const int8_t[::1] monotonic_cst
    cdef Split* scans          # what each scan of the contest stands for
    cdef int32_t n_scans
    cdef Split split
    cdef uint64_t random
    cdef Buffer scan_buffer, split_levels, present

    cdef int find(self, SampleRange here, Key* lists, uint64_t seed) except -1 nogil
