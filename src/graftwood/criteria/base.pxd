# Users' criteria are compiled against this file and the built-ins'. Any change to a declaration
# needs a new layout number, since Cython would run an outdated module with the wrong offsets.
# Never let a class shrink: Cython's own size check would fail first, with a less helpful message.

from libc.stdint cimport int32_t


cdef class Layout1:
    # A compiled criterion looks this class up by name when it is imported.
    pass


cdef struct Summary:
    # A set of rows: a node, or one side of a candidate split. It is never empty.
    double weight           # total weight
    Py_ssize_t n_rows
    const double* sums      # weighted sums of row_statistics
    const int32_t* rows     # indices into X, y and the rest; off limits if can_prune()


cdef class Criteria:
    cdef const double[:, :] X
    cdef const double[:, :] y               # in a classifier, class codes 0, 1, ...
    cdef const double[:] sample_weight      # this tree's weights, resampling included
    cdef const double[:, :] sample_data     # the extra per-row data given to fit
    cdef Py_ssize_t n_outputs
    cdef Py_ssize_t n_classes               # the most in any output; 0 in a regressor

    cdef bint _failed                       # a noexcept method has raised
    cdef object _private                    # whatever else the base class keeps

    # Level 1.
    cdef double impurity(self, const Summary* node) except? -1 nogil

    # Level 2.
    cdef Py_ssize_t n_statistics(self) except? -1 nogil
    cdef void row_statistics(self, Py_ssize_t row, double* out) except * nogil

    # Level 3. Proxies within a relative 1e-12 are ties. The built-in ones include a constant as
    # large as the node's cost, so that rounding never decides between splits, even perfect ones.
    cdef double proxy_improvement(self, const Summary* left, const Summary* right) except? -1 nogil
    cdef int start_node(self, const Summary* node) except? -1 nogil
    cdef int start_scan(self, const Summary* node) except? -1 nogil
    cdef bint can_prune(self) except? -1 nogil

    # Services, not to be overridden.
    cdef int check_interrupt(self) except -1 nogil
    cdef int _tabulate(
        self, const int32_t* rows, Py_ssize_t n_rows, double* out, Py_ssize_t stride
    ) except -1 nogil
