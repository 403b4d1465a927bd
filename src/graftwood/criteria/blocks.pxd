# The loop that scores a block of candidates. Given the addresses of a class's own methods, the C
# compiler inlines them and scores several candidates with each instruction:
#
#     cdef cloned_void score(void* criterion, const Block* block) noexcept nogil:
#         score_inlined(criterion, block, <void*>Mine.n_statistics, <void*>Mine.impurity,
#                       <void*>Mine.proxy_improvement)
#     register(Mine, score, False)

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from graftwood.criteria.base cimport (
    N_ROWS, SUMS, WEIGHT, Block, Criteria, Summary, stride_for, summary_of,
)
from graftwood.simd cimport inlined_int, inlined_void, surely


cdef extern from "Python.h" nogil:
    """
    #define gw_has_raised(thread) (((PyThreadState*)(thread))->current_exception != NULL)
    """
    # PyErr_Occurred needs the GIL, though a thread may always read its own state.
    bint has_raised "gw_has_raised"(void* thread)
    void* this_thread "PyGILState_GetThisThreadState"()


# A test for an error after each call would prevent vectors, so the search tests once for a block.
ctypedef Py_ssize_t (*Counter)(void*) noexcept nogil
ctypedef double (*Impurity)(void*, const Summary*) noexcept nogil
ctypedef double (*Proxy)(void*, const Summary*, const Summary*) noexcept nogil

cdef enum:
    MAX_IN_REGISTERS = 14   # statistics


cdef inline inlined_void score_inlined(
    void* self, const Block* block, void* n_statistics, void* impurity, void* proxy
) noexcept nogil:
    """`proxy` may be NULL, if the class has none."""
    cdef bint has_one_output = (<Criteria>self).n_outputs == 1
    if not (has_one_output and score_if_narrow(self, block, n_statistics, impurity, proxy, 0)):
        score_block(self, block, (<Counter>n_statistics)(self), False, impurity, proxy, 0, NULL)


cdef inline inlined_void score_classes(
    void* self, const Block* block, void* n_statistics, void* impurity, void* proxy,
    Py_ssize_t n_classes,
) noexcept nogil:
    """For one output with this constant number of classes, so that loops over them are unrolled."""
    restate_classes(self, n_classes)
    if not score_if_narrow(self, block, n_statistics, impurity, proxy, n_classes):
        score_by_methods(self, block)


cdef inline inlined_void restate_classes(void* self, Py_ssize_t n_classes) noexcept nogil:
    """As it is anyway. The compiler forgets a test, but carries a store to the criterion's loads,
    as far as the next call that might raise an error."""
    if n_classes:
        (<Criteria>self).n_classes = n_classes


cdef inline inlined_int score_if_narrow(
    void* self, const Block* block, void* n_statistics, void* impurity, void* proxy,
    Py_ssize_t n_classes,
) noexcept nogil:
    (<Criteria>self).n_outputs = 1  # for the same reason
    cdef Py_ssize_t width = (<Counter>n_statistics)(self)
    if width > MAX_IN_REGISTERS or block.stride != stride_for(width):
        return False
    score_block(self, block, width, True, impurity, proxy, n_classes, NULL)
    return True


cdef inline void score_by_methods(void* self, const Block* block) noexcept nogil:
    """For a class that has no scorer of its own."""
    score_block(
        self, block, block.stride - SUMS, False, <void*>(<Criteria>self).impurity,
        <void*>(<Criteria>self).proxy_improvement, 0, this_thread(),
    )


cdef inline inlined_void score_block(
    void* self, const Block* block, Py_ssize_t n_statistics, bint is_narrow, void* impurity,
    void* proxy, Py_ssize_t n_classes, void* thread,
) noexcept nogil:
    if proxy != NULL and block.by_proxy:
        score_each(self, block[0], True, n_statistics, is_narrow, True, proxy, n_classes, thread)
    elif is_narrow and block.not_right == block.left:  # so that each candidate is loaded once
        score_each(self, block[0], True, n_statistics, True, False, impurity, n_classes, thread)
    else:
        score_each(
            self, block[0], False, n_statistics, is_narrow, False, impurity, n_classes, thread
        )


cdef inline inlined_void score_each(
    void* self, Block block, bint is_candidate, Py_ssize_t n_statistics, bint is_narrow,
    bint by_proxy, void* method, Py_ssize_t n_classes, void* thread,
) noexcept nogil:
    """A candidate, unlike a bound, has no rows between its sides.

    With `thread`, stop at the first error.
    """
    cdef Py_ssize_t i, k, stride = stride_for(n_statistics) if is_narrow else block.stride
    cdef double total[SUMS + MAX_IN_REGISTERS]
    cdef double left_copy[MAX_IN_REGISTERS]
    cdef double right_copy[MAX_IN_REGISTERS]
    cdef double* right_sums = &right_copy[0] if is_narrow else block.scratch
    cdef const double* kept
    cdef Summary left, right
    cdef double score, value
    if is_narrow:
        for k in range(SUMS + n_statistics):
            total[k] = block.total[k]
        block.total = total
    for i in range(block.size):
        left = summary_of(block.left + i * stride, block.rows)
        kept = (block.left if is_candidate else block.not_right) + i * stride
        right = Summary(
            block.total[WEIGHT] - kept[WEIGHT], <int32_t>(block.total[N_ROWS] - kept[N_ROWS]),
            right_sums, block.rows + <int32_t>kept[N_ROWS],
        )
        # The sums have a loop to themselves, so that they are stored as they will be loaded. Each
        # is read once, or the compiler would shuffle it into a vector twice.
        for k in range(n_statistics):
            value = kept[SUMS + k]
            if is_narrow:
                left_copy[k] = value if is_candidate else left.sums[k]
            right_sums[k] = block.total[SUMS + k] - value
        if is_narrow:
            left.sums = left_copy
        # Rounding can cancel a light side. This also rules out Cython's tests for a division by 0.
        score = -INFINITY
        restate_classes(self, n_classes)
        if surely(left.weight != 0) and surely(right.weight != 0):
            if by_proxy:
                score = (<Proxy>method)(self, &left, &right)
            else:
                score = -left.weight * (<Impurity>method)(self, &left)
                restate_classes(self, n_classes)
                score -= right.weight * (<Impurity>method)(self, &right)
        block.scores[i] = score if right.weight > 0 else -INFINITY
        if thread != NULL and (has_raised(thread) or (<Criteria>self)._failed):
            return
