"""Where rows go in trees, in scikit-learn's node numbers."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix, get_index_dtype
from sklearn import get_config

from graftwood.tree import topology

if TYPE_CHECKING:
    from graftwood.tree import Routes


def end_nodes(routes: "Routes") -> NDArray[np.intp]:
    """The node that each row ends in, of shape (n_rows, n_trees)."""
    nodes = np.empty((len(routes.trees), routes.X.shape[0]), np.intp)
    leaf_nodes = [tree.leaf_nodes for tree in routes.trees]

    def look_up(rows: slice) -> None:
        for out, table, leaves in zip(nodes, leaf_nodes, routes.leaves(rows).T, strict=True):
            out[rows] = table[leaves]

    routes.map(look_up)
    return nodes.T


def decision_paths(routes: "Routes") -> tuple[csr_matrix, NDArray[np.intp]]:
    """The nodes that each row visits, and the column at which each tree starts."""
    trees, ends = routes.trees, end_nodes(routes).T
    columns = np.cumsum([0] + [tree.node_count for tree in trees])
    lengths = [tree.node_depths[nodes] + 1 for tree, nodes in zip(trees, ends, strict=True)]
    offsets = np.r_[0, np.cumsum(np.transpose(lengths), dtype=np.intp)]
    visited = np.empty(offsets[-1], get_index_dtype(maxval=max(offsets[-1], columns[-1])))
    for i, tree in enumerate(trees):
        starts = offsets[i : -1 : len(trees)]
        topology.write_paths(tree.children_right, ends[i], starts, int(columns[i]), visited)
    cells = np.ones(len(visited), np.intp), visited, offsets[:: len(trees)]
    kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
    return kind(cells, shape=(ends.shape[1], columns[-1])), columns
