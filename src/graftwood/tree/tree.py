"""The arrays of one fitted tree."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.tree import topology
from graftwood.tree.compatibility import ScikitLearnMethods

#: The struct in rules.pxd, which explains the fields and the flags.
RULE = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "i4"),
        ("n_levels", "u2"),
        ("flags", "u1"),
        ("n_surrogates", "u1"),
    ]
)
MISSING_LEFT, REVERSED, RANKED = 1, 2, 4

NO_CHILD, UNDEFINED = -1, -2
UNFILLED = np.empty((0, 0, 0))


def _read_only(array: NDArray) -> NDArray:
    array.setflags(write=False)
    return array


@dataclass(eq=False, repr=False)
class Tree(ScikitLearnMethods):
    """A fitted tree, as read-only arrays.

    Nodes are in preorder: a split is followed by its left subtree, then its right. Splits and
    leaves are also counted apart, each in that order. The fields hold only what cannot be
    derived; the arrays with scikit-learn's names have an entry for every node, and are made on
    first use.

    Attributes
    ----------
    n_features : int
    is_split : bool array of shape (n_nodes,)
    impurity : array of shape (n_nodes,)
        NaN if the criterion is a split score.
    rules : structured array
        Each split's rule, followed by its surrogates.
    levels : uint16 array
        What the categorical rules test. Read it with `rule_levels`.
    leaf_sizes, leaf_weights : arrays of shape (n_leaves,)
        The number and the weight of the rows that the leaf was grown on.
    leaf_bounds : array of shape (n_leaves, 2) or None
        The range that monotonic constraints leave to each leaf.
    leaf_values : array of shape (n_leaves, n_outputs, width)
        What each leaf stores: class shares, a mean, coefficients, and so on.
    split_values : array of shape (n_splits, n_outputs, width) or None
        The same for the splits. None means the weighted mean of the leaves below.
    split_gains : array of shape (n_splits,) or None
        What each split gained. None means the fall in weight × impurity from the node to its
        children.
    """

    n_features: int
    is_split: NDArray[np.bool_]
    impurity: NDArray[np.float64]
    rules: NDArray[np.void]
    levels: NDArray[np.uint16]
    leaf_sizes: NDArray[np.int32]
    leaf_weights: NDArray[np.float64]
    leaf_bounds: NDArray[np.float64] | None
    leaf_values: NDArray[np.float64] = field(default_factory=lambda: UNFILLED)
    split_values: NDArray[np.float64] | None = None
    split_gains: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        # Compiled code follows these arrays without checking them.
        for array in _arrays(self):
            if array is not None:
                array.setflags(False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self.n_features, *_arrays(self))

    def __repr__(self) -> str:
        return f"<Tree of {self.n_leaves} leaves and depth {self.max_depth}>"

    @property
    def node_count(self) -> int:
        return len(self.is_split)

    @property
    def n_leaves(self) -> int:
        return len(self.leaf_sizes)

    @property
    def n_outputs(self) -> int:
        return self.leaf_values.shape[1]

    @cached_property
    def max_depth(self) -> int:
        return int(self.node_depths.max())

    @cached_property
    def node_depths(self) -> NDArray[np.int32]:
        """The number of splits above each node."""
        return _read_only(topology.depths(self.children_right))

    @cached_property
    def leaf_nodes(self) -> NDArray[np.intp]:
        """The node number of each leaf."""
        return _read_only(np.flatnonzero(~self.is_split))

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        return _read_only(np.where(self.is_split, np.arange(1, self.node_count + 1), NO_CHILD))

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return _read_only(topology.right_children(self.is_split))

    @cached_property
    def node_rules(self) -> NDArray[np.intp]:
        """Where each node's rule is in `rules`; -1 at leaves."""
        return self._at_splits(topology.primary_rules(self.rules), -1, np.intp)

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        return self._at_splits(self._primary_rules["feature"], UNDEFINED, np.intp)

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        """Values up to this go left. NaN at a categorical split."""
        return self._at_splits(self._primary_rules["threshold"], UNDEFINED, np.float64)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return self._at_splits(self._primary_rules["flags"] & MISSING_LEFT, 0, np.uint8)

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        return _read_only(topology.subtree_sums(self.is_split, self.leaf_sizes).astype(np.intp))

    @cached_property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return _read_only(topology.subtree_sums(self.is_split, self.leaf_weights))

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """What each node would store as a leaf, of shape (n_nodes, n_outputs, width)."""
        value = np.empty((self.node_count, *self.leaf_values.shape[1:]))
        value[~self.is_split] = self.leaf_values
        if self.split_values is None:
            topology.average_upward(
                self.children_right, self.weighted_n_node_samples, value.reshape(len(value), -1)
            )
        else:
            value[self.is_split] = self.split_values
        return _read_only(value)

    def with_values(
        self, leaf_values: NDArray[np.float64], split_values: NDArray[np.float64] | None
    ) -> Tree:
        """The same splits with other values."""
        tree = object.__new__(Tree)  # the other arrays are read-only already
        tree.__dict__ = self.__dict__.copy()
        tree.__dict__.pop("value", None)
        tree.leaf_values = _read_only(leaf_values)
        tree.split_values = None if split_values is None else _read_only(split_values)
        return tree

    def rule_levels(self, rule: int) -> NDArray[np.uint16]:
        """The category codes that pass `rules[rule]`'s test. They go left unless it is reversed."""
        start, stop = self._level_offsets[rule : rule + 2]
        if not self.rules["flags"][rule] & RANKED:
            return self.levels[start:stop]
        cut, n_levels, low, high = self.levels[start:stop].tolist()
        is_low = self.levels[start + low + (high << 16) :][: n_levels + 1] <= cut
        return np.flatnonzero(is_low != is_low[-1]).astype(np.uint16)

    @cached_property
    def gain(self) -> NDArray[np.float64]:
        """What each node's split gained: a split score, or the fall in weight × impurity."""
        gains = self.relative_gains(self.impurity) * self.leaf_weights.sum()
        return self._at_splits(gains, 0, np.float64)

    def relative_gains(self, impurity: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each split, per unit of the root's weight."""
        weight = topology.subtree_sums(self.is_split, self.leaf_weights)
        if self.split_gains is not None:
            return self.split_gains / weight[0]
        cost, splits = weight / weight[0] * impurity, np.flatnonzero(self.is_split)
        right = topology.right_children(self.is_split)[splits]
        return np.maximum(cost[splits] - cost[splits + 1] - cost[right], 0)

    def impurity_decreases(self) -> NDArray[np.float64]:
        """What each feature's splits gain, per unit of the root's weight.

        If a variance is beyond float64, they are in units of the squared range of the leaves.
        """
        gains = self.relative_gains(self._usable_impurity())
        return np.bincount(self._primary_rules["feature"], gains, self.n_features).astype(float)

    def _usable_impurity(self) -> NDArray[np.float64]:
        if self.split_gains is not None or 1e-280 < abs(self.impurity[0]) < np.inf:
            return self.impurity
        halves = self.value[:, 0, 0] / 2
        if np.ptp(halves) == 0 or 1e-135 < np.ptp(halves) < 1e135:
            return self.impurity
        # The mean of the squares is left out, since no split changes it.
        return -(((halves - halves[0]) / np.ptp(halves)) ** 2)

    @property
    def _primary_rules(self) -> NDArray[np.void]:
        return self.rules[topology.primary_rules(self.rules)]

    @cached_property
    def _level_offsets(self) -> NDArray[np.intp]:
        return np.concatenate([[0], np.cumsum(self.rules["n_levels"], dtype=np.intp)])

    def _at_splits(self, values: NDArray, at_leaves: int, dtype: type) -> NDArray:
        result: NDArray = np.full(self.node_count, at_leaves, dtype)
        result[self.is_split] = values
        return _read_only(result)


_arrays = attrgetter(*(each.name for each in fields(Tree)[1:]))
