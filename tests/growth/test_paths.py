"""Each path through the search is shown to have run, and is held to brute force."""

from typing import NamedTuple

import numpy as np
import pytest
from oracle import assert_optimal, assert_same_splits
from scipy import sparse
from search_paths import HAS_AVX2, SIMD_PATHS, search_path

from graftwood import DecisionTreeClassifier, DecisionTreeRegressor, Splitter
from graftwood.growth.search.strategy import Path

# For each way to score, its criterion, the formula that it follows, and its classes.
METHODS = {
    "two classes": ("gini", "gini", 2),
    "gini": ("gini", "gini", 4),
    "entropy": ("entropy", "entropy", 4),
    "squares": ("squared_error", "squared_error", 0),
    "sums": ("Variance", "squared_error", 0),
    "bounded sums": ("PrunedVariance", "squared_error", 0),
    "rows": ("absolute_error", "absolute_error", 0),
}
ALL = set(METHODS)
BLOCKS = {"sums", "bounded sums", "rows"}
LANES = ALL - {"entropy", "rows"}
FINE = 10**6


class EveryValue(Splitter):
    def candidates(self, node):
        return {feature: node.column(feature) for feature in range(node.n_features)}


class Case(NamedTuple):
    """A table on which these methods take a path, with the thresholds that users get."""

    path: Path
    methods: set
    n_rows: int
    n_values: tuple
    parameters: dict


SHALLOW = {"max_depth": 2}  # which is too few levels to presort for
BEST_FIRST = {"max_leaf_nodes": 999}  # which neither presorts nor scans in lanes
NO_LANES = {"min_weight_fraction_leaf": 1e-9}  # or they would take the features first
CATEGORY = {"categorical_features": [0], "max_depth": 1}
CASES = [
    Case(Path.RARER_CODE, ALL - {"rows"}, 300, (2, 2, 2), SHALLOW | NO_LANES),
    Case(Path.PACKED_BITS, ALL - {"rows"}, 300, (2,) * 20, {"max_depth": 4}),
    Case(Path.EXACT_HISTOGRAM, ALL - {"rows"}, 300, (5, 9, 20), SHALLOW | NO_LANES),
    Case(Path.BOUNDED_HISTOGRAM, ALL - {"sums", "rows"}, 1200, (FINE,), {"max_depth": 1}),
    Case(Path.SORTED, ALL - BLOCKS, 60, (FINE, FINE), BEST_FIRST),
    Case(Path.SORTED, {"rows"}, 150, (FINE,), SHALLOW),
    Case(Path.SORTED, {"bounded sums"}, 150, (FINE,), BEST_FIRST),
    Case(Path.SORTED, {"sums"}, 900, (FINE, FINE), {"max_depth": 3}),
    Case(Path.SPARSE, ALL - {"rows"}, 200, (FINE, FINE, 3), {"max_depth": 3}),
    Case(Path.PRESORTED, ALL, 80, (FINE, FINE, 30), NO_LANES),
    Case(Path.SIMD_SORTED, BLOCKS, 60, (FINE,) * 9, SHALLOW | NO_LANES),
    Case(Path.SIMD_SCAN, LANES, 60, (FINE,) * 9, SHALLOW),
    Case(Path.SIMD_SCAN, LANES, 200, (FINE,) * 5 + (3,), {"min_samples_leaf": 7}),
    Case(Path.SIMD_SCAN, LANES, 200, (FINE, 1, FINE), {}),  # a constant has no list
    Case(Path.SIMD_BINS, LANES, 400, (2, 5, 9, 20, 3, 30), {}),
    Case(Path.SIMD_BINS, LANES, 400, (2, 5, 9), {"min_samples_leaf": 30}),
    Case(Path.PAIR, LANES, 120, (FINE, FINE), {}),
    Case(Path.CHOSEN_THRESHOLDS, ALL, 60, (FINE, 5), {"splitter": EveryValue()}),
    Case(Path.ORDERED_LEVELS, {"two classes", "squares"}, 100, (7,), CATEGORY),
    Case(Path.ORDERED_LEVELS, {"sums", "bounded sums"}, 100, (11,), CATEGORY),
    Case(Path.ALL_SUBSETS, ALL - {"two classes", "squares", "rows"}, 100, (7,), CATEGORY),
    Case(Path.ALL_SUBSETS, {"rows"}, 100, (7,), CATEGORY | {"min_samples_leaf": 48}),
    Case(Path.KNOWN_SUBSET, {"rows"}, 100, (12,), CATEGORY),
]


