import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from graftwood.tables import read_labels, read_sample_data, read_targets, read_weights

containers = pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        pd.Series,
        pd.array,
        pd.Categorical,
        pl.Series,
        pa.array,
        lambda y: np.array(y, object),
    ],
)


@containers
@pytest.mark.parametrize(
    "labels", [["b", "a", "b"], [7, -1, 7], [True, False, True], [2.0, 1.0, 2.0]]
)
def test_labels(make, labels):
    codes, (classes,) = read_labels(make(labels), 3)
    assert codes.tolist() == [[1], [0], [1]]
    assert classes.tolist() == [labels[1], labels[0]]
    assert type(classes.tolist()[0]) is type(labels[0])


@containers
@pytest.mark.parametrize("labels", [["b", None], [1, None], [0.0, np.nan]])
def test_missing_labels(make, labels):
    with pytest.raises(ValueError, match="NaN"):
        read_labels(make(labels), 2)


def test_each_output_has_its_own_classes():
    codes, classes = read_labels(pd.DataFrame({"a": ["y", "x"], "b": [3, 4]}), 2)
    assert codes.tolist() == [[1, 0], [0, 1]] and codes.flags.c_contiguous
    assert [c.tolist() for c in classes] == [["x", "y"], [3, 4]]


@pytest.mark.parametrize(
    ("y", "cause"),
    [([0.5, 1], "continuous"), ([1, "a"], "sorted"), (["a", np.nan], "NaN"), ([1], "inconsistent")],
)
def test_bad_labels(y, cause):
    with pytest.raises(ValueError, match=cause):
        read_labels(y, 2)


@containers
def test_targets(make):
    assert read_targets(make([1, 2]), 2).tolist() == [[1], [2]]
    with pytest.raises(ValueError, match="NaN"):
        read_targets(make([1, None]), 2)
    with pytest.raises(ValueError, match="must hold numbers"):
        read_targets(make(["a", "b"]), 2)


def test_masked_targets_are_missing():
    with pytest.raises(ValueError, match="NaN"):
        read_targets(np.ma.array([1, 2], mask=[0, 1]), 2)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1], "negative"),
        ([1, np.nan], "NaN"),
        ([1, np.inf], "infinity"),
        ([0, 0], "zero"),
        ([1e308, 1e308], "too large"),
        ([1], "shape"),
        ([[1], [1]], "shape"),
    ],
)
def test_bad_weights(weights, cause):
    with pytest.raises(ValueError, match=cause):
        read_weights(weights, 2)


def test_weights_and_sample_data():
    assert read_weights(None, 2) is None and read_sample_data(None, 2) is None
    assert read_weights(2, 2).tolist() == [2, 2]
    data = read_sample_data(pd.DataFrame({"a": [1, 2], "b": [np.nan, 4]}), 2)
    assert data.flags.c_contiguous
    assert_array_equal(data, [[1, np.nan], [2, 4]])
