from libc.stdint cimport int32_t


cdef struct Point:
    double value
    double weight
    int32_t row


cdef struct Link:
    int32_t below
    int32_t above


cdef struct Median:
    Py_ssize_t place    # among the sorted points
    double balance      # the weight of the points below that place, less the weight above
    double cost         # Σ w |value − median|


cdef void sort_points(Point* points, Py_ssize_t n, Point* spare) noexcept nogil
cdef Median find_median(const Point* points, Py_ssize_t n) noexcept nogil
cdef double middle(const Point* points, Median median, Link link, Py_ssize_t n) noexcept nogil
cdef void prefix_costs(
    const Point* points, Py_ssize_t n, Median median, const int32_t* places, Py_ssize_t step,
    double* costs, double* medians, Point* spare,
) noexcept nogil
