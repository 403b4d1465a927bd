import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from specimens import assert_same_bits

from graftwood import packing
from graftwood.codec.archive import Reader, Writer

DTYPES = ["?", "u1", "u2", "u4", "i4", "i8", "f4", "f8", "U3", "S2", "M8[ns]", "m8[D]"]


def round_trip(array):
    writer = Writer()
    content = writer.finish({"array": writer.array(array)})
    reader = Reader(content)
    return reader.array(reader.header["array"]), content


def as_documented(content):
    """Read the array by the manual's description alone."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entry, data = json.loads(archive.read("model.json"))["array"], archive.read("arrays.bin")
    n, bits, start = int(np.prod(entry["shape"])), entry["bits"], entry["offset"]
    middle = start + (8 * (-(-n * bits // 64) + 1) if bits else 0)
    literals = iter(np.frombuffer(data, entry["dtype"], entry["literals"], middle))
    stream, top = int.from_bytes(data[start:middle], "little"), 2**bits - 1
    codes = [stream >> (i * bits) & top for i in range(n)]
    values = [next(literals) if entry["literals"] and code == top else code for code in codes]
    return np.array(values, entry["dtype"]).reshape(entry["shape"])


@settings(derandomize=True, deadline=None)
@given(arrays(st.sampled_from(DTYPES), array_shapes(min_dims=0, min_side=0, max_side=9)))
def test_any_array_comes_back_bit_for_bit(array):
    assert_same_bits(round_trip(array)[0], array)
    assert_same_bits(round_trip(array.T)[0], array.T)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i4", "f8"])
@pytest.mark.parametrize("n_odd", [0, 1, 40])
def test_every_width_of_code(dtype, n_odd):
    rng = np.random.default_rng(0)
    odd = [-0.0, np.nan, np.inf, 0.5, -1, 2.0**31, 5e-324]
    if dtype != "f8":
        odd = [np.iinfo(dtype).max, np.iinfo(dtype).min]
    for n_bits in range(1, min(32, 8 * np.dtype(dtype).itemsize)):
        array = rng.integers(0, 2**n_bits, 1000 + n_bits).astype(dtype)
        array[-1] = 2**n_bits - 1
        array[rng.choice(1000, n_odd)] = rng.choice(np.array(odd, dtype), n_odd)
        copy, content = round_trip(array)
        assert_same_bits(copy, array)
        assert_same_bits(as_documented(content), array)
        assert len(content) < 400 + len(array) * (n_bits + 1) / 8 + 8 * n_odd


def test_an_array_cannot_be_read_more_often_than_the_file_pays_for():
    reader = Reader(round_trip(np.arange(100) / 7)[1])
    reader.array(reader.header["array"])
    with pytest.raises(ValueError, match="out of bounds"):
        reader.array(reader.header["array"])


@pytest.mark.parametrize("n_bits", range(1, 32))
def test_codes_are_compared_with_a_limit_while_packed(n_bits):
    rng = np.random.default_rng(n_bits)
    values = rng.integers(2**n_bits, size=130, dtype=np.uint32) >> rng.integers(3, size=130)
    codes = packing.pack(values.astype(np.uint32), n_bits)[1]
    for start, last in np.sort(rng.integers(130, size=(40, 2))):
        highest = int(values[start : last + 1].max())
        assert packing.are_below(codes, n_bits, start, last + 1, highest + 1)
        assert not highest or not packing.are_below(codes, n_bits, start, last + 1, highest)
