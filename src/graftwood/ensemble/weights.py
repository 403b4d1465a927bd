"""A forest as a kernel: how much each training row counts for a row being predicted."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, get_index_dtype, vstack

from graftwood.ensemble.ensemble import Ensemble, FittedTree
from graftwood.ensemble.membership import rows_by_leaf, rows_with_weight
from graftwood.ensemble.neighbours import LeafRows, Neighbours
from graftwood.ensemble.sampling import Floats
from graftwood.leaves.base import BLOCK_PAIRS, Groups
from graftwood.parallel import thread_map
from graftwood.tree import Routes, topology

# Made on first use, and kept outside the model so that they are never saved with it.
_neighbours: WeakKeyDictionary[Ensemble, Neighbours] = WeakKeyDictionary()


def find_neighbours(ensemble: Ensemble, n_threads: int) -> Neighbours:
    """The rows that filled each leaf, with their weights."""
    if len({sampler.table for sampler in ensemble.samplers}) > 1:
        raise ValueError(
            "Weights need one training table, but these trees were fitted on different ones. "
            "`refit_leaves` fills them all from the same table."
        )
    leaf_rows = thread_map(_leaf_rows, ensemble.fitted_trees, n_threads)
    return Neighbours(leaf_rows, ensemble.fitted_trees[0].sampler.n_rows)


def training_neighbours(ensemble: Ensemble, n_threads: int) -> Neighbours:
    """`find_neighbours`, remembered for as long as the ensemble lives."""
    if ensemble not in _neighbours:
        _neighbours[ensemble] = find_neighbours(ensemble, n_threads)
    return _neighbours[ensemble]


def routed_neighbours(routes: Routes) -> Neighbours:
    """The rows of any table that are in each leaf, unweighted."""
    rows = np.arange(routes.X.shape[0], dtype=np.int32)
    by_tree = np.concatenate(routes.map(lambda span: routes.leaves(span).T), axis=1)
    leaf_rows = []
    for tree, leaves in zip(routes.trees, by_tree, strict=True):
        ordered, sizes = rows_by_leaf(rows, leaves, tree.n_leaves)
        stops = np.cumsum(sizes, dtype=np.int32)
        leaf_rows.append(LeafRows(ordered, stops - sizes, stops))
    return Neighbours(leaf_rows, len(rows))


def weight_matrix(neighbours: Neighbours, routes: Routes) -> csr_array:
    def block(rows: slice) -> csr_array:
        values, columns, offsets = neighbours.weights(routes.leaves(rows))
        offsets = offsets.astype(get_index_dtype(maxval=len(values)))
        return csr_array((values, columns, offsets), shape=(len(offsets) - 1, neighbours.n_rows))

    blocks = routes.map(block, BLOCK_PAIRS // len(routes.trees))
    return blocks[0] if len(blocks) == 1 else vstack(blocks, format="csr")


def filled_rows(fitted_tree: FittedTree) -> tuple[Groups, Floats]:
    """The rows that filled each leaf, and the weight of every row of the table."""
    tree, (rows, leaves, weights) = fitted_tree.tree, _filling(fitted_tree)
    ordered, sizes = rows_by_leaf(rows, leaves, tree.n_leaves)
    return Groups(ordered, *topology.leaf_ranges(tree.is_split, sizes)), weights


def leaf_of_each_row(fitted_tree: FittedTree) -> NDArray[np.int32]:
    """The leaf that each row of the table filled, or −1."""
    rows, leaves, weights = _filling(fitted_tree)
    result = np.full(len(weights), -1, np.int32)
    result[rows] = leaves
    return result


def _filling(fitted_tree: FittedTree) -> tuple[NDArray[np.int32], NDArray, Floats]:
    weights = fitted_tree.sampler.sample(fitted_tree.seed).filling
    rows = rows_with_weight(weights)
    tree, leaves = fitted_tree.tree, fitted_tree.leaves
    if len(leaves) != len(rows) or leaves.max() >= tree.n_leaves:
        raise ValueError("The model is damaged: a tree's leaves do not match its sample of rows.")
    return rows, leaves, weights


def _leaf_rows(fitted_tree: FittedTree) -> LeafRows:
    leaves, weights = filled_rows(fitted_tree)
    return LeafRows(*leaves, weights)
