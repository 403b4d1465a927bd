"""Split scores, relabelling and the optional methods, against their formulas in NumPy."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from oracle import assert_best_gains, assert_same_splits
from scipy import sparse, stats

from graftwood import DecisionTreeRegressor, RandomForestRegressor
from graftwood.criteria import NumpyCriteria


def t_test(data, left, right):
    y, w = data.y, data.w
    a, b = (np.average(y[side], weights=w[side]) for side in (left, right))
    within = w[left] @ (y[left] - a) ** 2 + w[right] @ (y[right] - b) ** 2
    variance = within / (w[left].sum() + w[right].sum()) + 0.01
    return (a - b) ** 2 / (variance * (1 / w[left].sum() + 1 / w[right].sum()))


def log_rank(data, left, right):
    def sample(rows):
        rows = rows.repeat(data.w[rows].astype(int))
        return data.y[rows, None], data.extra[rows, None]

    (a, a_died), (b, b_died), times = sample(left), sample(right), np.arange(6)
    n_a, n = (a >= times).sum(0), (a >= times).sum(0) + (b >= times).sum(0)
    d_a = ((a == times) * a_died).sum(0)
    d = d_a + ((b == times) * b_died).sum(0)
    n_a, n, d_a, d = (each[n > 1] for each in (n_a, n, d_a, d))
    variance = (d * n_a * (n - n_a) * (n - d) / (n**2 * (n - 1))).sum()
    return (d_a - d * n_a / n).sum() ** 2 / variance if variance else -np.inf


def newton(data, left, right):
    def quality(rows):
        return (data.w[rows] @ data.y[rows]) ** 2 / (data.w[rows] @ data.extra[rows])

    return quality(left) + quality(right) - quality(np.r_[left, right]) - 3


def kolmogorov_smirnov(data, left, right):
    below = data.y[:, None] < [1, 2, 3]
    a, b = (np.average(below[side], axis=0, weights=data.w[side]) for side in (left, right))
    return abs(a - b).max() / np.sqrt(1 / data.w[left].sum() + 1 / data.w[right].sum())


def variance(data, left, right, y=None):
    y, w = data.y if y is None else y, data.w
    a, b = (np.average(y[side], weights=w[side]) for side in (left, right))
    return (a - b) ** 2 / (1 / w[left].sum() + 1 / w[right].sum())


def relabelled(data, left, right):
    node = np.r_[left, right]
    y, t = (v - np.average(v[node], weights=data.w[node]) for v in (data.y, data.extra))
    spread = np.average(t[node] ** 2, weights=data.w[node])
    if spread < 1e-12:
        return 0
    effect = np.average((t * y)[node], weights=data.w[node]) / spread
    return variance(data, left, right, t * (y - t * effect) / spread)


def five_treated(data, left, right):
    is_allowed = min(data.extra[left].sum(), data.extra[right].sum()) >= 5
    return variance(data, left, right) if is_allowed else -np.inf


def numpy_t_test():
    def score(left, left_weight, right, right_weight):
        a, b = left[:, 0] / left_weight, right[:, 0] / right_weight
        within = left[:, 1] - a * left[:, 0] + right[:, 1] - b * right[:, 0]
        pooled = within / (left_weight + right_weight) + 0.01
        return (a - b) ** 2 / (pooled * (1 / left_weight + 1 / right_weight))

    return NumpyCriteria(lambda X, y, extra: np.hstack([y, y**2]), proxy_improvement=score)


GAINS = {
    "Variance": variance,
    "PrunedVariance": variance,
    "TTest": t_test,
    "NumPy": t_test,
    "LogRank": log_rank,
    "Newton": newton,
    "KolmogorovSmirnov": kolmogorov_smirnov,
    "Relabelled": relabelled,
    "FiveTreated": five_treated,
}


@pytest.fixture
def criterion(papers, name):
    if name == "NumPy":
        return numpy_t_test()
    return papers.Newton(gamma=3) if name == "Newton" else getattr(papers, name)()


def sample(name, n_rows, seed=0):
    """Columns: continuous, few values, binary, mostly zero, and five levels."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(n, size=n_rows) for n in (10**6, 7, 2, 50, 5)]) * 1.0
    X[:, 3] = (X[:, 3] - 20) * (rng.random(n_rows) < 0.2)
    signal = X[:, 0] / 1e6 + X[:, 1] / 7 + X[:, 2] + (X[:, 3] > 0) + X[:, 4] % 2
    y = np.clip(np.rint(signal + rng.normal(size=n_rows)), 0, 5)
    extra = rng.uniform(0.1, 1, n_rows) if name == "Newton" else rng.random(n_rows) < 0.6
    return SimpleNamespace(X=X, y=y, extra=extra * 1.0, w=rng.poisson(1.5, n_rows) * 1.0)


def fit(criterion, data, **parameters):
    model = DecisionTreeRegressor(criterion=criterion, random_state=0, **parameters)
    return model.fit(data.X, data.y, data.w, sample_data=data.extra)


