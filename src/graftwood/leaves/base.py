"""The contract between the engine and a kind of leaf."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from graftwood.criteria import TrainingData
from graftwood.tree import Routes, Tree, topology

#: How many pairs of a row and a tree are routed at a time, where their leaves must be held.
BLOCK_PAIRS = 1 << 21


class Groups(NamedTuple):
    """Sets of rows. Set i is `rows[starts[i]:stops[i]]`. None is empty, and they may overlap.

    Attributes
    ----------
    rows, starts, stops : int32 arrays
    """

    rows: NDArray[np.int32]
    starts: NDArray[np.int32]
    stops: NDArray[np.int32]


def node_ranges(is_split: NDArray[np.bool_], sizes: NDArray[np.int32]) -> NDArray[np.int32]:
    """Where each node's rows start and stop, of shape (2, n_nodes), given rows in order of leaf."""
    ranges = np.empty((2, len(is_split)), np.int32)
    ranges[:, ~is_split], ranges[:, is_split] = topology.row_ranges(is_split, sizes)
    return ranges


def _split_bounds(tree: Tree, bounds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The range that monotonic constraints leave to each split, which its leaves' ranges span."""
    _, ranges = topology.row_ranges(tree.is_split, np.ones(tree.n_leaves, np.int32))
    edges, (lows, highs) = np.ravel(ranges, "F"), np.r_[bounds, bounds[-1:]].T
    return np.c_[np.minimum.reduceat(lows, edges), np.maximum.reduceat(highs, edges)][::2]


class Words(Protocol):
    """How a plot or a text writes things."""

    def number(self, x: float, spread: float = 0) -> str: ...
    def symbol(self, character: str) -> str: ...
    def name(self, feature: int) -> str: ...


@dataclass(frozen=True)
class ShownNode:
    """A node that is being plotted or printed, as given to `Leaf.caption`.

    Attributes
    ----------
    value : array of shape (n_outputs, width)
        What a leaf stores. A split has the weighted mean of its leaves.
    is_leaf : bool
    extras : dict of arrays
        What the estimator has kept from its fit, by name.
    words : object
        `words.number(x)` writes a number at the precision that was asked for.
    rows : callable
        `rows()` returns the indices and the weights of the training rows that filled the node.
    spreads : list of float
        For each output, about how much the first stored number differs between the nodes shown.
    """

    value: NDArray[np.float64]
    is_leaf: bool
    extras: Mapping[str, NDArray]
    words: Words
    rows: Callable[[], tuple[NDArray[np.intp], NDArray[np.float64]]]
    spreads: list[float]


class LeafModel(ABC):
    """What a leaf stores, and how a forest combines leaves. The defaults suit one stored number."""

    #: A split's value is the weighted mean of its leaves', and need not be stored.
    averages_upward: ClassVar[bool] = True
    #: Predictions come from forest weights and the training responses, which the model must keep.
    needs_y: ClassVar[bool] = False
    #: Why `has_errors` is false, and what to do about it.
    why_no_errors: ClassVar[str] = (
        "Standard errors need leaves that hold means or class shares, or a leaf of your own that "
        "defines estimating_equation. Medians, lines and parabolas have none."
    )

    @property
    def is_constant(self) -> bool:
        """A leaf stores its prediction, whatever the row, and a forest predicts their mean."""
        return True

    @property
    def stores_class_shares(self) -> bool:
        return False

    @property
    def reads_X(self) -> bool:
        """Filling or predicting looks at X, beyond the splits."""
        return False

    @property
    def has_errors(self) -> bool:
        """The spread between trees gives standard errors, through `gradient`."""
        return False

    def prepare(self, data: TrainingData) -> LeafModel:
        """A model that fills leaves from this table, with the work that trees share done once."""
        return self

    @abstractmethod
    def fill(self, data: TrainingData, groups: Groups) -> NDArray[np.float64]:
        """What each group stores, of shape (n_groups, n_outputs, width), in C order."""

    def fill_tree(
        self, tree: Tree, data: TrainingData, rows: NDArray[np.int32], sizes: NDArray[np.int32]
    ) -> Tree:
        """Fill the leaves from `rows`, of which the first `sizes[0]` are in leaf 0, and so on.

        A leaf with no rows uses those of its nearest ancestor that has some.
        """
        values = self.fill(data, Groups(rows, *topology.leaf_ranges(tree.is_split, sizes)))
        if tree.leaf_bounds is not None:
            self.clip(values, tree.leaf_bounds)
        elif self.averages_upward:
            return tree.with_values(values, None)
        _, at_splits = topology.row_ranges(tree.is_split, sizes)
        split_values = self.fill(data, Groups(rows, *at_splits))
        if tree.leaf_bounds is not None:
            self.clip(split_values, _split_bounds(tree, tree.leaf_bounds))
        return tree.with_values(values, split_values)

    def clip(self, values: NDArray[np.float64], bounds: NDArray[np.float64]) -> None:
        """Move the leaves' values into the ranges that monotonic constraints allow."""
        np.clip(values[:, 0, 0], bounds[:, 0], bounds[:, 1], out=values[:, 0, 0])

    def predict(self, routes: Routes) -> NDArray[np.float64]:
        """Combine each row's leaves. Regressors return shape (n_rows, n_outputs)."""
        return routes.means()[:, :, 0]

    def solve(self, means: NDArray[np.float64], X: Any) -> NDArray[np.float64] | None:
        """What `predict` gives, flattened to two axes, if `means` settle it; otherwise None."""
        return means.reshape(len(means), -1) if self.is_constant else None

    def gradient(self, means: NDArray[np.float64], X: Any) -> NDArray[np.float64] | None:
        """How the predictions for X change with `means`, the forest's means of the stored values.

        The shape is (n_rows, n_columns, n_outputs × width). None means that they are those means.
        """
        return None

    def could_store(self, shape: tuple[int, ...], n_features: int, n_classes: list[int]) -> bool:
        """Whether a loaded leaf of shape (n_outputs, width) is safe to predict with.

        `n_classes` has an entry for each output of a classifier, and none for a regressor.
        """
        return not n_classes and shape[1] == 1

    def caption(self, node: ShownNode) -> list[str]:
        """What a node predicts, in a few short lines."""
        return list(map(node.words.number, node.value[:, 0], node.spreads, strict=False))

    def shade(self, value: NDArray[np.float64]) -> float:
        """The number by which a node is coloured; NaN leaves it white."""
        return value[0, 0]

    def curve(self, node: ShownNode) -> NDArray[np.float64] | None:
        """The points of a line to draw in a node's box, with x and y from 0 to 1; or None."""
        return None
