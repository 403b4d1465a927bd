import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from graftwood.tables import read_training

NAN = np.nan
COLUMNS = {
    "size": [1.5, None, -2.0, 4.0],
    "count": [3, 1, None, 7],
    "flag": [True, False, None, True],
    "town": ["b", None, "a", "b"],
    "when": [
        dt.datetime(1970, 1, 1, 0, 0, 1),
        None,
        dt.datetime(1969, 12, 31),
        dt.datetime(1970, 1, 2),
    ],
    "wait": [dt.timedelta(seconds=2), dt.timedelta(0), None, dt.timedelta(microseconds=-3)],
    "day": [dt.date(1970, 1, 2), None, dt.date(1970, 1, 1), dt.date(1970, 1, 1)],
    "price": [Decimal("0.25"), None, Decimal("1.50"), Decimal("2.00")],
    "time": [dt.time(0, 0, 1), None, dt.time(1), dt.time(0)],
    "void": [None] * 4,
}
EXPECTED = np.array(
    [
        [1.5, 3, 1, 1, 1e6, 2e6, 864e8, 0.25, 1e6, NAN],
        [NAN, 1, 0, NAN, NAN, 0, NAN, NAN, NAN, NAN],
        [-2, NAN, NAN, 0, -864e8, NAN, 0, 1.5, 36e8, NAN],
        [4, 7, 1, 1, 864e8, -3, 0, 2, 0, NAN],
    ]
)
CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "record batch": pa.record_batch,
    "list": lambda columns: [list(row) for row in zip(*columns.values(), strict=True)],
    "objects": lambda columns: np.array(list(columns.values()), dtype=object).T,
}
containers = pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
pytestmark = pytest.mark.filterwarnings("ignore:X .* feature names")


@containers
@pytest.mark.parametrize("repeats", [1, 30])
def test_every_container_gives_the_same_matrix(make, repeats):
    X = make({name: cells * repeats for name, cells in COLUMNS.items()})
    expected = np.tile(EXPECTED, (repeats, 1))
    schema, matrix = read_training(X)
    assert_array_equal(matrix, expected)
    assert schema.n_levels.tolist() == [0, 0, 0, 2, 0, 0, 0, 0, 0, 0]
    reference, _ = read_training(pd.DataFrame(COLUMNS))
    assert schema.encodings == reference.encodings
    assert_array_equal(reference.read(X), expected)


@containers
@pytest.mark.parametrize("row", range(4))
def test_single_rows_match_although_their_dtypes_differ(make, row):
    schema, _ = read_training(make(COLUMNS))
    X = make({name: [cells[row]] for name, cells in COLUMNS.items()})
    assert_array_equal(schema.read(X), EXPECTED[[row]])


@containers
@pytest.mark.parametrize("name", ["size", "count", "flag"])
def test_numeric_tables_with_nulls(make, name):
    _, matrix = read_training(make({name: COLUMNS[name], "other": [True] * 4}))
    assert_array_equal(matrix[:, 0], EXPECTED[:, list(COLUMNS).index(name)])


@pytest.mark.parametrize("order", "CF")
def test_float64_is_not_copied(order):
    X = np.ones((3, 2), order=order)
    X.setflags(write=False)
    schema, matrix = read_training(X)
    assert matrix is X
    assert schema.read(X) is X


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "f8", ">f8", "g", "O"])
def test_any_dtype_stride_or_alignment(dtype):
    X = np.arange(24).reshape(4, 6).astype(dtype)
    unaligned = np.zeros(24 * 8 + 1, "u1")[1:].view("f8").reshape(4, 6)
    unaligned[:] = X
    for view in X, X[::-1, ::2], unaligned:
        schema, matrix = read_training(view)
        for result in matrix, schema.read(view):
            assert result.dtype == np.float64 and result.flags.forc and result.flags.aligned
            assert_array_equal(result, view.astype(float))


@pytest.mark.parametrize("dtype", ["i4", "f8", "O", "U3", "m8[us]"])
def test_masked_cells_are_missing(dtype):
    X = np.ma.array(np.array([[1, 2], [3, 4]]).astype(dtype), mask=[[0, 1], [0, 0]])
    schema, matrix = read_training(X)
    assert_array_equal(matrix, [[1, NAN], [3, 4]])
    assert_array_equal(schema.read(X), matrix)


def test_string_arrays_get_their_numbers_back():
    schema, matrix = read_training(np.array([[10.5, "x", "1_2"], [2, "7", "1_1"], [NAN, NAN, NAN]]))
    assert_array_equal(matrix, [[10.5, 1, 1], [2, 0, 0], [NAN, NAN, NAN]])
    assert_array_equal(schema.read(np.array([[3, 7, "12"]])), [[3, 0, -1]])


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"c": pd.Categorical(["z", None, "a"], categories=["z", "unused", "a"])}),
        pl.DataFrame({"c": ["z", None, "a"]}, schema={"c": pl.Categorical}),
        pa.table(
            {
                "c": pa.chunked_array(
                    [pa.array(s, "string").dictionary_encode() for s in (["z", None], ["a"])]
                )
            }
        ),
        pa.table({"c": pa.array([9, None, 4]).dictionary_encode()}),
    ],
)
def test_unordered_levels_are_those_that_occur_sorted(X):
    schema, matrix = read_training(X)
    assert_array_equal(matrix[:, 0], [1, NAN, 0])
    assert schema.n_levels.tolist() == [2]


ORDERED = pd.DataFrame({"c": pd.Categorical(["hi", None, "lo"], ["lo", "mid", "hi"], ordered=True)})


