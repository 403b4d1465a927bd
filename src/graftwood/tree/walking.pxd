from graftwood.tree.arrivals cimport Output, Task
from graftwood.tree.matrix cimport Matrix
from graftwood.tree.packed cimport PackedTrees


cdef int walk_rows(PackedTrees packed, Matrix X, Task task, Output output) except -1
cdef int group_rows(PackedTrees packed, Matrix X, Task task) except -1
