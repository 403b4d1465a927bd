"""Tables of float32, small integers and booleans are fitted without a float64 copy."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import graftwood as gw
from graftwood.criteria import SquaredError
from graftwood.growth import rank_encode
from graftwood.tables import read_training


def table(dtype, n_rows, n_features=5):
    """Columns of few and of many values, over the whole range of the type."""
    rng = np.random.default_rng(0)
    if dtype == "f4":
        X = rng.normal(size=(n_rows, n_features)).astype(dtype)
        X[::7, 1] = np.nan
    else:
        low, high = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        X = rng.integers(low, high, (n_rows, n_features), dtype, endpoint=True)
    X[:, 2] = rng.integers(2, size=n_rows)
    return X, X[:, 0] / X[:, 0].max() + X[:, 2] + rng.normal(size=n_rows)


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("n_rows", [1, 257, 50_000, 51_200, 70_001])
@pytest.mark.parametrize("dtype", ["f4", "i4", "u2", "i1", "?"])
def test_codes_are_ranks(dtype, n_rows, n_threads):
    with np.errstate(all="ignore"):
        X, _ = table(dtype, n_rows)
    coded = rank_encode(X, np.zeros(5, np.int32), False, n_threads)
    for j, column in enumerate(X.T):
        ranks = np.unique(column, return_inverse=True)[1]
        assert_array_equal(coded.codes(j, np.arange(n_rows)), ranks)


@pytest.mark.parametrize("dtype", ["f4", "i4", "i2", "u2", "i1", "u1", "?"])
@pytest.mark.parametrize(
    "model",
    [
        gw.RandomForestRegressor(2, honest="tree", max_depth=6),
        gw.ExtraTreesRegressor(2, max_depth=6),
        gw.DecisionTreeRegressor(missing="surrogate", max_depth=4),
        gw.DecisionTreeRegressor(criterion="partial_linear", max_depth=2),
    ],
    ids=["honest", "random", "surrogate", "linear"],
)
def test_the_trees_are_those_of_float64(model, dtype):
    X, y = table(dtype, 600)
    wide = X.astype(np.float64)
    expected = model.set_params(random_state=0).fit(wide, y).predict(wide)
    for given in X, np.asfortranarray(X):
        assert_array_equal(model.fit(given, y).predict(wide), expected)


def test_frames_and_wide_integers_are_narrowed():
    X = pd.DataFrame({"a": np.float32([0.1, 2]), "b": np.int8([-1, 1])})
    for frame in X, pl.from_pandas(X), pa.table(X):
        matrix = read_training(frame, as_is=True)[1]
        assert matrix.dtype == np.float32
        assert_array_equal(matrix, X)
        assert read_training(frame)[1].dtype == np.float64
    for top, dtype in (127, "i1"), (128, "i2"), (2**31 - 1, "i4"), (2**31, "f8"):
        X = np.tile([-1, top], (100_000, 1))
        matrix = read_training(X, as_is=True)[1]
        assert matrix.dtype == dtype
        assert_array_equal(matrix, X)


def test_a_memory_map_is_not_copied(tmp_path):
    X, _ = table("f4", 100)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(read_training(mapped, as_is=True)[1], mapped)


def test_a_fit_takes_little_more_than_the_table_again():
    X, y = table("f4", 60_000, 100)
    tracemalloc.start()
    gw.RandomForestRegressor(1, max_depth=3, max_features=0.3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * X.nbytes


def test_a_users_criterion_still_gets_float64():
    seen = []

    class Watching(SquaredError):
        def prepare(self, data):
            seen.append(data.X.dtype)
            return super().prepare(data)

    gw.DecisionTreeRegressor(criterion=Watching()).fit(*table("u1", 20))
    assert set(seen) == {np.dtype(np.float64)}
