"""What scikit-learn's `tree_` has beside its arrays, for the programs that use it."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.tables import Schema
from graftwood.tree.paths import decision_paths, end_nodes


class ScikitLearnMethods:
    """A part of `Tree`. Its methods take X as numbers, with categories as their codes."""

    @property
    def capacity(self: Any) -> int:
        return self.node_count

    @property
    def max_n_classes(self: Any) -> int:
        """The length of the last axis of `value`."""
        return self.leaf_values.shape[2]

    @cached_property
    def n_classes(self: Any) -> NDArray[np.intp]:
        """How many of those values each output uses."""
        return np.full(self.n_outputs, self.max_n_classes)

    @property
    def split_kind(self: Any) -> NDArray[np.int8]:
        """For each node: -1 at a leaf, 1 at a split by levels, and 0 at one by a threshold."""
        return np.where(self.is_split, np.isnan(self.threshold), -1).astype(np.int8)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The node number of the leaf that each row reaches."""
        return end_nodes(self._routes(X))[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix of shape (n_rows, n_nodes), with a 1 for each node that a row visits."""
        return decision_paths(self._routes(X))[0]

    def predict(self: Any, X: Any) -> NDArray[np.float64]:
        """The `value` of each row's leaf, without the axis of outputs if there is only one."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def compute_feature_importances(self: Any, normalize: bool = True) -> NDArray[np.float64]:
        """The fall in impurity that each feature brings, by default as shares."""
        decreases = self.impurity_decreases()
        return decreases / (decreases.sum() or 1) if normalize else decreases

    def compute_node_depths(self: Any) -> NDArray[np.intp]:
        """The depth of each node, counting the root as 1."""
        return self.node_depths.astype(np.intp) + 1

    def _routes(self: Any, X: Any) -> Any:
        from graftwood.tree import Router, Routes  # which import Tree

        return Routes([self], Router([self]), Schema(self.n_features).read(X))
