"""The division of a category's levels in two that has the least absolute error.

Let f(v) be a level's absolute error around v. Given the two sides' medians a ≤ b, each level joins
the side with the lesser of f(a) and f(b), so the task is to choose a and b. They lie on either side
of the node's median. Each f is convex, so the best b never falls as a rises, and halving the range
of a finds the best pair in O(levels × n log n).
"""

from libc.math cimport INFINITY, fabs

from graftwood.memory cimport reserve

cdef double ROUNDING = 1e-12    # errors closer than this share of the node's are ties


cdef struct Search:
    # Row i of `below` or `above` is for the value i places from the node's median. It holds each
    # level's error there, less its error at the median.
    const double* below
    const double* above
    Py_ssize_t width
    double tolerance
    double least
    Py_ssize_t best_below, best_above


cdef int divide_levels(
    const Point* points, const uint8_t* level_of, Py_ssize_t n_points, Median median,
    Py_ssize_t n_levels, Buffer scratch, double* keys,
) except -1 nogil:
    """Give the levels of the lower side negative keys. The points are in order of value."""
    cdef Py_ssize_t level, width = (n_levels + 3) & ~3
    cdef double* below = <double*>reserve(scratch, (n_points + 1) * width * sizeof(double))
    cdef Py_ssize_t n_below = tabulate(points, level_of, n_points, median.place, -1, width, below)
    cdef double* above = below + n_below * width
    cdef Py_ssize_t n_above = tabulate(points, level_of, n_points, median.place, 1, width, above)
    cdef Search search = Search(below, above, width, ROUNDING * median.cost, INFINITY, 0, 0)
    narrow(&search, 0, n_below, 0, n_above)
    below, above = below + search.best_below * width, above + search.best_above * width
    for level in range(n_levels):
        keys[level] = below[level] - above[level]
        keys[level] *= fabs(keys[level]) > search.tolerance
    return 0


cdef Py_ssize_t tabulate(
    const Point* points, const uint8_t* level_of, Py_ssize_t n_points, Py_ssize_t place,
    Py_ssize_t step, Py_ssize_t width, double* out,
) noexcept nogil:
    """Step away from `place` until no level gains by it, and return the number of rows written."""
    cdef double slopes[MAX_LEVELS]
    cdef double distance
    cdef Py_ssize_t i, level, n_gaining = 0, n_rows = 1
    for level in range(width):
        slopes[level] = out[level] = 0
    for i in range(n_points):
        slopes[level_of[i]] += -points[i].weight if (i - place) * step > 0 else points[i].weight
    for level in range(width):
        n_gaining += slopes[level] < 0
    while n_gaining and 0 <= place + step < n_points:
        place += step
        distance = fabs(points[place].value - points[place - step].value)
        if distance:
            for level in range(width):
                out[width + level] = out[level] + slopes[level] * distance
            out, n_rows = out + width, n_rows + 1
        level = level_of[place]
        n_gaining -= -2 * points[place].weight <= slopes[level] < 0
        slopes[level] += 2 * points[place].weight
    return n_rows


cdef void narrow(
    Search* search, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    """Pair rows `start` to `stop` of `below` with rows `first` to `end` of `above`."""
    if start == stop:
        return
    cdef Py_ssize_t i, partner = first, middle = (start + stop) // 2, width = search.width
    cdef double error, least = INFINITY
    for i in range(first, end):
        error = sum_of_lesser(search.below + middle * width, search.above + i * width, width)
        if error < least - search.tolerance:
            least, partner = error, i
    narrow(search, start, middle, partner, end)
    if least < search.least - search.tolerance:
        search.least, search.best_below, search.best_above = least, middle, partner
    narrow(search, middle + 1, stop, first, partner + 1)


cdef inline double sum_of_lesser(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t i, k
    for i in range(0, n, 4):
        for k in range(4):
            sums[k] += min(a[i + k], b[i + k])
    return (sums[0] + sums[2]) + (sums[1] + sums[3])
