"""Brute force, written from the formulas alone, to hold every node of a tree to."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse


def shares(y, w):
    return np.bincount(y.astype(int), w) / w.sum()


def entropy(X, y, w):
    p = shares(y, w)
    return -(p[p > 0] * np.log2(p[p > 0])).sum()


def polynomial(degree):
    def impurity(X, y, w):
        x = X[:, 0] - X[:, 0].mean()
        design = np.vander(x, min(degree + 1, len(np.unique(x)))) * np.sqrt(w)[:, None]
        target = y * np.sqrt(w)
        residual = target - design @ np.linalg.lstsq(design, target)[0]
        return residual @ residual / w.sum()

    return impurity


def poisson(X, y, w):
    return w @ (y * np.log(y / np.average(y, weights=w))) / w.sum()


IMPURITY = {
    "gini": lambda X, y, w: 1 - (shares(y, w) ** 2).sum(),
    "entropy": entropy,
    "squared_error": lambda X, y, w: np.mean(w @ (y - w @ y / w.sum()) ** 2) / w.sum(),
    "absolute_error": lambda X, y, w: (np.abs(y[:, None] - y) @ w).min() / w.sum(),
    "poisson": poisson,
    "partial_linear": polynomial(1),
    "partial_quadratic": polynomial(2),
}


def left_sides(column, is_categorical):
    """Every way to split on a column, as masks."""
    missing = np.isnan(column)
    values = np.unique(column[~missing])
    if is_categorical:
        sizes = range(1, len(values) + 1)
        sides = [np.isin(column, chosen) for k in sizes for chosen in combinations(values, k)]
    else:
        sides = [column <= value for value in values]
    if missing.any():
        sides += [side | missing for side in sides]
    return [side for side in sides if not side.all()]


def assert_optimal(model, criterion, X, y, weights=None, categorical=(), given=None):
    """Check every node of a fitted tree: its arrays, its split, and that no leaf could split."""
    tree, impurity = model.tree_, IMPURITY[criterion]
    weights = np.ones(len(y)) if weights is None else weights
    visits = model.decision_path(X if given is None else given).toarray().astype(bool)
    visits &= weights[:, None] > 0
    min_weight = model.min_weight_fraction_leaf * weights.sum()

    def cost(rows):
        return weights[rows].sum() * impurity(X[rows], y[rows], weights[rows])

    def is_allowed(rows):
        return len(rows) >= model.min_samples_leaf and weights[rows].sum() >= min_weight

    for node in range(tree.node_count):
        rows = np.flatnonzero(visits[:, node])
        weight, whole = weights[rows].sum(), cost(rows)
        tolerance = 1e-8 * (whole + 1e-4 * weight)
        assert tree.n_node_samples[node] == len(rows)
        assert tree.weighted_n_node_samples[node] == pytest.approx(weight)
        assert tree.impurity[node] * weight == pytest.approx(whole, abs=tolerance)
        if tree.node_depths[node] == model.max_depth:
            continue
        costs = [
            cost(rows[side]) + cost(rows[~side])
            for j in range(X.shape[1])
            for side in left_sides(X[rows, j], j in categorical)
            if is_allowed(rows[side]) and is_allowed(rows[~side])
        ]
        if tree.is_split[node]:
            left = visits[rows, node + 1]
            assert is_allowed(rows[left]) and is_allowed(rows[~left])
            assert cost(rows[left]) + cost(rows[~left]) == pytest.approx(min(costs), abs=tolerance)
        else:
            assert not costs or whole <= tolerance


def assert_best_gains(model, gain, X, weights=None, categorical=(), sides=None):
    """Check that each split has the largest `gain(left rows, right rows)`, and has recorded it.

    `sides(rows, depth)` lists a node's candidates as masks, if they are not all possible splits.
    """
    tree, fewest = model.tree_, model.min_samples_leaf
    visits = model.decision_path(X).toarray().astype(bool)
    if weights is not None:
        visits &= weights[:, None] > 0
    X = X.toarray() if sparse.issparse(X) else X

    def every_side(rows, depth):
        return [s for j in range(X.shape[1]) for s in left_sides(X[rows, j], j in categorical)]

    assert tree.node_count > 1
    for node in np.flatnonzero(tree.node_depths != model.max_depth):
        rows = np.flatnonzero(visits[:, node])
        assert tree.n_node_samples[node] == len(rows)
        candidates = (sides or every_side)(rows, tree.node_depths[node])
        allowed = [side for side in candidates if min(side.sum(), (~side).sum()) >= fewest]
        best = max((gain(rows[side], rows[~side]) for side in allowed), default=-np.inf)
        if tree.is_split[node]:
            left = visits[rows, node + 1]
            assert any((side == left).all() or (side != left).all() for side in allowed)
            assert gain(rows[left], rows[~left]) == pytest.approx(best, abs=1e-9)
            assert tree.gain[node] == pytest.approx(best, abs=1e-9)
        else:
            assert best < 1e-9


def assert_same_splits(first, second):
    for name in "children_right", "feature", "threshold", "missing_go_to_left":
        np.testing.assert_array_equal(getattr(first.tree_, name), getattr(second.tree_, name))
