"""A criterion's statistics of each row, asked for once if no node changes them.

Wide statistics that are mostly zeros, such as one for each class, are kept as sparse rows.
"""

cimport cython
from libc.string cimport memset

from graftwood.criteria.base cimport SUMS
from graftwood.memory cimport reserve
from graftwood.simd cimport add_fours, cloned_void, copy_fours

cdef enum:
    CHUNK_DOUBLES = 1 << 12
    DOUBLES_PER_ENTRY = 12  # are added in the time of one entry


@cython.final
cdef class RowTable:
    def __init__(self, const double[:, ::1] y):
        self.y, self.table, self.stats = y, Buffer(), Buffer()
        self.entries, self.spans = Buffer(), Buffer()

    cdef int use(self, Criteria criterion, Py_ssize_t width, Py_ssize_t y_index) except -1:
        self.criterion, self.width, self.y_index = criterion, width, y_index
        self.is_filled = self.is_sparse = False
        self.has_form = width <= MAX_NARROW_WIDTH or criterion._traits.is_split_score
        return 0

    cdef int fill(self, const int32_t* rows, Py_ssize_t n_rows) except -1 nogil:
        """Ask the criterion about the rows of the node that it has started."""
        cdef Py_ssize_t i, width = self.width, chunk = min(n_rows, 1 + CHUNK_DOUBLES // width)
        if not self.has_form:
            self.is_sparse = DOUBLES_PER_ENTRY * compress(self, rows, chunk, 0) <= chunk * width
            self.has_form = True
        cdef Py_ssize_t size, n_entries = 0
        cdef double* stats = NULL
        cdef double* table
        if self.is_sparse:
            for i in range((n_rows + chunk - 1) // chunk):
                size = min(chunk, n_rows - i * chunk)
                n_entries = compress(self, rows + i * chunk, size, n_entries)
        else:
            stats = tabulate(self, rows, n_rows)
        self.is_filled = not self.criterion._traits.depends_on_node
        if self.is_filled and not self.is_sparse:
            table = <double*>reserve(self.table, self.y.shape[0] * width * sizeof(double))
            for i in range(n_rows):
                copy_fours(stats + i * width, table + rows[i] * width, width)
        return 0

    cdef double* fetch(
        self, const Sample* samples, Py_ssize_t n_rows, bint is_fresh, double* total
    ) except? NULL nogil:
        """Write the samples' total, and return their statistics side by side; NULL if sparse.

        `is_fresh` if these are the rows that were last filled.
        """
        cdef Py_ssize_t i
        if self.width > MAX_NARROW_WIDTH:
            memset(total, 0, self.width * sizeof(double))
        if self.is_sparse:
            for i in range(n_rows):
                add_entries(
                    <Entry*>self.entries.data, (<Span*>self.spans.data)[samples[i].row],
                    samples[i].weight, total,
                )
            return NULL
        cdef double* stats = <double*>reserve(self.stats, n_rows * self.width * sizeof(double))
        fetch_rows(samples, n_rows, NULL if is_fresh else self.table.data, stats, self.width, total)
        return stats


cdef double* tabulate(RowTable self, const int32_t* rows, Py_ssize_t n_rows) except NULL nogil:
    cdef Py_ssize_t i, width = self.width
    cdef double* stats = <double*>reserve(self.stats, n_rows * width * sizeof(double))
    self.criterion._tabulate(rows, n_rows, stats, width)
    for i in range(n_rows if self.y_index else 0):
        stats[i * width + self.y_index] = stats[i * width + WEIGHT] * self.y[rows[i], 0]
    return stats


cdef Py_ssize_t compress(
    RowTable self, const int32_t* rows, Py_ssize_t n_rows, Py_ssize_t n_entries
) except -1 nogil:
    """Append these rows' entries to the `n_entries` before them, and return how many there are."""
    cdef const double* stats = tabulate(self, rows, n_rows)
    cdef Entry* entries = <Entry*>reserve(
        self.entries, (n_entries + n_rows * self.width) * sizeof(Entry)
    )
    cdef Span* spans = <Span*>reserve(self.spans, self.y.shape[0] * sizeof(Span))
    cdef Py_ssize_t i, k
    for i in range(n_rows):
        spans[rows[i]].start = n_entries
        for k in range(SUMS, self.width):
            entries[n_entries] = Entry(stats[i * self.width + k], k)
            n_entries += stats[i * self.width + k] != 0
        spans[rows[i]].stop = n_entries
    return n_entries


cdef cloned_void fetch_rows(
    const Sample* samples, Py_ssize_t n_rows, const void* table, double* stats, Py_ssize_t width,
    double* total,
) noexcept nogil:
    """Tell the compiler the narrow widths, whose totals stay in registers."""
    cdef double[12] narrow = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    if width == 4:
        fetch_each(samples, n_rows, <const double*>table, stats, 4, narrow, total)
    elif width == 8:
        fetch_each(samples, n_rows, <const double*>table, stats, 8, narrow, total)
    elif width == 12:
        fetch_each(samples, n_rows, <const double*>table, stats, 12, narrow, total)
    else:
        fetch_each(samples, n_rows, <const double*>table, stats, width, total, total)


cdef inline void fetch_each(
    const Sample* samples, Py_ssize_t n_rows, const double* table, double* stats, Py_ssize_t width,
    double* running, double* total,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        if table != NULL:
            copy_fours(table + samples[i].row * width, stats + i * width, width)
        add_fours(stats + i * width, running, running, running, width)
    copy_fours(running, total, width)
