"""Numbers and times that a reader left as text."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from numpy.testing import assert_array_equal

from graftwood.tables import read_training

pytestmark = pytest.mark.filterwarnings("ignore:X .* feature names")

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "price": np.where(RNG.random(200) < 0.05, np.nan, RNG.normal(size=200).round(4) * 4096),
        "age": RNG.integers(18, 90, 200),
        "when": np.datetime64("2024-01-01", "s") + RNG.integers(10**7, size=200).astype("m8[s]"),
        "day": np.datetime64("2024-01-01") + RNG.integers(5, size=200).astype("m8[D]"),
        "town": RNG.choice(["Paris", "Rome"], 200),
    }
).round({"price": 2})
SCHEMA, MATRIX = read_training(CLEAN)


def rows(text):
    return list(csv.reader(io.StringIO(text)))[1:]


READERS = {
    "pandas": lambda text: pd.read_csv(io.StringIO(text)),
    "pandas text": lambda text: pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False),
    "pandas arrow": lambda text: pd.read_csv(io.StringIO(text), dtype_backend="pyarrow"),
    "polars": lambda text: pl.read_csv(text.encode(), infer_schema_length=None),
    "arrow": lambda text: pyarrow.csv.read_csv(io.BytesIO(text.encode())),
    "rows": rows,
    "array": lambda text: np.array(rows(text)),
    "bytes": lambda text: np.array(rows(text), "S"),
    "frame of rows": lambda text: pd.DataFrame(rows(text), columns=CLEAN.columns),
    "dicts": lambda text: list(csv.DictReader(io.StringIO(text))),
}


@pytest.mark.parametrize("mark", ["", " ", "NA", "?", "n/a", "NULL", "-"])
@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_every_reader_of_a_file_gives_the_clean_table(read, mark):
    X = read(CLEAN.to_csv(index=False, na_rep=mark))
    schema, matrix = read_training(X)
    assert schema.encodings == SCHEMA.encodings
    for result in matrix, schema.read(CLEAN), SCHEMA.read(X), SCHEMA.read(X[:200]):
        assert_array_equal(result, MATRIX)
    assert_array_equal(SCHEMA.read(X[:3]), MATRIX[:3])


def column(cells, **options):
    schema, matrix = read_training(pd.DataFrame({"c": cells}), **options)
    return schema, matrix[:, 0]


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3"],
        ["True", "False"],
        [f"{i:05}" for i in range(300)],
        [str(2**60 + i) for i in range(300)],
        [*map(str, range(1, 23)), "X", "Y"] * 9,
        ["NA", "ZA", "None"],
        ["1_1", "1_2"],
        [f"id{i}" for i in range(300)],
        [f"EUR{i}" for i in range(300)],
        [f"{i}A" for i in range(300)],
        [f"10.0.{i // 9}.{i % 9}" for i in range(300)],
        [f"555-123-{i:04}" for i in range(300)],
        [f"{i} High Street" for i in range(300)],
        ["01/02/2024", "01/03/2024"],
        pd.Categorical([str(i / 7) for i in range(300)]),
        pd.Categorical(["", "2024-01-01"]),
    ],
    ids=lambda cells: cells[-1],
)
def test_codes_and_declared_columns_stay_categories(cells):
    assert column(cells)[0].levels(0) == tuple(sorted(set(cells)))


DAYS = pd.date_range("2024-01-01 09:30", periods=300)


@pytest.mark.parametrize(
    "cells",
    [
        *(
            [form.format(1234.5 + 7 * i) for i in range(-200, 100)]
            for form in ("{:,.2f}", "${:.2f}", "{:.1f}%", "{:.1f} kg", "{:.1f}cm")
        ),
        *(
            [form.format(i) for i in range(300)]
            for form in ("{}kg", "USD {}", "{}_000", "1.{}D+02")
        ),
        [f"{1950 + i // 4}Q{1 + i % 4}" for i in range(200)],
        [f"{2010 + i // 50}-W{1 + i % 50:02}" for i in range(200)],
        [f"{i},5" for i in range(300)],
        [*(str(i / 7) for i in range(300)), "<0.1"],
        [*(i / 7 for i in range(300)), "pending"],
        [*DAYS.astype(str), "2024-02-30"],
        *(
            DAYS.strftime(form).tolist()
            for form in (
                "%d/%m/%Y",
                "%m/%d/%y %I:%M %p",
                "%d.%m.%Y %H:%M:%S",
                "%Y/%m/%d",
                "%Y%m%dT%H%M%S",
                "%d%b%Y:%H:%M:%S",
                "%d/%b/%Y:%H:%M:%S +0000",
                "%d-%b-%Y",
                "%B %d, %Y",
                "%a, %d %b %Y %H:%M:%S GMT",
                "%a %b %d %H:%M:%S %Y",
            )
        ),
        (DAYS - DAYS[0] + pd.Timedelta("1h")).astype(str).tolist(),
    ],
    ids=lambda cells: cells[-1],
)
def test_what_would_take_a_guess_is_refused_unless_it_is_named(cells):
    with pytest.raises(ValueError, match=r"Column 'c'.* as text, but '.*categorical_features"):
        column(cells)
    assert len(column(cells, categorical_features=["c"])[0].levels(0)) == len(cells)


def test_times_as_text():
    schema, values = column(["1970-01-01T09:00:01+09:00", "1970-01-01 00:00:02Z", "NaT"])
    assert_array_equal(values, [1e6, 2e6, np.nan])
    assert schema.encodings[0].zoned
    assert_array_equal(column(["00:00:01", "01:00"])[1], [1e6, 36e8])
    with pytest.raises(ValueError, match="with and without a time zone"):
        column(["2024-01-01 00:00Z", "2024-01-01 00:00"])


def test_numbers_among_marks_are_not_codes():
    for cells in [7, "?", 5], ["7", "NA", "5"]:
        assert_array_equal(column(cells)[1], [7, np.nan, 5])


def test_codes_must_be_fewer_where_nothing_was_parsed():
    X = pd.DataFrame({"count": range(16), "code": [1, 2, 3, 4] * 4}).astype(str)
    assert read_training(X)[0].n_levels.tolist() == [0, 4]
    assert read_training(X.assign(x=0.5))[0].n_levels.tolist() == [16, 4, 0]


def test_blank_text_is_missing():
    assert_array_equal(column(["b", "", " ", "a"])[1], [1, np.nan, np.nan, 0])
    assert column(["NA", "NA"])[0].kind(0) == "empty"


def test_text_in_a_numeric_column_is_quoted_at_prediction():
    with pytest.raises(ValueError, match=r"'price'.* held numbers .* the text '1,5'"):
        SCHEMA.read(CLEAN.assign(price="1,5"))


NAIVE = pd.DataFrame({"t": pd.to_datetime(["2024-01-01 09:00", None])})
TOKYO = NAIVE.assign(t=NAIVE["t"].dt.tz_localize("Asia/Tokyo"))


@pytest.mark.parametrize("named", ["from_dtype", ["t"]])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table, lambda X: X.astype("O")])
def test_times_with_and_without_a_zone_are_not_compared(make, named):
    for fitted, given in (TOKYO, NAIVE), (NAIVE, TOKYO):
        schema, _ = read_training(make(fitted), named)
        with pytest.raises(ValueError, match=r"'t'.* time zone in fit"):
            schema.read(make(given))
        assert np.isnan(schema.read(make(given[1:]))).all()


def test_a_null_stands_for_the_commonest_word_that_a_reader_may_have_dropped():
    schema, codes = column(["yes", "None", "n/a", "n/a", "no"])
    assert schema.read(pd.DataFrame({"c": [None]})) == codes[2]