def test_every_path_has_a_case():
    assert {case.path for case in CASES} == set(Path) - {Path.N_PATHS, Path.RANDOM_LANES}


def check(papers, method, case, **thresholds):
    criterion, formula, n_classes = METHODS[method]
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(n, size=case.n_rows) for n in case.n_values]) * 1.0
    if case.path == Path.SPARSE:
        X = (X - X.mean(axis=0)) * (rng.random(X.shape) < 0.15)
    if case.path == Path.RARER_CODE:
        X = (rng.random(X.shape) < [0.03, 0.1, 0.97]) * 1.0
    if case.path == Path.PACKED_BITS:
        X = (rng.random(X.shape) < 0.1) * 1.0
    y = np.sin(5 * X / X.max(axis=0).clip(1)).sum(axis=1) + rng.normal(size=len(X))
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    weights = rng.integers(1, 5, len(X)) * 1.0
    cls = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    model = cls(criterion=getattr(papers, criterion, criterion), random_state=0, **case.parameters)
    with search_path(**thresholds) as counts:
        model.fit(sparse.csc_array(X) if case.path == Path.SPARSE else X, y, weights)
    assert_optimal(model, formula, X, y, weights, case.parameters.get("categorical_features", ()))
    return counts


@pytest.mark.parametrize(
    ("method", "case"),
    [(method, case) for case in CASES for method in sorted(case.methods)],
    ids=lambda value: value.path.name if isinstance(value, Case) else value,
)
def test_a_path_at_the_usual_thresholds(papers, method, case):
    counts = check(papers, method, case)
    assert bool(counts[case.path]) == (HAS_AVX2 or case.path not in SIMD_PATHS)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("path", "thresholds", "excluded"),
    [
        (Path.SORTED, {"sorted": FINE, "presorted": 0, "simd": 0}, Path.BOUNDED_HISTOGRAM),
        (Path.BOUNDED_HISTOGRAM, {"sorted": 1, "presorted": 0, "simd": 0}, Path.PRESORTED),
        (Path.PRESORTED, {"presorted": 30, "avx2": False}, Path.SIMD_SCAN),
    ],
    ids=["sorted", "bounded", "presorted"],
)
def test_a_forced_path(papers, method, path, thresholds, excluded):
    counts = check(papers, method, Case(path, ALL, 70, (FINE, FINE, 9), {}), **thresholds)
    has_no_bound = path == Path.BOUNDED_HISTOGRAM and method in ("sums", "rows")
    assert bool(counts[path]) != has_no_bound
    assert not counts[excluded]


@pytest.mark.parametrize("method", sorted(ALL - {"rows"}))
@pytest.mark.parametrize(
    "parameters", [{}, {"max_features": 3, "min_samples_leaf": 4}, {"outputs": 9}], ids=str
)
def test_lanes_draw_the_random_splits_of_one_feature_at_a_time(papers, method, parameters):
    criterion, _, n_classes = METHODS[method]
    rng, parameters = np.random.default_rng(0), dict(parameters)
    X = rng.integers([FINE] * 7 + [2, 3, 20, 1], size=(400, 11)) * 1.0
    X[::5, 1] = X[::3, 9] = np.nan
    y = X[:, :1] / FINE + rng.normal(size=(400, parameters.pop("outputs", 1)))
    cls = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    parameters |= {"criterion": getattr(papers, criterion, criterion), "splitter": "random"}
    data = X, (3 * y).astype(int) % n_classes if n_classes else y, rng.integers(1, 4, 400)
    with search_path() as counts:
        in_lanes = cls(random_state=0, **parameters).fit(*data)
    with search_path(random=0) as other_counts:
        assert_same_splits(in_lanes, cls(random_state=0, **parameters).fit(*data))
    assert counts[Path.RANDOM_LANES] and not other_counts[Path.RANDOM_LANES]
