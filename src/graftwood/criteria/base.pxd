# Any change to a declaration needs a new layout number: see extension.pxd.

from libc.stdint cimport int32_t, uint64_t

from graftwood.criteria.extension cimport Extension


cdef struct Summary:
    # A set of rows: a node, or one side of a candidate split. It is never empty.
    double weight           # total weight
    Py_ssize_t n_rows
    const double* sums      # weighted sums of row_statistics
    const int32_t* rows     # indices into X, y and the rest; off limits if can_prune()


cdef enum:
    # The search keeps a Summary as doubles side by side, so that it can add them all at once.
    WEIGHT, N_ROWS, SUMS


cdef struct Block:
    # Candidate splits of one node, to be scored in one call. Candidate i is at i * stride.
    Py_ssize_t size, stride
    const double* left
    const double* not_right     # the same as `left`, but in a bound, where rows are in between
    const double* total
    const int32_t* rows         # in the order of the scan, if the criterion reads them
    bint by_proxy               # otherwise a score is −Σ weight × impurity
    double* scratch             # room for `stride`
    double* scores

ctypedef void (*ScoreBlock)(void* criterion, const Block* block) noexcept nogil


cdef struct Traits:
    # What the search needs to know of a criterion.
    bint is_built_in
    bint has_proxy, has_level_key, has_monotonic_value
    bint is_split_score     # it has a proxy and no impurity
    bint has_bound          # can_prune()
    bint reads_rows         # of a candidate's sides
    bint depends_on_node    # a row's statistics may differ from node to node
    bint holds_gil          # so blocks should be large


cdef class Criteria(Extension):
    cdef Traits _traits
    cdef ScoreBlock _score_block
    cdef Summary _node
    cdef uint64_t _seed
    cdef double[::1] _y_means
    cdef bint _has_y_means

    # Level 1.
    cdef double impurity(self, const Summary* node) except? -1 nogil

    # Level 2. The last n_counts statistics are summed without weights.
    cdef Py_ssize_t n_statistics(self) except? -1 nogil
    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil
    cdef Py_ssize_t n_counts(self) except? -1 nogil

    # Level 3. Proxies within a relative 1e-12 are ties. The built-in ones include a constant as
    # large as the node's cost, so that rounding never decides between splits, even perfect ones.
    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil
    cdef int start_node(self, const Summary* node) except? -1 nogil
    cdef int start_scan(self, const Summary* node) except? -1 nogil
    cdef bint can_prune(self) except? -1 nogil
    cdef double level_key(self, const Summary* level) except? -1 nogil
    cdef double monotonic_value(self, const Summary* node) except? -1 nogil

    # Services, not to be overridden.
    cdef double centred_y(self, Py_ssize_t row, Py_ssize_t output) noexcept nogil
    cdef uint64_t node_seed(self) noexcept nogil
    cdef int _start_node(self, const Summary* node, uint64_t seed) except -1 nogil
    cdef bint _divide_levels(self, const Summary* levels, int n, double* keys) except -1 nogil
    cdef int _tabulate(
        self, const int32_t* rows, Py_ssize_t n_rows, double* out, Py_ssize_t stride
    ) except -1 nogil


# Give a class a block scorer of its own. blocks.pxd shows how to make one. A further scorer, with
# `n_classes`, takes its place where there is one output with that many classes.
cdef int register(type cls, ScoreBlock scorer, bint reads_rows, Py_ssize_t n_classes=*) except -1


cdef inline Py_ssize_t stride_for(Py_ssize_t n_statistics) noexcept nogil:
    """A whole number of AVX2 vectors."""
    return (SUMS + n_statistics + 3) & ~3


cdef inline Summary summary_of(const double* stats, const int32_t* rows) noexcept nogil:
    return Summary(stats[WEIGHT], <int32_t>stats[N_ROWS], stats + SUMS, rows)
