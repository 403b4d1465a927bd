"""Check the indices of trees that come from a file, since compiled code follows them blindly."""

from libc.math cimport isnan
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t

from graftwood.tree.rules cimport MISSING_LEFT, RANKED, REVERSED, RankTest, Rule


def check_trees(
    const int32_t[:, :] counts, const uint8_t[::1] is_split, const int32_t[::1] leaf_sizes,
    const Rule[::1] rules, const uint16_t[::1] levels, const int32_t[::1] n_levels,
):
    """Each row of `counts` has a tree's numbers of leaves (at least 1), rules and levels.

    The next four arrays hold those of all the trees. `n_levels` has an entry for each feature.
    """
    cdef Py_ssize_t tree, n_leaves, leaf = 0, rule = 0, level = 0
    for tree in range(counts.shape[0]):
        n_leaves = counts[tree, 0]
        check_preorder(is_split[2 * leaf - tree : 2 * (leaf + n_leaves) - tree - 1])
        check_sizes(leaf_sizes[leaf : leaf + n_leaves])
        check_rules(
            rules[rule : rule + counts[tree, 1]], levels[level : level + counts[tree, 2]],
            n_leaves - 1, n_levels,
        )
        leaf, rule, level = leaf + n_leaves, rule + counts[tree, 1], level + counts[tree, 2]


cdef int check_preorder(const uint8_t[::1] is_split) except -1:
    cdef Py_ssize_t node, n_open = 1
    for node in range(is_split.shape[0]):
        if n_open == 0 or is_split[node] > 1:
            raise ValueError("a tree's nodes do not form a tree")
        n_open += 2 * is_split[node] - 1
    if n_open:
        raise ValueError("a tree's nodes do not form a tree")
    return 0


cdef int check_sizes(const int32_t[::1] sizes) except -1:
    cdef int64_t total = 0
    cdef int32_t least = 1
    cdef Py_ssize_t leaf
    for leaf in range(sizes.shape[0]):
        total, least = total + sizes[leaf], min(least, sizes[leaf])
    if least < 0 or total > INT32_MAX:
        raise ValueError("a tree's leaves have impossible sizes")
    return 0


cdef int check_rules(
    const Rule[::1] rules, const uint16_t[::1] levels, Py_ssize_t n_splits,
    const int32_t[::1] n_levels,
) except -1:
    cdef Py_ssize_t i, level = 0, next_split = 0, end = 0
    cdef const Rule* rule
    for i in range(rules.shape[0]):
        rule = &rules[i]
        if not 0 <= rule.feature < n_levels.shape[0]:
            raise ValueError(f"a split is on feature {rule.feature}, of {n_levels.shape[0]}")
        if rule.flags & ~(MISSING_LEFT | REVERSED | RANKED):
            raise ValueError("a split has unknown flags")
        if rule.n_levels == 0 and isnan(rule.threshold):
            raise ValueError("a split has neither levels nor a threshold")
        if i == next_split:
            next_split, n_splits = i + 1 + rule.n_surrogates, n_splits - 1
        elif rule.n_surrogates:
            raise ValueError("a surrogate has surrogates of its own")
        if rule.flags & RANKED:
            end = max(end, check_rank_test(rule, levels, level, n_levels[rule.feature]))
        else:
            check_listed(rule, levels, level, n_levels[rule.feature])
        level += rule.n_levels
    if n_splits or next_split != rules.shape[0] or max(level, end) != levels.shape[0]:
        raise ValueError("a tree's rules do not match its splits")
    return 0


cdef int check_listed(
    const Rule* rule, const uint16_t[::1] levels, Py_ssize_t start, Py_ssize_t n_levels
) except -1:
    cdef Py_ssize_t k
    for k in range(start, min(start + rule.n_levels, levels.shape[0])):
        if levels[k] >= n_levels or (k > start and levels[k] <= levels[k - 1]):
            raise ValueError("a split lists levels that are unknown or out of order")
    return 0


cdef Py_ssize_t check_rank_test(
    const Rule* rule, const uint16_t[::1] levels, Py_ssize_t start, Py_ssize_t n_levels
) except -1:
    """Return where its table of ranks ends."""
    if 2 * rule.n_levels != sizeof(RankTest) or start + rule.n_levels > levels.shape[0]:
        raise ValueError("a tree's rules do not match its splits")
    cdef const RankTest* test = <const RankTest*>&levels[start]
    if test.n_levels > n_levels:
        raise ValueError("a split ranks levels that are unknown")
    return start + test.distance[0] + (<Py_ssize_t>test.distance[1] << 16) + test.n_levels + 1
