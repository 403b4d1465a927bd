# What a split asks of a row. This is the one definition of routing: fast paths defer to it.

from libc.stdint cimport int32_t, uint8_t, uint16_t


cdef enum:
    MISSING_LEFT = 1    # where a row goes if this rule and its surrogates lack their values
    REVERSED = 2        # rows that pass the test go right
    RANKED = 4          # the rule's entries in `levels` are a RankTest, in place of a list


cdef struct Rule:
    double threshold        # with no levels, the test is value <= threshold
    int32_t feature
    uint16_t n_levels       # with levels, the test is that the value is one of them
    uint8_t flags
    uint8_t n_surrogates    # so many of the following rules stand in for this one, best first


cdef struct RankTest:
    # A level passes if the cut parts its rank from that of unseen levels. Rules share tables of
    # ranks, which follow all of their entries in `levels`. A split, though not a surrogate, is
    # reversed just if unseen levels are on the lower side, so that its lower side goes left.
    uint16_t cut            # the highest rank on the lower side
    uint16_t n_levels       # the table has a rank for each, and then one for unseen levels
    uint16_t distance[2]    # from here to the table, low half first


cdef inline const uint16_t* ranks_of(const RankTest* test) noexcept nogil:
    return <const uint16_t*>test + test.distance[0] + (<size_t>test.distance[1] << 16)


cdef inline bint is_parted(const RankTest* test, double value) noexcept nogil:
    cdef const uint16_t* ranks = ranks_of(test)
    if not 0 <= value < test.n_levels:
        return False
    return (ranks[<int32_t>value] <= test.cut) != (ranks[test.n_levels] <= test.cut)


cdef inline bint is_listed(const uint16_t* levels, Py_ssize_t n, double value) noexcept nogil:
    cdef Py_ssize_t half
    while n > 1:
        half = n >> 1
        levels += half if levels[half] <= value else 0
        n -= half
    return levels[0] == value


cdef inline bint sends_left(const Rule* rule, const uint16_t* levels, double value) noexcept nogil:
    """Route a value that is not missing. `levels` points at this rule's own, which are sorted."""
    cdef bint passes
    if rule.n_levels == 0:
        passes = value <= rule.threshold
    elif rule.flags & RANKED:
        passes = is_parted(<const RankTest*>levels, value)
    else:
        passes = is_listed(levels, rule.n_levels, value)
    return passes != (rule.flags & REVERSED != 0)
