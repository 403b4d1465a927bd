cimport cython
from libc.stdint cimport uint16_t
from libc.string cimport memcpy

from graftwood.growth.data.ranked_matrix cimport Column
from graftwood.growth.search.categorical cimport Level
from graftwood.memory cimport Buffer, reserve
from graftwood.tree.rules cimport Rule


cdef struct RuleIndex:
    Py_ssize_t rule, level


@cython.final
cdef class SplitStore:
    cdef Buffer rules, levels
    cdef RuleIndex end

    cdef Rule* add_subset(
        self, Py_ssize_t feature, const Column* column, const Level* levels, Py_ssize_t n_levels
    ) except NULL nogil
    cdef tuple to_arrays(self)


cdef inline Rule* rule_at(SplitStore splits, RuleIndex place) noexcept nogil:
    return <Rule*>splits.rules.data + place.rule


cdef inline uint16_t* levels_at(SplitStore splits, RuleIndex place) noexcept nogil:
    return <uint16_t*>splits.levels.data + place.level


cdef inline Rule* add_rule(SplitStore splits, Rule rule) except NULL nogil:
    """Append a rule, with room for its levels. Pointers to earlier rules may go stale."""
    cdef RuleIndex place = splits.end
    splits.end = RuleIndex(place.rule + 1, place.level + rule.n_levels)
    reserve(splits.rules, splits.end.rule * sizeof(Rule))
    reserve(splits.levels, splits.end.level * sizeof(uint16_t))
    rule_at(splits, place)[0] = rule
    return rule_at(splits, place)


cdef inline Rule* copy_split(
    SplitStore splits, SplitStore source, RuleIndex place
) except NULL nogil:
    """Append a split's rule and its surrogates, and return the rule."""
    cdef RuleIndex start = splits.end, target
    cdef Rule rule
    for _ in range(1 + rule_at(source, place).n_surrogates):
        rule, target = rule_at(source, place)[0], splits.end
        add_rule(splits, rule)
        if rule.n_levels:
            memcpy(levels_at(splits, target), levels_at(source, place), 2 * rule.n_levels)
        place = RuleIndex(place.rule + 1, place.level + rule.n_levels)
    return rule_at(splits, start)


cdef inline bint is_heavier(double side_weight, double weight) noexcept nogil:
    """Whether a side has more than half of the weight, and not merely by rounding."""
    return side_weight > (0.5 + 1e-12) * weight


cdef inline double midpoint(double low, double high) noexcept nogil:
    """A threshold with low <= threshold < high, even for neighbouring or huge doubles."""
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low
