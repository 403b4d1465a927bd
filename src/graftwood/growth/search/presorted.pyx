"""Keep every feature sorted throughout one subtree.

When most features are tried at each node, handing sorted lists down to the children costs less
than any fresh search. A subtree is small enough for its lists to stay in the cache.
"""

cimport cython
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint16_t

from graftwood.growth.data.ranked_matrix cimport gather_each
from graftwood.growth.data.sorting cimport avx2, position_of, range_of, sort_codes
from graftwood.growth.search.features cimport is_constant
from graftwood.growth.search.strategy cimport keeps_list
from graftwood.memory cimport reserve
from graftwood.simd cimport Longs, Words, avx2_void, count_bits, longs, mix_1, shuffle, top_bits

import numpy as np

# For each set of the four keys in a vector, the order of halves that brings them to the front.
cdef uint32_t[16][8] TO_FRONT = [
    sorted(range(8), key=lambda half: ~chosen >> half // 2 & 1)
    for chosen in range(16)
]


@cython.final
cdef class Presorter:
    def __init__(self, RankedMatrix table, FeaturePool pool, Strategy strategy):
        self.table, self.pool, self.strategy = table, pool, strategy
        self.moves, self.varying, self.scratch = Buffer(), Buffer(), Buffer()
        reserve(self.scratch, 2 * (strategy.list_room + 1) * sizeof(Key))
        self.stacks = np.empty(2 * stack_size(self) + 1, np.uint64)  # NumPy asks for huge pages
        reserve(self.moves, (1 << 16) * sizeof(int64_t))
        reserve(self.varying, table.n_features * sizeof(int32_t))

    cdef SortedLists sort(self, const Sample* samples, SampleRange node) noexcept nogil:
        """Make this node the root of a subtree."""
        cdef int32_t feature
        cdef Py_ssize_t n_rows = node.stop - node.start
        cdef Key* keys = &self.stacks[0]
        cdef Key* spare = <Key*>self.scratch.data
        cdef uint32_t* codes = <uint32_t*>(spare + n_rows + 1)
        for feature in range(self.table.n_features):
            if is_listed(self, feature, node):
                gather_each(self.table, &feature, 1, samples, n_rows, codes, 0)
                sort_codes(
                    codes, NULL, n_rows, range_of(codes, n_rows), list_of(keys, n_rows, feature),
                    spare,
                )
        return SortedLists(keys, keys + stack_size(self))

    cdef void divide(
        self, SortedLists lists, SampleRange node, const uint32_t* codes, uint32_t cut,
        Py_ssize_t n_left,
    ) noexcept nogil:
        """Hand the lists down to the children of a split that sends codes up to `cut` left."""
        cdef Py_ssize_t i, n_rows = node.stop - node.start, n_right = n_rows - n_left
        cdef int64_t to_right, n_gone_right = 0
        # A move is a sample's position in its child, and a flag. The right child fills backwards.
        cdef int64_t* moves = <int64_t*>self.moves.data
        for i in range(n_rows):
            to_right = -<int64_t>(codes[i] > cut)
            n_gone_right -= to_right
            moves[i] = i - n_gone_right + (to_right & (n_right - i)) | to_right & INT64_MIN
        cdef int32_t* varying = <int32_t*>self.varying.data
        cdef Py_ssize_t n_varying = 0
        for i in range(self.table.n_features):
            varying[n_varying] = i
            n_varying += is_listed(self, i, node)
        cdef Key* left = left_lists(self, lists, n_right).keys
        cdef Key* right = right_lists(lists).keys
        if avx2:
            simd_divide(lists.keys, moves, varying, n_varying, left, n_left, right, n_right)
            return
        for i in range(n_varying):
            divide_keys(
                list_of(lists.keys, n_rows, varying[i]), n_rows, moves,
                list_of(left, n_left, varying[i]), list_of(right, n_right, varying[i]),
            )


cdef inline Py_ssize_t stack_size(Presorter self) noexcept nogil:
    """A stack's nodes share no rows, and at worst have one each."""
    return self.table.n_features * self.strategy.list_room * (1 + SLACK)


cdef inline bint is_listed(Presorter self, Py_ssize_t feature, SampleRange node) noexcept nogil:
    cdef bint has_list = keeps_list(self.strategy, &self.table.columns[feature])
    return has_list & (not is_constant(self.pool.constant_in[feature], node))


cdef inline void divide_keys(
    const Key* keys, Py_ssize_t n_rows, const int64_t* moves, Key* left, Key* right
) noexcept nogil:
    cdef Py_ssize_t i, n_right = 0
    cdef int64_t move
    cdef Key key
    for i in range(n_rows):
        move = moves[position_of(keys[i])]
        key = keys[i] >> 32 << 32 | <uint32_t>move
        left[i - n_right], right[n_right] = key, key
        n_right += move < 0


cdef avx2_void simd_divide(
    Key* lists, const int64_t* moves, const int32_t* features, Py_ssize_t n_features, Key* lefts,
    Py_ssize_t n_left, Key* rights, Py_ssize_t n_right,
) noexcept nogil:
    """The slack may hold anything, so `moves` has an entry for every 16-bit position."""
    cdef Py_ssize_t i, feature, n_rows = n_left + n_right
    cdef const Key* keys
    cdef Key* left
    cdef Key* right
    cdef Longs found
    cdef Words moved
    cdef unsigned to_right
    for feature in features[:n_features]:
        keys = list_of(lists, n_rows, feature)
        left, right = list_of(lefts, n_left, feature), list_of(rights, n_right, feature)
        for i in range(0, n_rows, 4):
            found = longs(
                moves[<uint16_t>keys[i]], moves[<uint16_t>keys[i + 1]],
                moves[<uint16_t>keys[i + 2]], moves[<uint16_t>keys[i + 3]],
            )
            to_right = top_bits(found)
            moved = mix_1(<Words>found, (<const Words*>(keys + i))[0])
            (<Words*>left)[0] = shuffle(moved, (<Words*>TO_FRONT[to_right ^ 15])[0])
            (<Words*>right)[0] = shuffle(moved, (<Words*>TO_FRONT[to_right])[0])
            left, right = left + 4 - count_bits(to_right), right + count_bits(to_right)
