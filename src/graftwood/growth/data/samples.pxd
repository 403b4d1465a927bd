# The rows that a tree is grown on. Each node's samples are side by side, and move with its split.

from libc.stdint cimport int32_t


cdef struct Sample:
    double weight
    int32_t row
    int32_t label   # the class, numbered among those that are left in the node
