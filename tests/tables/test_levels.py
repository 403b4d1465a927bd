"""Levels that come back in another form, too many of them, and new ones at a warm start."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from graftwood import DecisionTreeRegressor
from graftwood.tables import Schema, read_training

NAN = np.nan


def frame(cells):
    return pd.DataFrame({"c": cells})


@pytest.mark.parametrize(
    ("fitted", "given", "codes"),
    [
        (["Paris", "San José"], ["paris", " Paris", "SAN\xa0 JOSE\u0301", "Rome"], [0, 0, 1, -1]),
        (["a", "A"], [" a", "A ", "b"], [1, 0, -1]),
        (["ab", "AB"], ["Ab"], [-1]),
        ([1, 2, "A"], ["1", "2.0", "A", "3"], [0, 1, 2, -1]),
        ([1, "1", "A"], ["1", 1, "A"], [0, 0, 1]),
        (["01", "02"], [2, 1, 3], [1, 0, -1]),
        (np.float32([0.1, 0.2]), [0.2, 0.1, 0.3], [1, 0, -1]),
        ([0.1, 0.3], np.float32([0.3, 0.1]), [1, 0]),
        (np.float16([0.1, 1 / 3, 100.01]), [1 / 3, 100.01, 0.1, 0.2], [1, 2, 0, -1]),
        (np.float16([0.1, 0.2]), ["0.2", "0.1"], [1, 0]),
        ([0.1, 100.01, 3001], np.float16([3001, 100.01, 0.1, 0.2, NAN]), [2, 1, 0, -1, NAN]),
        ([0.1, 0.2, 1e6], np.float16([0.2, 0.1]).astype(float), [1, 0]),
        ([0.5, 0.1, 3000], [0.5001, 0.09999, 3001], [-1] * 3),
        ([0.5001, 3001], [0.5, 3000], [-1] * 2),
        ([2**24, 2**24 + 2], [2**24 + 1], [-1]),
        ([False, True], ["TRUE", "false"], [1, 0]),
        (["False", "True"], [True, False], [1, 0]),
        (pd.cut([1, 9], [0, 5, 10]), pd.cut([9, 1, 12], [0.0, 5.0, 10.0, 15.0]), [1, 0, NAN]),
        (["2024-01-01 00:00:00", "2024-01-02 00:00:00"], [dt.date(2024, 1, 2)], [1]),
        (["a", "b"], ["", "NA", "?"], [NAN] * 3),
        (["NA", "ZA"], ["NA", "na", None, ""], [0, 0, 0, 0]),
        (["NA", "ZA", None], ["NA", None], [0, NAN]),
    ],
)
def test_levels_match_in_any_form(fitted, given, codes):
    schema, _ = read_training(frame(fitted), ["c"])
    assert_array_equal(schema.read(frame(given))[:, 0], codes)
    for row, code in enumerate(codes):
        assert_array_equal(schema.read(frame(given)[row : row + 1]), [[code]])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("types", [("f2", "f8"), ("f8", "f2")], ids=str)
@pytest.mark.parametrize("n_rows", [4, 100])
def test_a_table_in_float16_predicts_as_one_in_float64(make, types, n_rows):
    doses = np.resize([0.1, 1 / 3, 2.7, 100.01], n_rows)
    fitted, given = (make({"c": doses.astype(each), "town": ["a"] * n_rows}) for each in types)
    tree = DecisionTreeRegressor(categorical_features=["c"]).fit(fitted, doses)
    assert tree.predict(given) == pytest.approx(doses)


@pytest.mark.parametrize("levels", [[0.09999, 0.1], [3000, 3001]], ids=str)
def test_levels_that_float16_merges_are_refused(levels):
    schema, _ = read_training(frame(levels), ["c"])
    with pytest.raises(ValueError, match=rf"'c'.* float16.* {levels[0]} or {levels[1]}"):
        schema.read(frame(np.float16(levels)))


def test_large_codes_in_float16_are_refused_in_training():
    with pytest.raises(ValueError, match=r"'c'.* float16.* wider type"):
        read_training(frame(np.float16([3001, 5001])), ["c"])


def test_dates_that_were_kept_as_words_do_not_match_parsed_ones():
    schema, _ = read_training(frame(["01/02/2024", "01/03/2024"]))
    with pytest.raises(ValueError, match=r"'c'.* not times in fit"):
        schema.read(frame([dt.date(2024, 2, 1)]))


def test_bins_cut_at_other_edges_are_refused():
    schema, _ = read_training(frame(pd.cut([1, 9], 2)))
    with pytest.raises(ValueError, match=r"'c'.* same edges"):
        schema.read(frame(pd.cut([2, 7], 2)))


@pytest.mark.parametrize("make", [frame, lambda ids: frame(pd.Categorical(ids)), pl.DataFrame])
def test_too_many_levels_are_ignored_with_a_warning(make):
    X = make([f"id{i}" for i in range(70_000)])
    with pytest.warns(UserWarning, match="is ignored: it has more than 65,535 levels"):
        model = DecisionTreeRegressor().fit(X, np.arange(70_000))
    assert model.predict(X[:1]) == pytest.approx([69_999 / 2])
    schema = model._fitted.schema
    assert Schema.from_json(schema.to_json()).kind(0) == "ignored"


MIXED = pd.DataFrame({"x": [1, 2], "code": pd.Categorical([20, 10]), "town": ["b", "a"]})


def test_categorical_features_as_in_scikit_learn():
    assert read_training(MIXED)[0].is_categorical.tolist() == [False, True, True]
    schema, matrix = read_training(MIXED, ["x"])
    assert schema.is_categorical.tolist() == [True, False, True]
    for result in matrix, schema.read(MIXED):
        assert_array_equal(result, [[0, 20, 1], [1, 10, 0]])
    schema, matrix = read_training(MIXED[["x", "code"]], None)
    assert schema.is_categorical is None
    assert_array_equal(matrix, [[1, 20], [2, 10]])
    with pytest.raises(ValueError, match=r"'town'.* categorical_features=None"):
        read_training(MIXED, None)


def test_a_later_table_adds_levels_after_the_earlier_ones():
    earlier, _ = read_training(frame(["b", "d"]))
    schema, matrix = read_training(frame(["a", "D", "c", None]), earlier=earlier)
    assert (earlier.levels(0), schema.levels(0)) == (("b", "d"), ("b", "d", "a", "c"))
    assert_array_equal(matrix[:, 0], [2, 1, 3, NAN])
    assert read_training(frame([None, None]), earlier=earlier)[0] == earlier


def test_a_later_table_cannot_extend_an_order_or_change_a_kind():
    earlier, _ = read_training(frame(pd.Categorical(["lo", "hi"], ordered=True)))
    with pytest.raises(ValueError, match="'mid' is new"):
        read_training(frame(["mid"]), earlier=earlier)
    with pytest.raises(ValueError, match="held numbers"):
        read_training(frame(["a"]), earlier=read_training(frame([1]))[0])


@pytest.mark.parametrize("dtype", ["float64", "Float64", object, "category"])
def test_a_later_table_fills_a_column_that_was_empty(dtype):
    earlier, _ = read_training(frame(pd.Series([None, None], dtype=dtype)))
    X = frame(pd.Series([2.5, None, 1], dtype=dtype))
    schema, matrix = read_training(X, earlier=earlier)
    assert schema == read_training(X)[0]
    assert_array_equal(matrix, read_training(X)[1])