@pytest.mark.parametrize("name", GAINS)
@pytest.mark.parametrize("table", ["dense", "missing", "categorical", "sparse", "best first"])
def test_every_split_has_the_best_gain(criterion, name, table):
    data, categorical = sample(name, 70), [4] * (table == "categorical")
    if table in ("missing", "categorical"):
        data.X[np.random.default_rng(1).random(data.X.shape) < 0.15] = np.nan
    if table == "sparse":
        data.X = sparse.csr_array(data.X)
    parameters = {"max_leaf_nodes": 1000} if table == "best first" else {}
    model = fit(criterion, data, categorical_features=categorical, max_depth=4, **parameters)
    assert_best_gains(model, lambda *sides: GAINS[name](data, *sides), data.X, data.w, categorical)


def test_the_log_rank_formula_agrees_with_scipy():
    data = sample("", 60)
    data.w, (left, right) = np.ones(60), np.split(np.arange(60), [25])
    censored = (
        stats.CensoredData.right_censored(data.y[s], data.extra[s] == 0) for s in (left, right)
    )
    assert log_rank(data, left, right) == pytest.approx(stats.logrank(*censored).statistic ** 2)


@pytest.mark.parametrize("name", ["TTest", "NumPy", "ConstantImpurity"])
def test_a_step_is_cut_where_it_is(criterion):
    x = np.arange(100.0)[:, None]
    model = DecisionTreeRegressor(criterion=criterion).fit(x, x[:, 0] > 89.5)
    assert model.tree_.threshold[0] == 89.5


@pytest.mark.parametrize("name", ["TTest", "NumPy", "ConstantImpurity"])
@pytest.mark.parametrize("n_levels", [2, 6, 25, 200])
def test_a_category_beats_noise(criterion, n_levels):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(2000, 3)), rng.integers(n_levels, size=2000)])
    y = X[:, 3] % 2 + rng.normal(size=2000)
    model = DecisionTreeRegressor(criterion=criterion, categorical_features=[3], max_depth=1)
    assert model.fit(X, y).tree_.feature[0] == 3


@pytest.mark.parametrize("name", ["TTest", "LogRank", "Relabelled"])
def test_importances_stopping_and_pruning_follow_the_gains(criterion, name):
    data = sample(name, 300)
    full = fit(criterion, data, min_samples_leaf=8)
    tree, total = full.tree_, data.w.sum()
    by_feature = np.bincount(tree.feature[tree.is_split], tree.gain[tree.is_split], 5)
    np.testing.assert_allclose(full.feature_importances_, by_feature / by_feature.sum())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(full)).tree_.gain, tree.gain)

    def children(node):
        return [node + 1, tree.children_right[node]]

    def stopped(node, least):
        if not tree.is_split[node] or tree.gain[node] < least:
            return 1
        return sum(stopped(child, least) for child in children(node))

    def pruned(node, price):
        """The best net gain of a subtree, and its leaves."""
        if not tree.is_split[node]:
            return np.array([0, 1])
        kept = sum(pruned(child, price) for child in children(node))
        kept = np.array([kept[0] + tree.gain[node] - price, kept[1]])
        return kept if kept[0] > 0 else np.array([0, 1])

    for price in np.quantile(tree.gain[tree.is_split], [0.1, 0.5, 0.8]) * 1.001:
        model = fit(criterion, data, min_samples_leaf=8, min_impurity_decrease=price / total)
        assert model.get_n_leaves() == stopped(0, price)
        model = fit(criterion, data, min_samples_leaf=8, ccp_alpha=price / total)
        assert model.get_n_leaves() == pruned(0, price)[1]

    frontier, gained = [0], 0
    for n_leaves in range(2, 8):
        frontier.remove(best := max(frontier, key=tree.gain.__getitem__))
        frontier, gained = frontier + children(best), gained + tree.gain[best]
        model = fit(criterion, data, min_samples_leaf=8, max_leaf_nodes=n_leaves)
        assert model.tree_.gain.sum() == pytest.approx(gained)


def test_relabelling_credits_the_feature_that_drives_the_effect(papers):
    rng = np.random.default_rng(0)
    X, treated = rng.normal(size=(3000, 5)), rng.integers(2, size=3000)
    y = (2 * treated - 1) * np.sign(X[:, 1]) + rng.normal(size=3000)
    forest = RandomForestRegressor(10, criterion=papers.Relabelled, min_samples_leaf=50)
    forest.set_params(random_state=0).fit(X, y, sample_data=treated)
    assert forest.feature_importances_[1] > 0.7
    tree = DecisionTreeRegressor(criterion=papers.Relabelled, min_samples_leaf=50, ccp_alpha=0.1)
    assert tree.fit(X, y, sample_data=treated).tree_.feature.tolist() == [1, -2, -2]
    alphas = tree.cost_complexity_pruning_path(X, y, sample_data=treated).ccp_alphas
    assert alphas[-1] == pytest.approx(4, rel=0.1)  # the variance of the effects, which are ±2


