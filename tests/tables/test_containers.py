"""Column labels, dicts, Arrow's encodings and sparse frames."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import graftwood as gw
from graftwood.tables import Schema, read_labels, read_targets, read_training

NAN = np.nan


@pytest.mark.parametrize(
    "labels",
    [[2023, 2024], [0, 1], [0.5, 1.5], pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])],
    ids=str,
)
def test_labels_that_are_not_strings_are_checked_too(labels):
    X = pd.DataFrame([[1, 2]], columns=labels)
    schema = Schema.from_json(json.loads(json.dumps(read_training(X)[0].to_json())))
    assert schema.names is None
    for same in (
        X,
        X.to_numpy(),
        pd.DataFrame(X.to_numpy()),
        X.set_axis([*map(str, labels)], axis=1),
    ):
        assert_array_equal(schema.read(same), [[1, 2]])
    with pytest.raises(ValueError, match="same order"):
        schema.read(X.iloc[:, ::-1])


def test_other_years_are_other_columns():
    schema, _ = read_training(pd.DataFrame({2023: [1], 2024: [2]}))
    for other in {2024: [1], 2025: [2]}, {"2024": [1], "2025": [2]}:
        with pytest.raises(ValueError, match="2025"):
            schema.read(pd.DataFrame(other))


TABLE = pd.DataFrame(
    {"x": [0.5, NAN], "town": ["b", "a"], "when": pd.to_datetime(["2020-01-01", "2021-01-01"])}
)
SCHEMA, MATRIX = read_training(TABLE)


def test_dicts_are_read_by_name():
    shuffled = TABLE.iloc[:, ::-1].assign(request="r1")
    rows = shuffled.to_dict("records")
    assert_array_equal(SCHEMA.read(rows[0]), MATRIX[:1])
    assert_array_equal(SCHEMA.read({"when": "2021-01-01", "x": None, "town": "a"}), MATRIX[1:])
    for X in (
        rows,
        shuffled.to_dict("list"),
        dict(shuffled.items()),
        {name: series.to_numpy() for name, series in shuffled.items()},
        pl.from_pandas(shuffled).to_dict(),
        {name: pa.array(series) for name, series in shuffled.items()},
    ):
        assert_array_equal(SCHEMA.read(X), MATRIX)
    assert read_training(TABLE.to_dict("records"))[0] == SCHEMA


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ({"x": 1, "twon": "a", "when": None}, "lacks the column 'town'"),
        ([TABLE.iloc[0].to_dict(), {"x": 1}], "lacks the column 'town'"),
        ({"x": [1], "town": "a", "when": None}, "one length"),
        ({"x": [1], "town": ["a", "b"], "when": [None]}, "one length"),
        ({"x": [], "town": [], "when": []}, "0 sample"),
        ({"x": np.inf, "town": "a", "when": None}, "'x'.* infinity"),
        (TABLE.to_dict(), "dict of dicts"),
    ],
)
def test_bad_dicts(X, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        SCHEMA.read(X)
    with pytest.raises(ValueError, match="fitted without feature names"):
        Schema(3).read(X)


def arrow_encodings(cells):
    plain = pa.array(cells)
    nulls_as_levels = [part.dictionary_encode("encode") for part in (plain[:2], plain[2:])]
    found = {
        "dictionary": plain.dictionary_encode(),
        "chunks": pa.chunked_array(nulls_as_levels),
        "runs": pc.run_end_encode(pa.concat_arrays([plain[:1], plain]))[1:],
    }
    if plain.type == pa.string():
        found["view"] = plain.cast(pa.string_view())
        found["dictionary of views"] = found["view"].dictionary_encode()
    return found.values()


def holders(array):
    table = pa.table({"c": array})
    return table, pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(array)})


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("cells", [["b", None, "a", "a"], [1, None, 0, 0]], ids=str)
def test_arrow_encodings_are_read(cells, repeats):
    for array in arrow_encodings(cells * repeats):
        for X in holders(array):
            schema, matrix = read_training(X)
            for result in matrix, schema.read(X):
                assert_array_equal(result[:, 0], [1, NAN, 0, 0] * repeats)


@pytest.mark.parametrize("cells", [["b", "a", "a", None], [1, 0, 0, None]], ids=str)
def test_null_labels_are_refused_in_any_arrow_encoding(cells):
    for array in arrow_encodings(cells):
        table, frame = holders(array)
        for y in array, table, table["c"], frame, frame["c"]:
            with pytest.raises(ValueError, match="missing value"):
                read_labels(y, 4)
            assert read_labels(y[:3], 3)[0].tolist() == [[1], [0], [0]]
            if cells[0] == 1:
                with pytest.raises(ValueError, match="missing value"):
                    read_targets(y, 4)


def test_bins_keep_their_names_in_arrow():
    X = pd.DataFrame({"c": pd.cut([9, 1, NAN], [0, 5, 10])})
    schema, matrix = read_training(pa.table(X))
    assert schema == read_training(X)[0]
    assert_array_equal(matrix[:, 0], [1, 0, NAN])


def test_labels_of_numpys_string_dtype(tmp_path):
    y = np.array(["no", "sí"], np.dtypes.StringDType(na_object=None))
    model = gw.DecisionTreeClassifier().fit([[0], [1]], y)
    gw.save(model, tmp_path / "model.gw")
    for copy in gw.load(tmp_path / "model.gw"), pickle.loads(pickle.dumps(model)):
        assert copy.predict([[1], [0]]).tolist() == ["sí", "no"]
    y[0] = None
    with pytest.raises(ValueError, match="missing value"):
        read_labels(y, 2)


def test_a_sparse_frame_stays_sparse():
    dummies = pd.get_dummies(pd.Series(["a", "b", "c", "a"]), sparse=True)
    X = dummies.assign(d=pd.arrays.SparseArray([0, NAN, 2.5, 0], fill_value=0), x=[0, 1.5, NAN, 3])
    expected = X.to_numpy(float)
    schema, matrix = read_training(X)
    assert schema.names == ("a", "b", "c", "d", "x")
    for result in matrix, schema.read(X):
        assert sparse.issparse(result) and result.nnz == 9
        assert_array_equal(result.toarray(), expected)
    with pytest.raises(ValueError, match="same order"):
        schema.read(X.iloc[:, ::-1])
    # These need the dense reader.
    assert_array_equal(read_training(X, ["a"])[1], expected)
    assert_array_equal(read_training(X.assign(town="t"))[1][:, :5], expected)
    assert_array_equal(read_training(X.astype(pd.SparseDtype(float, NAN)))[1], expected)
    with pytest.raises(ValueError, match=r"'x'.* merge"):
        read_training(X.assign(x=2**60 + np.arange(4)))


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_series_is_told_how_to_become_a_table(series):
    with pytest.raises(ValueError, match=r"X is a series.*to_frame"):
        read_training(series([1.0, 2.0]))
