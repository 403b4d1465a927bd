"""Dask collections, computed in this process."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from specimens import assert_same_fit

import graftwood as gw
from graftwood.leaves import MeanLeaf
from graftwood.partitions import memory

dask = pytest.importorskip("dask")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def table(n_rows, seed=0):
    """Sorted by y, so that each partition has its own levels and classes."""
    rng = np.random.default_rng(seed)
    x, shop = rng.normal(size=n_rows), rng.integers(6, size=n_rows)
    y = x + 2 * shop + rng.normal(size=n_rows) / 2
    frame = pd.DataFrame(
        {
            "x": x,
            "shop": np.array(list("fedcba"))[shop],
            "code": shop * 7 % 5,
            "late": np.where(y > 9, x, np.nan),
            "day": np.datetime64("2020-01-01", "us") + shop.astype("m8[D]"),
            "y": y,
            "label": np.array(["low", "middle", "high"])[np.digitize(y, [3, 8])],
            "weight": rng.integers(0, 4, n_rows) * (y > 0),
        }
    )
    return frame.sort_values("y", ignore_index=True)


COLUMNS = ["x", "shop", "code", "late", "day"]
FRAME, NEW = table(1200), table(2000, seed=1)
PARTS = dd.from_pandas(FRAME, npartitions=5)


@pytest.mark.parametrize(
    ("forest", "target", "weight"),
    [
        (gw.RandomForestRegressor(categorical_features=["code"], min_samples_leaf=3), "y", None),
        (gw.RandomForestRegressor(honest="tree", bootstrap=False), "y", "weight"),
        (gw.ExtraTreesClassifier(class_weight="balanced"), "label", "weight"),
    ],
    ids=["plain", "honest", "classes"],
)
def test_a_sorted_table_scores_as_it_does_in_memory(forest, target, weight):
    forest = clone(forest).set_params(n_estimators=20, max_samples=200, random_state=0)
    local, spread = (
        clone(forest).fit(each[COLUMNS], each[target], weight and each[weight])
        for each in (FRAME, PARTS)
    )
    assert spread._state.schema == local._state.schema
    assert_array_equal(getattr(spread, "classes_", 0), getattr(local, "classes_", 0))
    scores = [each.score(NEW[COLUMNS], NEW[target], NEW["weight"]) for each in (local, spread)]
    assert scores[1] == pytest.approx(scores[0], abs=0.015)


@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample", {"low": 5}])
def test_trees_that_take_every_row_are_the_local_trees(class_weight):
    forest = gw.RandomForestClassifier(2, bootstrap=False, max_depth=3, class_weight=class_weight)
    local, spread = (
        clone(forest).set_params(random_state=0).fit(each[COLUMNS], each["label"], each["weight"])
        for each in (FRAME, PARTS)
    )
    assert_allclose(spread.predict_proba(NEW[COLUMNS]), local.predict_proba(NEW[COLUMNS]))


@pytest.mark.parametrize("bootstrap", [False, True])
def test_every_row_counts_by_its_weight_whatever_its_partition(bootstrap):
    X = da.zeros((60, 1), chunks=((5, 0, 40, 15), 1))
    weights = np.r_[np.zeros(5), np.tile([1, 3, 0, 2, 4], 11)]
    forest = gw.RandomForestRegressor(100, max_samples=30, bootstrap=bootstrap, random_state=0)
    shares = forest.fit(X, np.eye(60), weights).predict([[0]])[0]
    assert_array_equal(shares > 0, weights > 0)
    assert_allclose(shares[5:].reshape(-1, 5).sum(axis=0), [0.1, 0.3, 0, 0.2, 0.4], atol=0.025)
    assert shares[45:].sum() == pytest.approx(3 / 11, abs=0.025)
    assert bootstrap or {tree.tree_.n_node_samples[0] for tree in forest} == {30}


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["1.5", "NA"] * 30 + [f"{i}.25" for i in range(60)]),
        pd.Series([None] * 60 + ["a", "NA", None] * 20),
        pd.Series(["a"] * 60 + ["a", "NA"] * 30),
        pd.Series(pd.Categorical(["S"] * 60 + ["L", "M"] * 30, ["S", "M", "L"], ordered=True)),
        pd.Series([1] * 60 + [None, 5] * 30, dtype="Int64"),
        pd.Series(np.arange(120) > 70),
        pd.Series(pd.date_range("2020", periods=120, tz="Asia/Tokyo")),
        pd.Series(np.full(120, np.nan)),
    ],
    ids=lambda column: str(column.dtype),
)
def test_columns_are_read_as_in_one_table(column):
    frame = pd.DataFrame({"column": column, "y": np.arange(120.0)})
    forest = gw.RandomForestRegressor(1, bootstrap=False, random_state=0)
    local, spread = (
        clone(forest).fit(each[["column"]], each["y"])
        for each in (frame, dd.from_pandas(frame, npartitions=10))
    )
    assert spread._state.schema == local._state.schema
    assert_array_equal(spread.predict(frame[["column"]]), local.predict(frame[["column"]]))


def test_categories_that_each_partition_finds_for_itself_are_joined():
    X = PARTS[["x"]].assign(code=(PARTS["y"] // 0.2).astype("category"))
    forest = gw.RandomForestRegressor(1, max_samples=5).fit(X, PARTS["y"])
    assert forest.categories_[1] == tuple(np.unique(FRAME["y"] // 0.2))


def test_y_may_be_chunked_otherwise_or_in_memory():
    X, y = FRAME[["x", "code"]].to_numpy(), FRAME["y"].to_numpy()
    forest = gw.RandomForestRegressor(2, max_samples=50, random_state=0)
    expected = clone(forest).fit(da.from_array(X, (240, 2)), da.from_array(y, 240))
    for other in (
        y,
        list(y),
        da.from_array(y, 500),
        PARTS["y"],
        PARTS["y"].repartition(npartitions=3),
    ):
        for table in da.from_array(X, (240, 1)), PARTS[["x", "code"]].to_dask_array():
            assert_same_fit(clone(forest).fit(table, other), expected)


def test_a_users_leaf_gets_sample_data():
    class Extra(MeanLeaf):
        def statistics(self, rows):
            return rows.sample_data[:, 0] - 2 * rows.y[:, 0]

    forest = gw.RandomForestRegressor(2, max_samples=50, leaf=Extra())
    forest.fit(PARTS[["x"]], PARTS["y"], sample_data=2 * PARTS["y"] + 7)
    assert_allclose(forest.predict(NEW[["x"]]), 7)


def test_waves_and_warm_starts_change_no_tree(monkeypatch):
    forest = gw.RandomForestRegressor(5, max_samples=100, random_state=0)
    expected = clone(forest).fit(PARTS[COLUMNS], PARTS["y"])
    monkeypatch.setattr(memory, "_workers", lambda: [memory.Worker(1_000_000, 1)])
    forest.set_params(n_estimators=2, warm_start=True).fit(PARTS[COLUMNS], PARTS["y"])
    assert_same_fit(forest.set_params(n_estimators=5).fit(PARTS[COLUMNS], PARTS["y"]), expected)


def test_the_result_is_an_ordinary_model_that_says_what_it_lacks(tmp_path):
    X = FRAME[["x", "code"]]
    forest = gw.RandomForestRegressor(3, max_samples=100).fit(PARTS[["x", "code"]], PARTS["y"])
    gw.save(forest, tmp_path / "model")
    for other in gw.load(tmp_path / "model"), pickle.loads(pickle.dumps(forest)):
        assert_same_fit(other, forest)
    assert_allclose(forest.shap_values(X).sum(axis=1) + forest.expected_value_, forest.predict(X))
    assert_allclose(gw.to_sklearn(forest).predict(X), forest.predict(X))
    assert gw.export_text(forest[0].prune(1))
    for call in (
        lambda: forest.predict_weights(X),
        lambda: forest.predict(X, oob=True),
        lambda: forest.predict(X, return_std=True),
        lambda: forest.estimators_samples_,
        lambda: gw.oob_permutation_importance(forest, X, FRAME["y"]),
    ):
        with pytest.raises((ValueError, AttributeError), match="in one place"):
            call()
    forest.refit_leaves(X, FRAME["y"])
    assert_allclose(forest.predict_weights(X) @ FRAME["y"], forest.predict(X))


@pytest.mark.parametrize(
    ("model", "arguments", "cause"),
    [
        (gw.DecisionTreeRegressor(), {}, "in one place"),
        (gw.QuantileForestRegressor(), {}, "in one place"),
        (gw.GradientForestRegressor(), {}, "in one place"),
        (gw.RandomForestRegressor(oob_score=True), {}, "oob_score needs"),
        (gw.RandomForestRegressor(), {"groups": PARTS["code"]}, "groups needs"),
        (gw.RandomForestRegressor(), {"y": FRAME["y"][1:]}, "inconsistent numbers"),
        (gw.RandomForestRegressor(), {"y": PARTS["y"][PARTS["x"] > 0]}, "same rows"),
        (gw.RandomForestRegressor(), {"y": PARTS["late"]}, "y contains NaN"),
        (gw.RandomForestRegressor(), {"sample_weight": PARTS["x"]}, "negative weight"),
        (gw.RandomForestRegressor(), {"sample_weight": 0 * PARTS["x"]}, "zero for every row"),
        (gw.RandomForestClassifier(), {}, "continuous"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_refusals_name_the_cause(model, arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        model.fit(PARTS[["x"]], **{"y": PARTS["y"]} | arguments)


def test_far_more_draws_than_rows_need_no_more_memory():
    X = da.arange(4.0, chunks=2)[:, None]
    forest = gw.RandomForestRegressor(1, max_samples=2 * 10**9, random_state=0)
    weights = forest.fit(X, X[:, 0], np.array([1, 2, 0, 5]))[0].tree_.leaf_weights
    assert_allclose(weights / weights.sum(), [1 / 8, 2 / 8, 5 / 8], rtol=1e-3)


def test_a_converted_forest_does_not_claim_to_know_its_samples():
    X = da.arange(40.0, chunks=10)[:, None]
    converted = gw.to_sklearn(gw.RandomForestRegressor(2).fit(X, X[:, 0]))
    assert converted.predict([[20.0]]) == pytest.approx(20, abs=10)
    with pytest.raises(ValueError, match="fitted on a Dask collection"):
        _ = converted.estimators_samples_


def test_predictions_are_lazy_and_equal_those_in_memory():
    seen = []
    X = PARTS[COLUMNS].map_partitions(lambda part: seen.append(1) or part, meta=PARTS[COLUMNS])
    X, rows = X[X["day"] > "2020-01-02"], FRAME[COLUMNS][FRAME["day"] > "2020-01-02"]
    one, two = (
        gw.RandomForestClassifier(30, honest="tree", max_depth=3).fit(FRAME[COLUMNS], FRAME[y])
        for y in ("label", ["label", "shop"])
    )
    quantiles = gw.QuantileTreeRegressor().fit(FRAME[COLUMNS], FRAME["y"])
    calls = [
        lambda X: [one.predict(X), two.predict(X), *two.predict_proba(X)],
        lambda X: [*one.predict_proba(X, return_std=True), one[0].predict_proba(X)],
        lambda X: [quantiles.predict(X, [0.1, 0.5]), quantiles.predict_interval(X, coverage=0.5)],
    ]
    lazy = [result for call in calls for result in call(X)]
    expected = [result for call in calls for result in call(rows)]
    one.fit(FRAME[COLUMNS], FRAME["shop"])  # which changes no result that is waiting
    assert not seen
    for promised, found, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert (promised.dtype, promised.shape[1:]) == (wanted.dtype, wanted.shape[1:])
        assert_array_equal(found, wanted)


def test_an_array_keeps_its_chunks_and_can_be_scored():
    X, y = da.from_array(FRAME[["x", "code"]].to_numpy(), (500, 1)), FRAME["y"].to_numpy()
    forest = gw.RandomForestRegressor(2, max_samples=99).fit(X, y)
    assert forest.predict(X).chunks == ((500, 500, 200),)
    assert forest.score(X, y) == forest.score(X.compute(), y)
    forest.fit(PARTS[COLUMNS], PARTS["y"])
    score = forest.score(PARTS[COLUMNS], PARTS["y"], PARTS["weight"])
    assert score == forest.score(FRAME[COLUMNS], y, FRAME["weight"])
