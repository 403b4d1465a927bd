# What a split asks of a row. This is the one definition of routing: fast paths defer to it.

from libc.stdint cimport int32_t, uint8_t, uint16_t


cdef enum:
    MISSING_LEFT = 1    # where a row goes if this rule and its surrogates lack their values
    REVERSED = 2        # rows that pass the test go right


cdef struct Rule:
    double threshold        # with no levels, the test is value <= threshold
    int32_t feature
    uint16_t n_levels       # with levels, the test is that the value is one of them
    uint8_t flags
    uint8_t n_surrogates    # so many of the following rules stand in for this one, best first


cdef inline bint is_listed(const uint16_t* levels, Py_ssize_t n, double value) noexcept nogil:
    cdef Py_ssize_t half
    while n > 1:
        half = n >> 1
        levels += half if levels[half] <= value else 0
        n -= half
    return levels[0] == value


cdef inline bint sends_left(const Rule* rule, const uint16_t* levels, double value) noexcept nogil:
    """Route a value that is not missing. `levels` points at this rule's own, which are sorted."""
    cdef bint passes = (
        is_listed(levels, rule.n_levels, value) if rule.n_levels else value <= rule.threshold
    )
    return passes != (rule.flags & REVERSED != 0)
