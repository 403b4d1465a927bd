cimport cython
from libc.stdint cimport uint16_t

from graftwood.growth.subsets cimport Level
from graftwood.growth.table cimport Column
from graftwood.memory cimport Buffer
from graftwood.tree.rules cimport Rule


cdef struct Place:
    Py_ssize_t rule, level


@cython.final
cdef class Rulebook:
    cdef Buffer rules, levels
    cdef Place end

    cdef Rule* add(self, Rule rule) except NULL nogil
    cdef Rule* add_subset(
        self, Py_ssize_t feature, const Column* column, const Level* levels, Py_ssize_t n_levels
    ) except NULL nogil
    cdef Rule* copy_split(self, Rulebook source, Place place) except NULL nogil
    cdef tuple to_arrays(self)


cdef inline Rule* rule_at(Rulebook book, Place place) noexcept nogil:
    return <Rule*>book.rules.data + place.rule


cdef inline uint16_t* levels_at(Rulebook book, Place place) noexcept nogil:
    return <uint16_t*>book.levels.data + place.level


cdef inline double midpoint(double low, double high) noexcept nogil:
    """A threshold with low <= threshold < high, even for neighbouring or huge doubles."""
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low
