"""Two-valued features that are packed as bits, against the general search."""

import numpy as np
import pytest
from oracle import assert_same_splits

from graftwood import DecisionTreeClassifier, DecisionTreeRegressor
from graftwood.growth.search.strategy import Path, forced

CASES = [("squared_error", 0), ("poisson", 0), ("gini", 2), ("gini", 6), ("entropy", 3)]


@pytest.mark.parametrize(("criterion", "n_classes"), CASES)
@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize(
    "parameters", [{}, {"max_features": 20, "min_samples_leaf": 3}, {"missing": "surrogate"}]
)
def test_bits_change_no_tree(criterion, n_classes, is_mixed, parameters):
    rng = np.random.default_rng(0)
    X = (rng.random((150, 140)) < rng.choice([0, 0.02, 0.2, 0.9], 140)).repeat(8, axis=0) * 3.0
    if is_mixed:
        X[:, :3] = np.where(rng.random((1200, 3)) < [0, 0, 0.2], np.nan, rng.random((1200, 3)))
    y = np.exp(X[:, 3:] @ rng.normal(0, 0.1, 137) + rng.normal(0, 0.3, 1200))
    y = y.argsort().argsort() * n_classes // 1200 if n_classes else y
    weights = rng.poisson(1, 1200)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    trees = []
    for fewest, is_packed in (2, True), (10**6, False):
        with forced(packed=fewest) as counts:
            trees.append(kind(criterion=criterion, random_state=0, **parameters).fit(X, y, weights))
        assert (counts[Path.PACKED_BITS] > 0) == is_packed
    assert_same_splits(*trees)