@pytest.mark.parametrize("name", ["Variance", "PrunedVariance", "Relabelled"])
def test_centring_survives_an_offset(criterion, name):
    data = sample(name, 1000)
    data.y += np.random.default_rng(0).integers(1024, size=1000) / 1024
    expected = fit(criterion, data, min_samples_leaf=10)
    data.y += 1e9
    assert_same_splits(fit(criterion, data, min_samples_leaf=10), expected)
    if name != "Relabelled":
        assert_same_splits(fit("squared_error", data, min_samples_leaf=10), expected)


def test_the_level_key_finds_the_best_subset_of_many(papers):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(150, 1)) * 1.0
    hessian = rng.lognormal(0, 2, 12)[X[:, 0].astype(int)]
    data = SimpleNamespace(X=X, y=rng.normal(1, 1, 150), extra=hessian, w=np.ones(150))
    model = fit(papers.Newton(gamma=3), data, categorical_features=[0], max_depth=1)
    assert_best_gains(model, lambda *sides: newton(data, *sides), X, categorical=[0])


def test_a_criterion_says_what_must_be_monotonic(papers):
    rng = np.random.default_rng(0)
    X, hessian = rng.random((600, 1)), rng.uniform(0.1, 1, 600)
    gradient = -hessian * (X[:, 0] + 0.3 * np.sin(20 * X[:, 0]) + rng.normal(0, 0.1, 600))
    model = DecisionTreeRegressor(criterion=papers.Newton, monotonic_cst=[1], min_samples_leaf=10)
    leaves = model.fit(X, gradient, sample_data=hessian).apply(np.sort(X, axis=0))
    sums = pd.DataFrame({"g": gradient, "h": hessian}).groupby(model.apply(X)).sum().loc[leaves]
    assert model.get_n_leaves() > 5
    assert (np.diff(-sums.g / sums.h) >= 0).all()


def test_absolute_error_is_bounded_by_medians():
    rng = np.random.default_rng(0)
    X, X_test = rng.random((2, 2000, 3))
    forest = RandomForestRegressor(
        10, criterion="absolute_error", monotonic_cst=[1, 0, 0], min_samples_leaf=30, random_state=0
    ).fit(X, 5 * X[:, 0] + rng.lognormal(0, 2, 2000))
    assert np.abs(forest.predict(X_test) - (5 * X_test[:, 0] + 1)).mean() < 0.5
    X_test[:, 0], X_test[:, 1:] = np.linspace(0, 1, 2000), 0.5
    assert (np.diff(forest.predict(X_test)) >= 0).all()


def test_each_node_has_a_seed_that_threads_do_not_change(papers):
    X = np.random.default_rng(0).random((20_000, 2))
    alone, shared, other = (
        DecisionTreeRegressor(
            criterion=papers.RandomOutput, max_depth=7, random_state=seed, n_jobs=n_jobs
        ).fit(X, X)
        for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    assert_same_splits(alone, shared)
    assert (alone.tree_.feature != other.tree_.feature).any()
    assert 0.35 < alone.tree_.feature[alone.tree_.is_split].mean() < 0.65
    assert (alone.tree_.gain[alone.tree_.is_split] > 0).all()


@pytest.mark.parametrize("name", ["Variance", "PrunedVariance", "Relabelled"])
@pytest.mark.parametrize(("y_unit", "weight_unit"), [(1024, 1), (2.0**-30, 1), (1, 2.0**-20)])
def test_units_change_no_tree_of_many_levels(criterion, y_unit, weight_unit):
    rng = np.random.default_rng(0)
    X, treated = rng.integers(200, size=(1000, 1)), rng.integers(2, size=1000)
    y = rng.normal(size=1000) + 0.3 * rng.normal(size=200)[X[:, 0]]
    forest = RandomForestRegressor(3, criterion=criterion, categorical_features=[0], random_state=0)
    expected = forest.fit(X, y, np.ones(1000), sample_data=treated).apply(X)
    forest.fit(X, y * y_unit, np.full(1000, weight_unit), sample_data=treated)
    np.testing.assert_array_equal(forest.apply(X), expected)


@pytest.mark.parametrize("shift", [0, 10])
def test_many_levels_that_drive_an_effect_are_found_at_any_size_of_effect(shift):
    def impurity(sums, weight):
        arms = np.maximum([sums[:, 0], weight - sums[:, 0]], 1e-9)
        return -((sums[:, 1] / arms[0] - sums[:, 2] / arms[1]) ** 2)

    effect = NumpyCriteria(lambda X, y, t: np.hstack([t, t * y, (1 - t) * y]), impurity)
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(4000, 3)), rng.integers(50, size=4000)])
    treated = np.arange(4000) % 2
    y = treated * (shift + 2 * (X[:, 3] % 2)) + rng.normal(size=4000)
    forest = RandomForestRegressor(
        6, criterion=effect, categorical_features=[3], max_depth=1, min_samples_leaf=500
    )
    forest.set_params(max_features=None, random_state=0).fit(X, y, sample_data=treated)
    assert [tree.tree_.feature[0] for tree in forest.estimators_] == [3] * 6