@pytest.mark.parametrize(
    "X",
    [
        ORDERED,
        pa.table(ORDERED),
        pl.DataFrame({"c": ["hi", None, "lo"]}, schema={"c": pl.Enum(["lo", "mid", "hi"])}),
    ],
)
def test_ordered_levels_keep_their_positions(X):
    schema, matrix = read_training(X)
    assert_array_equal(matrix[:, 0], [2, NAN, 0])
    assert schema.n_levels.tolist() == [0]
    assert_array_equal(schema.read([["mid"], ["new"]]), [[1], [NAN]])


@pytest.mark.parametrize("features", [["b"], "b", [1], np.array([False, True])])
def test_named_categorical_columns(features):
    X = pd.DataFrame({"a": [5.0, 6, 7], "b": [30.0, NAN, -1]})
    schema, matrix = read_training(X, features)
    assert_array_equal(matrix, [[5, 1], [6, NAN], [7, 0]])
    assert schema.levels(1) == (-1, 30)


def test_coding_leaves_the_callers_array_alone():
    X = np.array([[7.0], [9.0]])
    schema, _ = read_training(X, [0])
    assert_array_equal(schema.read(X), [[0], [1]])
    assert_array_equal(X, [[7], [9]])


@pytest.mark.parametrize("features", [["z"], [2], [-1], [True], [0.5], "auto"])
def test_bad_categorical_features(features):
    with pytest.raises(ValueError, match="categorical_features"):
        read_training(pd.DataFrame({"a": [1], "b": [2]}), features)


@containers
@pytest.mark.parametrize("gap", [[], [None]])
@pytest.mark.parametrize("other", [0.5, "text"])
def test_large_integers_never_merge_silently(make, gap, other):
    cells = [2**60, 2**60 + 1, *gap]
    columns = {"a": [other] * len(cells), "id": cells}
    if gap and make in (CONTAINERS["pandas"], CONTAINERS["pandas nullable"]):
        columns["id"] = pd.array(cells, dtype="Int64")
    with pytest.raises(ValueError, match=r"Column ('id'|1) .* merge"):
        read_training(make(columns))
    schema, matrix = read_training(make(columns), [1])
    assert_array_equal(matrix[:2, 1], [0, 1])
    assert_array_equal(schema.read(make(columns)), matrix)


@pytest.mark.parametrize(
    "cells",
    [
        np.array([2**60, 2**60 + 1]),
        np.array([2**64 - 1, 2**64 - 2], "u8"),
        np.datetime64("2024-01-01", "ns") + np.arange(2).astype("m8[ns]"),
        np.array([Decimal(1), Decimal("1.00000000000000000001")]),
        1 + np.arange(2) * np.finfo(np.longdouble).eps,
    ],
)
def test_other_values_that_would_merge(cells):
    if cells.dtype == np.longdouble and cells.dtype.itemsize == 8:
        pytest.skip("long double is float64 here")
    with pytest.raises(ValueError, match=r"Column 0 .* merge"):
        read_training(cells[:, None])


def test_large_integers_that_stay_apart_are_fine():
    assert_array_equal(read_training(np.array([[2**60 + 1], [2**61]]))[1], [[2.0**60], [2.0**61]])


def test_times_do_not_depend_on_unit_or_zone():
    moment = np.array([["2024-03-01"]], dtype="M8[D]")
    paris = pd.DataFrame({"t": [pd.Timestamp("2024-03-01 01:00", tz="Europe/Paris")]})
    tables = [moment.astype(f"M8[{unit}]") for unit in ("M", "h", "10s", "ms", "ns")]
    tables += [paris, paris.astype(object), pl.from_pandas(paris), pa.table(paris)]
    tables += [pd.DataFrame({"t": [pd.Period("2024-03")]})]
    for X in tables:
        assert read_training(X)[1][0, 0] == 1709251200e6


@pytest.mark.parametrize(
    ("cells", "error", "cause"),
    [
        ([1, np.inf], ValueError, "infinity"),
        ([1, 10**400], ValueError, "too large"),
        ([1j, 2], ValueError, "Complex"),
        ([[1], [2]], TypeError, "list"),
        ([1, dt.date.min], TypeError, "mixes"),
    ],
)
def test_unusable_columns_are_named(cells, error, cause):
    bad = pd.Series(cells, dtype=object if cause == "too large" else None)
    with pytest.raises(error, match=f"'bad'.*{cause}"):
        read_training(pd.DataFrame({"good": [1, 2], "bad": bad}))


def test_limits():
    with pytest.raises(ValueError, match="limit is 2,147,483,647"):
        read_training(np.broadcast_to(0, (2**31, 1)))
    with pytest.raises(ValueError, match="limit is 16,777,216"):
        read_training(np.broadcast_to(0, (1, 2**24 + 1)))
    X = np.arange(65536.0)[:, None]
    with pytest.raises(ValueError, match=r"Column 0 .* 65,535 levels"):
        read_training(X, [0])
    X[0] = NAN
    assert read_training(X, [0])[0].n_levels.tolist() == [65535]


def test_duplicate_names_and_lazy_tables_are_refused():
    with pytest.raises(ValueError, match="several columns named 'a'"):
        read_training(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(TypeError, match="collect"):
        read_training(pl.LazyFrame({"a": [1]}))


def test_ordered_numbers_keep_their_order_when_other_columns_are_listed():
    X = pd.DataFrame({"c": pd.Categorical([1, 2, 3], [3, 1, 2], ordered=True), "d": [5, 6, 7]})
    assert read_training(X, ["d"])[1][:, 0].tolist() == [1, 2, 0]
