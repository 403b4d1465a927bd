"""Prune fitted trees, and choose how far by cross-validation (Breiman et al., 1984)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble.ensemble import FittedTree
from graftwood.ensemble.membership import rows_by_leaf, rows_with_weight
from graftwood.ensemble.row_leaves import RowLeaves
from graftwood.ensemble.sampling import Floats
from graftwood.ensemble.training import Trainer
from graftwood.growth.pruning import prune, pruning_path
from graftwood.leaves import Median
from graftwood.leaves.base import node_ranges
from graftwood.parallel import thread_map
from graftwood.tree import Router, Routes, Tree

N_FOLDS = 10
#: So many of the smallest trees are all tried. After them, sizes rise by about this factor.
N_SMALLEST, SIZE_STEP = 30, 1.2
#: Alphas that differ by less than this share of the greatest are taken as equal.
ROUNDING = 1e-12


class PruningTable(NamedTuple):
    """An entry for each tree that was tried, from the root alone to the largest."""

    ccp_alpha: Floats
    n_leaves: NDArray[np.intp]
    impurity: Floats
    cv_error: Floats
    cv_std_error: Floats

    @property
    def chosen(self) -> int:
        """The smallest tree whose error is within one standard error of the least."""
        best = self.cv_error.argmin()
        return int(np.argmax(self.cv_error <= self.cv_error[best] + self.cv_std_error[best]))


def pruned(fitted_tree: FittedTree, alpha: float) -> FittedTree:
    """The tree with its weak subtrees made into leaves, from what their own leaves store."""
    (tree, sampler, seed, *_), leaves = fitted_tree, fitted_tree.leaves
    smaller = prune(tree, alpha)
    if tree.split_values is None and sampler.n_rows:
        # Leaves count by the rows that filled them, which need not be those that grew them.
        weights = sampler.sample(seed).filling
        filled = np.bincount(leaves, weights[weights > 0] / weights.max(), tree.n_leaves)
        values = replace(tree, leaf_weights=np.maximum(filled, 1e-200)).value
    else:
        values = tree.value
    values = values[np.isin(_node_keys(tree), _node_keys(smaller))]
    at_splits = None if tree.split_values is None else values[smaller.is_split]
    merged = np.searchsorted(np.cumsum(smaller.leaf_sizes), np.cumsum(tree.leaf_sizes))
    return fitted_tree._replace(
        tree=smaller.with_values(values[~smaller.is_split], at_splits),
        row_leaves=RowLeaves.pack(merged[leaves], smaller.n_leaves),
    )


def _node_keys(tree: Tree) -> NDArray[np.int64]:
    """Pruning renumbers a node, but leaves it the same range of rows."""
    starts, stops = node_ranges(tree.is_split, tree.leaf_sizes).astype(np.int64)
    return starts << 32 | stops


def cross_validate(trainer: Trainer, seed: int, n_threads: int) -> PruningTable:
    """The held-out error of the trainer's tree at each stage of pruning."""
    sampler = trainer.sampler
    if sampler.n_units < 2:
        raise ValueError("ccp_alpha='cv' needs at least two rows, or two groups, that have weight.")
    tree = trainer.train(seed, n_threads).tree
    alphas, impurities = _candidates(tree)
    n_leaves = np.array([each.n_leaves for each in _stages(tree, alphas)])
    weights = np.ones(sampler.n_rows) if sampler.weights is None else sampler.weights
    shares = weights / weights.sum()
    tried = np.r_[alphas[:-1], np.inf]  # the last stands for the root, in any fold

    def losses(is_held_out: NDArray[np.bool_]) -> list[float]:
        others = replace(sampler, weights=np.where(is_held_out, 0, weights))
        rows = np.flatnonzero(is_held_out)
        errors = _errors(replace(trainer, sampler=others), seed, tried, rows)
        return [shares[rows] @ each for each in errors]

    folds = sampler.folds(N_FOLDS, seed)
    by_fold = np.array(thread_map(losses, folds, n_threads))
    errors = by_fold.sum(axis=0)
    deviations = by_fold - np.outer([shares[fold].sum() for fold in folds], errors)
    std_errors = np.hypot.reduce(deviations) * np.sqrt(len(folds) / (len(folds) - 1))
    columns: Any = alphas, n_leaves, impurities, errors, std_errors
    return PruningTable(*(column[::-1] for column in columns))


def _candidates(tree: Tree) -> tuple[Floats, Floats]:
    """Rising alphas, each in the middle of the range that gives one tree; and its impurity."""
    starts, impurities = pruning_path(tree)
    ends = np.r_[starts[1:], 4 * starts[-1]]
    is_distinct = np.r_[np.diff(starts) > ROUNDING * starts[-1], True]
    steps = np.flatnonzero(is_distinct)[::-1]
    larger = N_SMALLEST * SIZE_STEP ** np.arange(100)
    chosen = np.r_[np.arange(N_SMALLEST), larger].clip(max=len(steps) - 1).astype(np.intp)
    steps = np.unique(steps[chosen])
    return np.sqrt(starts[steps].clip(0)) * np.sqrt(ends[steps].clip(0)), impurities[steps]


def _stages(tree: Tree, alphas: Floats) -> Iterator[Tree]:
    for alpha in alphas:
        tree = prune(tree, alpha) if alpha else tree
        yield tree


def _errors(
    trainer: Trainer, seed: int, alphas: Floats, rows: NDArray[np.intp]
) -> Iterator[Floats]:
    """For each alpha, the error in each of these rows, which the trainer leaves out."""
    grown, leaf = trainer.train(seed), trainer.prepared_leaf
    data = trainer.data._replace(sample_weight=trainer.sampler.sample(seed).filling)
    filling = rows_with_weight(data.sample_weight)
    by_leaf, _ = rows_by_leaf(filling, grown.leaves, grown.tree.n_leaves)
    X = trainer.X_by_row[rows]
    truth: NDArray = data.y[rows]
    if data.n_classes:
        truth = truth[:, :, None] == np.arange(data.n_classes)
    power = 1 if isinstance(leaf, Median) else 2
    for stage in _stages(grown.tree, alphas):
        trees = [leaf.fill_tree(stage, data, by_leaf, stage.leaf_sizes)]
        misses = leaf.predict(Routes(trees, Router(trees), X)) - truth
        yield (np.abs(misses) ** power).reshape(len(rows), -1).sum(axis=1) / truth.shape[1]
