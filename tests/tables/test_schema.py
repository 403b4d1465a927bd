import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from graftwood.tables import Schema, read_training

TABLE = pd.DataFrame(
    {
        "x": [0.5, 1.5],
        "town": ["b", "a"],
        "code": pd.Categorical([20, 10]),
        "band": pd.cut([1, 9], [0, 5, 10]),
        "when": pd.to_datetime(["2020-01-01", "2021-01-01"]),
        "wait": pd.to_timedelta([1, 2], unit="D"),
        "void": [np.nan, np.nan],
    }
)
SCHEMA, MATRIX = read_training(TABLE)


@pytest.mark.parametrize(
    "code", [[10.0, 30.0], [10, 30], pd.Categorical([10, 30], [30, 5, 10], ordered=True)]
)
def test_categories_match_by_value(code):
    matrix = SCHEMA.read(TABLE.assign(code=code, town=pd.Categorical(["new", "b"])))
    assert_array_equal(matrix[:, 1:3], [[-1, 0], [1, -1]])


def test_dates_as_levels_match_in_any_unit():
    schema, _ = read_training(TABLE[["when"]], ["when"])
    dates = pl.from_pandas(TABLE[["when"]]).cast(pl.Date)
    assert_array_equal(schema.read(dates), [[0], [1]])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["a", "b"]),
        ("x", TABLE["when"]),
        ("x", [1, np.inf]),
        ("town", [1, 2]),
        ("code", ["x", "y"]),
        ("when", [1.0, 2.0]),
        ("when", ["01/02/2020", None]),
        ("wait", TABLE["when"]),
    ],
)
def test_a_changed_kind_is_named(name, cells):
    with pytest.raises(ValueError, match=f"Column '{name}'"):
        SCHEMA.read(TABLE.assign(**{name: cells}))


@pytest.mark.parametrize("null", [None, np.nan, pd.NA, pd.NaT])
def test_null_columns_fit_any_kind(null):
    assert np.isnan(SCHEMA.read(TABLE.assign(**dict.fromkeys(TABLE, null)))).all()


def test_a_column_that_was_empty_takes_anything():
    assert_array_equal(SCHEMA.read(TABLE.assign(void=["a", "b"])), MATRIX)


def test_wrong_columns_are_named():
    with pytest.raises(ValueError, match="town is where x was"):
        SCHEMA.read(TABLE[["town", "x", *TABLE.columns[2:]]])
    with pytest.raises(ValueError, match=r"(?s)unseen.*- z\n.*missing.*- x\n"):
        SCHEMA.read(TABLE.rename(columns={"x": "z"}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(SCHEMA.read(TABLE.to_numpy()), MATRIX)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.array([[0, -np.inf]]), "Column 1 .* infinity"),
        (np.zeros((1, 3)), "3 features"),
        (np.zeros((0, 2)), "0 sample"),
        (np.zeros(2), "Reshape"),
    ],
)
def test_float64_arrays_are_still_checked(X, cause):
    with pytest.raises(ValueError, match=cause):
        Schema(2).read(X)


def test_values_in_the_users_terms():
    assert SCHEMA.describe_value(0, 1700000000.5) == "1700000000.5"
    assert SCHEMA.describe_value(1, 1) == "b"
    assert SCHEMA.describe_value(3, 0.5) == "(0, 5]"
    assert SCHEMA.describe_value(4, MATRIX[0, 4]) == "2020-01-01"
    assert SCHEMA.describe_value(4, MATRIX[0, 4] + 61e6) == "2020-01-01 00:01:01"
    assert SCHEMA.describe_value(5, MATRIX[:, 5].mean()) == "1 day, 12:00:00"
    assert SCHEMA.describe_value(4, np.inf) == "inf"
    assert (SCHEMA.name(1), Schema(2).name(1), SCHEMA.levels(0)) == ("town", "x[1]", None)


def test_round_trips():
    text = json.dumps(SCHEMA.to_json(), allow_nan=False)
    for copy in Schema.from_json(json.loads(text)), pickle.loads(pickle.dumps(SCHEMA)):
        assert copy == SCHEMA
        assert_array_equal(copy.read(TABLE), MATRIX)


@pytest.mark.parametrize(
    "change",
    [
        {"n_features": 0},
        {"n_features": "7"},
        {"names": ["a"] * 7},
        {"names": [[]] * 7},
        {"columns": None},
        {"columns": [{"index": 7, "kind": "datetime", "levels": []}]},
        {"columns": [{"index": 0, "kind": "colour", "levels": []}]},
        {"columns": [{"index": 0, "kind": "category", "levels": []}]},
        {"columns": [{"index": 0, "kind": "category", "levels": [1, 1.0]}]},
        {"columns": [{"index": 0, "kind": "category", "levels": [[1]]}]},
    ],
)
def test_malformed_json(change):
    with pytest.raises(ValueError, match=r"schema|Column"):
        Schema.from_json(SCHEMA.to_json() | change)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "i2", "u2", "i1", "u1", "?"])
def test_arrays_can_be_taken_as_they_are(dtype):
    for X in np.ones((4, 2), dtype), np.ones((4, 4), dtype)[::-1, ::2]:
        assert Schema(2).read(X, as_is=True) is X
        assert Schema(2).read(X).dtype == np.float64
        if X.dtype.kind == "f":
            X[1:3, 1] = np.nan, -np.inf
            with pytest.raises(ValueError, match=r"Column 1 .* infinity"):
                Schema(2).read(X, as_is=True)
