"""Every node of random trees against brute force, on each path through the search."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import IMPURITY, assert_optimal, assert_same_splits
from scipy import sparse
from search_paths import HAS_AVX2, SIMD_PATHS, search_path
from sklearn.base import clone

from graftwood import DecisionTreeClassifier, DecisionTreeRegressor
from graftwood.criteria import Entropy, GiniIndex, SquaredError
from graftwood.growth.search.strategy import Path

CASES = [(name, 0) for name in IMPURITY if name not in ("gini", "entropy")]
CASES += [(name, n_classes) for name in ("gini", "entropy") for n_classes in (2, 5)]
CASES += [("gini", 30)]
each_criterion = pytest.mark.parametrize(("criterion", "n_classes"), CASES)

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")


def make(rng, n_rows, n_classes, n_values=(10**6, 10**6, 40, 2)):
    X = np.column_stack([rng.integers(n, size=n_rows) / n - 0.4 for n in n_values])
    y = np.sin(5 * X[:, 0]) + X[:, 2] * X[:, 3] + rng.normal(0, rng.choice([0.1, 2]), n_rows)
    return X, np.argsort(np.argsort(y)) * n_classes // n_rows if n_classes else np.exp(y / 2)


def make_weights(rng, n_rows, kind):
    weights = [np.ones(n_rows), rng.poisson(1, n_rows) * 1.0, rng.lognormal(0, 1.5, n_rows)][kind]
    weights[0] = 1
    return weights


def tree(criterion, n_classes, **parameters):
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **parameters)


SORT_EVERYTHING = {"sorted": 10**6, "presorted": 0, "simd": 0}
PATHS = [{}, {"avx2": False}, {"presorted": 0}, {"simd": 1}]
PATHS += [{"sorted": 2, "presorted": 16, "avx2": False}]


@each_criterion
@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.sampled_from([2, 7, 16, 17, 32, 33, 34, 64, 65, 129]),
    weight_kind=st.integers(0, 2),
    limits=st.sampled_from([{}, {"min_samples_leaf": 4}, {"min_weight_fraction_leaf": 0.08}]),
    path=st.sampled_from(PATHS),
)
def test_every_node_is_optimal(criterion, n_classes, seed, n_rows, weight_kind, limits, path):
    rng = np.random.default_rng(seed)
    X, y = make(rng, n_rows, n_classes)
    weights = make_weights(rng, n_rows, weight_kind)
    with search_path(**path):
        model = tree(criterion, n_classes, **limits).fit(X, y, weights)
    assert_optimal(model, criterion, X, y, weights)


@pytest.mark.parametrize(("criterion", "n_classes"), [c for c in CASES if "absolute" not in c[0]])
def test_large_nodes_are_optimal(criterion, n_classes):
    rng = np.random.default_rng(1)
    X, y = make(rng, 700, n_classes)
    weights = make_weights(rng, 700, 2)
    model = tree(criterion, n_classes, max_depth=2, min_samples_leaf=45).fit(X, y, weights)
    assert_optimal(model, criterion, X, y, weights)


@each_criterion
@pytest.mark.parametrize("min_samples_leaf", [1, 30])
def test_every_path_finds_what_sorting_finds(criterion, n_classes, min_samples_leaf):
    rng = np.random.default_rng(2)
    X, y = make(rng, 9000, n_classes)
    weights = make_weights(rng, len(y), 1)
    if "partial" in criterion:
        min_samples_leaf += 10  # smaller leaves fit exactly, and rounding picks among them
    model = tree(criterion, n_classes, min_samples_leaf=min_samples_leaf)
    with search_path(**SORT_EVERYTHING) as counts:
        expected = clone(model).fit(X, y, weights)
    assert counts[Path.SORTED] and not counts[Path.BOUNDED_HISTOGRAM] + counts[Path.PRESORTED]
    for path in PATHS:
        with search_path(**path) as counts:
            assert_same_splits(model.fit(X, y, weights), expected)
        if path == {"avx2": False}:  # with lanes, a scan of the lists is counted as theirs
            assert counts[Path.PRESORTED]
        assert path.get("presorted") != 0 or not counts[Path.PRESORTED]
        assert path.get("avx2", True) or not SIMD_PATHS & set(+counts)


@pytest.mark.parametrize("n_classes", [0, 2, 3, 12])
@pytest.mark.parametrize("n_tried", [1, 3, 5, 8, 13, 22])
@pytest.mark.parametrize("weight_kind", [1, 2])
def test_lanes_change_no_tree(n_classes, n_tried, weight_kind):
    rng = np.random.default_rng(n_tried)
    X, y = make(rng, 1500, n_classes, n_values=(10**6, 300, 40, 2, 5, 1) * 3 + (4, 9, 3, 10**6))
    X[:, 7] = X[:, 1]  # ties between features
    X[:, 18] = np.unique(X[:, 18], return_inverse=True)[1]
    X[:, [6, 19]] += np.where(rng.random((1500, 2)) < 0.05, np.nan, 0)
    weights = make_weights(rng, 1500, weight_kind)
    model = tree(
        "gini" if n_classes else "squared_error",
        n_classes,
        max_features=n_tried,
        min_samples_leaf=1 + n_tried % 3,
        categorical_features=[18],
    )
    with search_path(avx2=False):
        expected = clone(model).fit(X, y, weights).tree_
    with search_path() as counts:
        found = model.fit(X, y, weights).tree_
    assert bool(counts[Path.SIMD_SCAN]) == HAS_AVX2
    for name in "rules", "levels", "impurity", "leaf_values":
        assert getattr(found, name).tobytes() == getattr(expected, name).tobytes()


@pytest.mark.parametrize("n_rows", [40, 3000, 60_000])
@pytest.mark.parametrize("n_values", [4, 10**9])
def test_only_the_order_of_values_matters(n_rows, n_values):
    rng = np.random.default_rng(n_rows)
    ranks = rng.integers(n_values, size=(n_rows, 4)) - n_values // 2
    y = rng.integers(2, size=n_rows)
    # Whole numbers; neighbouring doubles; both signs of zero; a huge range.
    X = np.column_stack([ranks[:, 0], 1.5 + ranks[:, 1] * 2.0**-52, ranks[:, 2:] * [0.1, 1e290]])
    X[1::2] = np.where(X[1::2] == 0, -0.0, X[1::2])
    found, expected = (tree("gini", 2, max_depth=12).fit(each, y) for each in (X, ranks))
    np.testing.assert_array_equal(found.apply(X), expected.apply(ranks))


def test_codes_of_every_width_and_many_waiting_features():
    rng = np.random.default_rng(3)
    X = np.column_stack([rng.permutation(70_000) % n for n in (256, 257, 65_536, 65_537)] * 10)
    y = rng.normal(size=len(X))
    with search_path() as counts:
        pruned = tree("squared_error", 0, max_depth=3).fit(X, y)
    assert counts[Path.BOUNDED_HISTOGRAM]
    with search_path(**SORT_EVERYTHING):
        assert_same_splits(pruned, tree("squared_error", 0, max_depth=3).fit(X, y))


@pytest.mark.parametrize(
    ("built_in", "n_classes"), [(GiniIndex, 2), (GiniIndex, 6), (Entropy, 6), (SquaredError, 0)]
)
def test_inlined_criteria_agree_with_their_methods(built_in, n_classes):
    X, y = make(np.random.default_rng(4), 3000, n_classes)
    subclass = type("Subclass", (built_in,), {})
    inlined, virtual = (
        tree(each, n_classes, min_samples_leaf=5).fit(X, y) for each in (built_in, subclass)
    )
    assert_same_splits(inlined, virtual)
    np.testing.assert_allclose(inlined.tree_.impurity, virtual.tree_.impurity, atol=1e-12)


@pytest.mark.parametrize("built_in", [GiniIndex, Entropy])
def test_inlined_criteria_agree_when_the_present_rows_have_fewer_classes(built_in):
    rng = np.random.default_rng(6)
    X, y = rng.random((2000, 6)), rng.integers(12, size=2000)
    X[y > 2, :2] = np.nan
    X[rng.random(2000) < 0.7, :2] = np.nan
    inlined, virtual = (
        tree(each, 12, missing="surrogate").fit(X, y)
        for each in (built_in, type("Subclass", (built_in,), {}))
    )
    assert_same_splits(inlined, virtual)


def test_several_outputs():
    rng = np.random.default_rng(5)
    X, y = make(rng, 150, 0)
    Y = np.column_stack([y, X[:, 1] + rng.normal(size=150)])
    assert_optimal(tree("squared_error", 0, max_depth=4).fit(X, Y), "squared_error", X, Y)


@each_criterion
@pytest.mark.parametrize(("seed", "presort"), [(0, 4096), (1, 0)])
def test_missing_values(criterion, n_classes, seed, presort):
    rng = np.random.default_rng(seed)
    X, y = make(rng, 70, n_classes)
    X[:, 1:][rng.random((70, 3)) < 0.25] = np.nan
    weights = make_weights(rng, 70, seed)
    with search_path(presorted=presort) as counts:
        model = tree(criterion, n_classes, min_samples_leaf=1 + 2 * seed).fit(X, y, weights)
    assert bool(counts[Path.PRESORTED]) == bool(presort)
    assert_optimal(model, criterion, X, y, weights)


@each_criterion
@pytest.mark.parametrize("min_samples_leaf", [1, 12])
def test_categories(criterion, n_classes, min_samples_leaf):
    rng = np.random.default_rng(min_samples_leaf)
    X, y = make(rng, 70, n_classes, n_values=(10**6, 3, 6, 2))
    X[:, 2] = rng.permutation(6)[np.unique(X[:, 2], return_inverse=True)[1]]
    X[rng.random(70) < 0.2, 1] = np.nan
    weights = make_weights(rng, 70, 2)
    model = tree(criterion, n_classes, min_samples_leaf=min_samples_leaf)
    model.set_params(categorical_features=[1, 2]).fit(X, y, weights)
    assert_optimal(model, criterion, X, y, weights, categorical=(1, 2))


@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("squared_error", 0), ("poisson", 0), ("gini", 2), ("entropy", 2)]
)
def test_ordering_levels_finds_the_best_of_many(criterion, n_classes):
    rng = np.random.default_rng(6)
    X = rng.integers(12, size=(200, 1)) * 1.0
    y = rng.integers(2, size=200) if n_classes else rng.gamma(2, size=200)
    model = tree(criterion, n_classes, max_depth=1, categorical_features=[0]).fit(X, y)
    assert_optimal(model, criterion, X, y, categorical=(0,))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), n_rows=st.integers(3, 60), weighting=st.integers(0, 2))
def test_absolute_error_finds_the_best_subset_in_any_units(seed, n_rows, weighting):
    rng = np.random.default_rng(seed)
    X = rng.integers(8, size=(n_rows, 1)) * 1.0
    X[rng.random(n_rows) < 0.1] = np.nan
    y = rng.integers(4, size=n_rows) * 1.0 if seed % 2 else rng.standard_cauchy(n_rows)
    weights = make_weights(rng, n_rows, weighting)
    model = tree("absolute_error", 0, categorical_features=[0]).fit(X, y, weights)
    assert_optimal(model, "absolute_error", X, y, weights, (0,))
    rescaled = clone(model).fit(X, 0.37 * y, 1.3 * weights)
    np.testing.assert_array_equal(rescaled.apply(X), model.apply(X))


@each_criterion
@pytest.mark.parametrize("scale", [2.0**-660, 2.0**660])
def test_several_outputs_take_weights_of_any_size(criterion, n_classes, scale):
    rng = np.random.default_rng(12)
    X, y = make(rng, 200, n_classes)
    y, weights = np.c_[y, y[::-1]], make_weights(rng, 200, 2)
    model = tree(criterion, n_classes, max_depth=3, min_samples_leaf=5)
    assert_same_splits(clone(model).fit(X, y, weights), model.fit(X, y, scale * weights))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("parameters", [{}, {"max_leaf_nodes": 999, "min_samples_leaf": 3}])
def test_outputs_with_many_classes_are_summed_as_sparse_rows(criterion, parameters):
    """Two copies of an output give the impurities of that output alone."""
    rng = np.random.default_rng(11)
    X, y = make(rng, 400, 60)
    X[::7, 1], weights = np.nan, make_weights(rng, 400, 2)
    model = tree(criterion, 60, max_depth=4, **parameters).fit(X, np.c_[y, y], weights)
    assert_optimal(model, criterion, X, y, weights)


@pytest.mark.parametrize("scale", [1, 2.0**-660, 2.0**660])
@pytest.mark.parametrize(
    "parameters", [{}, {"min_weight_fraction_leaf": 0.1}, {"categorical_features": [0]}]
)
def test_estimating_gains_from_sparse_rows_changes_no_split(parameters, scale):
    class Unestimated(GiniIndex):
        pass

    rng = np.random.default_rng(13)
    X, y = make(rng, 300, 60)
    X[:, 0], y = rng.integers(12, size=300), np.c_[y, rng.integers(40, size=300)]
    data = X, y, scale * make_weights(rng, 300, 2)
    estimated, plain = (tree(each, 60, **parameters).fit(*data) for each in ("gini", Unestimated()))
    assert_same_splits(estimated, plain)


@each_criterion
@pytest.mark.parametrize(
    "parameters", [{}, {"splitter": "random"}, {"missing": "surrogate"}, {"min_samples_leaf": 7}]
)
def test_sparse_tables_give_the_dense_tree(criterion, n_classes, parameters):
    rng = np.random.default_rng(7)
    X, y = make(rng, 600, n_classes, n_values=(10**6, 10**6, 40, 2, 5, 7))
    X *= rng.random(X.shape) < [0.9, 0.1, 0.2, 0.05, 1, 0]
    X[rng.random(600) < 0.02, 2] = np.nan
    parameters = {"min_samples_leaf": 10 if "partial" in criterion else 1} | parameters
    dense = tree(criterion, n_classes, **parameters).fit(X, y)
    compressed = tree(criterion, n_classes, **parameters).fit(sparse.csr_array(X), y)
    assert_same_splits(dense, compressed)
    np.testing.assert_array_equal(dense.apply(X), compressed.apply(sparse.coo_array(X)))


def test_ranks_separate_every_pair_of_doubles():
    rng = np.random.default_rng(8)
    near = 1 + np.arange(300) * np.finfo(float).eps
    extreme = [0.0, 5e-324, 1e-310, 1.7e308, 1e308]
    values = np.unique(np.r_[near, -near, extreme, np.negative(extreme), rng.normal(size=300)])
    for repeats in 1, 6:  # ranked by sorting, and by hashing
        order = rng.permutation(np.tile(np.arange(len(values)), repeats))
        model = DecisionTreeRegressor().fit(values[order, None], order)
        np.testing.assert_array_equal(model.predict(values[:, None]), np.arange(len(values)))


def test_the_two_zeros_are_one_value():
    assert DecisionTreeRegressor().fit([[0.0], [-0.0]], [0, 1]).get_n_leaves() == 1


@pytest.mark.parametrize(
    "parameters",
    [
        {"criterion": "partial_linear", "min_samples_leaf": 10},
        {"criterion": "absolute_error", "max_depth": 5},
        {"monotonic_cst": [1, 0, 0, 0], "min_weight_fraction_leaf": 1e-3},
        {"categorical_features": [2], "missing": "surrogate", "min_impurity_decrease": 1e-4},
        {"splitter": "random", "max_features": 2},
    ],
    ids=str,
)
def test_threads_grow_the_same_tree(parameters):
    X, y = make(np.random.default_rng(9), 20_000, 0)
    alone, shared = (
        DecisionTreeRegressor(random_state=0, n_jobs=n_jobs, **parameters).fit(X, y).tree_
        for n_jobs in (1, 2)
    )
    for name in "is_split", "rules", "levels", "impurity", "leaf_weights", "leaf_values":
        assert getattr(alone, name).tobytes() == getattr(shared, name).tobytes()


@pytest.mark.parametrize("order", ["C", "F"])
def test_thresholds_read_from_the_table_equal_those_from_kept_values(order):
    rng = np.random.default_rng(10)
    X, y = make(rng, 2000, 0)
    X[rng.random(X.shape) < 0.2] = np.nan
    y += np.isnan(X[:, 1])
    dense = tree("squared_error", 0).fit(np.array(X[::-1], order=order)[::-1], y)
    assert_same_splits(dense, tree("squared_error", 0).fit(sparse.csc_array(X), y))
