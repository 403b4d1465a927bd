import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from survival.definitions import outcomes, table

from graftwood.survival import SurvivalTree

X, Y = table(40, decimals=0)
EVENT, TIME = Y["event"].copy(), Y["time"].copy()


def with_first(column, value):
    return [value, *column[1:].tolist()]


@pytest.mark.parametrize(
    "y",
    [
        np.rec.fromarrays([EVENT, TIME.astype("i2")], names="cens,days"),
        Y[["time", "event"]],
        np.c_[EVENT, TIME],
        np.c_[TIME, EVENT].astype(np.uint8),
        Y.tolist(),
        list(Y),
        {"a": TIME, "b": EVENT.tolist()},
        pd.DataFrame(Y, index=range(40, 0, -1)),
        pd.DataFrame(np.c_[TIME, EVENT]),
        pd.DataFrame(Y).convert_dtypes(),
        pd.DataFrame(Y).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame({"time_to_event": TIME, "status": pd.Categorical(EVENT * 1)}),
        pl.DataFrame({"time": TIME, "event": EVENT}),
        pa.table({"event": EVENT, "time": TIME}),
    ],
)
def test_any_form_of_y_gives_the_same_model(y):
    expected, found = (SurvivalTree(random_state=0).fit(X, each) for each in (Y, y))
    assert_array_equal(found.unique_times_, expected.unique_times_)
    assert_array_equal(found.predict(X), expected.predict(X))
    assert found.score(X, y) == expected.score(X, Y)


def test_types_or_names_tell_two_binary_columns_apart():
    y = outcomes(EVENT, TIME > 0)
    expected = SurvivalTree(random_state=0).fit(X, y).predict(X)
    for other in y[["time", "event"]].tolist(), {"time": y["time"], "died": EVENT * 1}:
        assert_array_equal(SurvivalTree(random_state=0).fit(X, other).predict(X), expected)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (None, "requires y"),
        (TIME, r"two columns.*shape \(40,\)"),
        ((EVENT, TIME), r"two columns.*shape \(2, 40\)"),
        (pd.DataFrame(Y).assign(start=0), "two columns.*'start'"),
        (Y[:30], "inconsistent numbers"),
        (Y[:0], "no rows"),
        ({"event": EVENT, "time": TIME[:30]}, "'time'.*inconsistent numbers"),
        (outcomes(EVENT, with_first(TIME, -2)), "'time' of y, is negative"),
        (outcomes(EVENT, with_first(TIME, np.nan)), "'time'.*missing"),
        (outcomes(EVENT, with_first(TIME, np.inf)), "'time'.*infinity"),
        (np.ma.masked_array(Y, [(False, True)] * 40), "'time'.*missing"),
        ({"event": with_first(EVENT, None), "time": TIME}, "'event'.*missing"),
        ({"event": EVENT, "time": TIME.astype("m8[D]")}, "'time'.*in a unit"),
        ({"status": EVENT + 1, "time": TIME}, "'status' of y, must be true or 1.*holds 1, 2"),
        ({"status": EVENT + 1, "time": (TIME > 0) * 1}, "'status' of y, must be true or 1"),
        ({"status": np.where(EVENT, "dead", "alive"), "time": TIME}, "'status'.*'(dead|alive)'"),
        ({"censored": ~EVENT, "time": TIME}, "unclear whether column 'censored'"),
        (np.c_[EVENT + 1, TIME], "unclear which column.*holds 1, 2"),
        (np.c_[EVENT, TIME > 0] * 1, "unclear which column"),
        ({"event": EVENT, "time": TIME > 0}, "unclear which column"),
        (outcomes(EVENT & False, TIME), "no event"),
    ],
)
def test_a_bad_y_is_refused_and_changes_nothing(y, cause):
    tree = SurvivalTree().fit(X, Y)
    before = tree.predict(X)
    with pytest.raises(ValueError, match=cause):
        tree.fit(X, y)
    assert_array_equal(tree.predict(X), before)
