"""A growing list of rules, with the category levels that they name."""

cimport cython
from libc.math cimport INFINITY, NAN

from graftwood.memory cimport to_array
from graftwood.tree.rules cimport MISSING_LEFT, REVERSED

import numpy as np

from graftwood.tree import RULE

LEVEL = np.dtype(np.uint16)


@cython.final
cdef class SplitStore:
    def __init__(self):
        self.rules, self.levels = Buffer(), Buffer()

    cdef Rule* add_subset(
        self, Py_ssize_t feature, const Column* column, const Level* levels, Py_ssize_t n_levels
    ) except NULL nogil:
        """List the lighter side's levels, so that any level not seen here joins the heavier."""
        cdef bint has_missing = levels[n_levels - 1].code == column.missing_code
        cdef Py_ssize_t i, k, n_listed = 0
        cdef double left_weight = 0, weight = 0
        for i in range(n_levels):
            left_weight += levels[i].weight * levels[i].goes_left
            weight += levels[i].weight
        cdef bint lists_left = not is_heavier(left_weight, weight)
        cdef bint missing_left = levels[n_levels - 1].goes_left if has_missing else not lists_left
        for i in range(n_levels - has_missing):
            n_listed += levels[i].goes_left == lists_left
        # With nothing to list, the missing rows are alone on the right, and every level passes.
        cdef bint passes_left = lists_left or n_listed == 0
        cdef RuleIndex place = self.end
        cdef Rule* rule = add_rule(self, Rule(
            NAN if n_listed else INFINITY, feature, n_listed,
            MISSING_LEFT * missing_left | REVERSED * (not passes_left), 0,
        ))
        cdef uint16_t* listed = levels_at(self, place)
        cdef uint16_t level
        n_listed = 0
        for i in range(n_levels - has_missing):
            if levels[i].goes_left == lists_left:  # inserted in order, unlike the codes
                level, k = <uint16_t>column.values[levels[i].code], n_listed
                while k and listed[k - 1] > level:
                    listed[k], k = listed[k - 1], k - 1
                listed[k], n_listed = level, n_listed + 1
        return rule

    cdef tuple to_arrays(self):
        rules = to_array(self.rules, self.end.rule, RULE)
        return rules, to_array(self.levels, self.end.level, LEVEL)
