from libc.stdint cimport uint8_t

from graftwood.criteria.medians cimport Median, Point
from graftwood.memory cimport Buffer

cdef enum:
    MAX_LEVELS = 16


cdef int divide_levels(
    const Point* points, const uint8_t* level_of, Py_ssize_t n_points, Median median,
    Py_ssize_t n_levels, Buffer scratch, double* keys,
) except -1 nogil
