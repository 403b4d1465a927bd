"""Keep every feature sorted throughout one subtree.

When most features are tried at each node, handing sorted lists down to the children costs less
than any fresh search. A subtree is small enough for its lists to stay in the cache.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from graftwood.growth.features cimport is_constant
from graftwood.growth.simd cimport MOVE_RIGHT, divide_keys_avx2, peak_gains_avx2
from graftwood.growth.sorting cimport Range, avx2, code_of, position_of, sort_codes
from graftwood.growth.table cimport Column, gather
from graftwood.memory cimport reserve

cdef Py_ssize_t most_rows = 1 << 16


def presort_up_to(Py_ssize_t n_rows):
    """Set the most rows in a presorted subtree, and return the old limit. For tests."""
    global most_rows
    most_rows, n_rows = min(n_rows, 1 << 16), most_rows
    return n_rows


cdef Py_ssize_t max_presorted(CodedTable table, settings) except -1:
    """The most rows in a subtree that keeps sorted lists; 0 where they would not pay."""
    if table.is_sparse or settings.random_splits or settings.max_leaves:
        return 0
    if settings.max_features < 0.55 * table.n_features:
        return 0
    return min(most_rows, (1 << 21) // table.n_features)


@cython.final
cdef class Presorter:
    def __init__(self, CodedTable table, FeaturePool pool, settings):
        self.table, self.pool = table, pool
        self.min_rows = max(3, settings.min_split_rows)  # two rows split on whatever differs
        self.max_rows = min(max_presorted(table, settings), table.n_rows)
        self.stacks, self.peaks = Buffer(), Buffer()
        self.moves, self.varying = Buffer(), Buffer()
        reserve(self.peaks, table.n_features * sizeof(double))
        reserve(self.stacks, 2 * stack_size(self) * sizeof(Key))
        reserve(self.moves, (1 << 16) * sizeof(int64_t))
        reserve(self.varying, (table.n_features + SLACK) * sizeof(int32_t))

    cdef Lists sort(
        self, const Sample* samples, Stretch node, uint32_t* codes, Key* spare
    ) noexcept nogil:
        """Make this node the root of a subtree."""
        cdef Py_ssize_t feature, n_rows = node.stop - node.start
        cdef Key* keys = <Key*>self.stacks.data
        cdef Range span
        for feature in range(self.table.n_features):
            if is_listed(self, feature, node):
                span = gather(&self.table.columns[feature], samples, n_rows, codes)
                sort_codes(codes, NULL, n_rows, span, list_of(keys, n_rows, feature), spare)
        return Lists(keys, keys + stack_size(self))

    cdef bint shortlist(
        self, Key* lists, Stretch here, const Node* node, Py_ssize_t min_rows
    ) noexcept nogil:
        """Under squared error, drop the candidates that a vector pass shows to lose. Needs AVX2.

        Return whether that pass met a feature that varies.
        """
        cdef int32_t* candidates = self.pool.candidates
        cdef int32_t* plain = <int32_t*>self.varying.data
        cdef double* peaks = <double*>self.peaks.data
        cdef Py_ssize_t i, feature, n_plain = 0, n_kept = 0, n_rows = node.n_rows
        cdef const Column* column
        cdef const Key* keys
        cdef bint varies
        for i in range(self.pool.n_candidates):
            feature = candidates[i]
            column, keys = &self.table.columns[feature], list_of(lists, n_rows, feature)
            if column.is_categorical or code_of(keys[n_rows - 1]) == column.missing_code:
                peaks[feature] = INFINITY
                continue
            varies = code_of(keys[0]) != code_of(keys[n_rows - 1])
            plain[n_plain], peaks[feature] = feature, -INFINITY
            n_plain += varies
            self.pool.constant_in[feature] = Stretch(here.start, here.stop * (1 - varies))
        plain[n_plain] = plain[n_plain + 1] = plain[n_plain + 2] = plain[0]
        cdef double highest = peak_gains_avx2(
            lists, n_rows, max(min_rows, 1), node.tallies, node.weight, plain, n_plain, peaks
        )
        cdef double needed = max(highest - 100 * node.noise, 0)
        for i in range(self.pool.n_candidates):
            feature = candidates[i]
            if peaks[feature] >= needed:
                candidates[n_kept] = feature
                n_kept += 1
                if peaks[feature] < INFINITY:
                    needed = peaks[feature] + node.noise / 100  # later features lose ties
        self.pool.n_candidates = n_kept
        return n_plain > 0

    cdef void divide(
        self, Lists lists, Stretch node, const uint32_t* codes, uint32_t cut, Py_ssize_t n_left
    ) noexcept nogil:
        """Hand the lists down to the children of a split that sends codes up to `cut` left."""
        cdef Py_ssize_t i, n_rows = node.stop - node.start, n_right = n_rows - n_left
        cdef int64_t to_right, n_gone_right = 0
        # A move is a sample's position in its child, and a flag. The right child fills backwards.
        cdef int64_t* moves = <int64_t*>self.moves.data
        for i in range(n_rows):
            to_right = -<int64_t>(codes[i] > cut)
            n_gone_right -= to_right
            moves[i] = i - n_gone_right + (to_right & (n_right - i)) | to_right & MOVE_RIGHT
        cdef int32_t* varying = <int32_t*>self.varying.data
        cdef Py_ssize_t n_varying = 0
        for i in range(self.table.n_features):
            varying[n_varying] = i
            n_varying += is_listed(self, i, node)
        cdef Key* left = left_lists(self, lists, n_right).keys
        cdef Key* right = right_lists(lists).keys
        if avx2:
            divide_keys_avx2(lists.keys, moves, varying, n_varying, left, n_left, right, n_right)
            return
        for i in range(n_varying):
            divide_keys(
                list_of(lists.keys, n_rows, varying[i]), n_rows, moves,
                list_of(left, n_left, varying[i]), list_of(right, n_right, varying[i]),
            )


cdef inline Py_ssize_t stack_size(Presorter self) noexcept nogil:
    """A stack's nodes share no rows, and at worst have one each."""
    return self.table.n_features * self.max_rows * (1 + SLACK)


cdef inline bint is_listed(Presorter self, Py_ssize_t feature, Stretch node) noexcept nogil:
    cdef bint is_categorical = self.table.columns[feature].is_categorical
    return not (is_categorical | is_constant(self.pool.constant_in[feature], node))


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
