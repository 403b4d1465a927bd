"""A damaged file gets a `ModelFileError`. One that passes for a model never crashes anything."""

import copy
import io
import json
import pickle
import sys
import tracemalloc
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from specimens import RECIPES, X, assert_same_fit, fitted, load

import graftwood as gw
from graftwood.ensemble import Ensemble
from graftwood.ensemble.row_leaves import RowLeaves
from graftwood.estimators.pickling import encode_model

seeded = settings(derandomize=True, deadline=None, max_examples=300)
names = st.sampled_from([name for name in RECIPES if not name.startswith("users_")])
model_of = cache(fitted)


@cache
def content_of(name):
    return encode_model(model_of(name))[0]


def parts_of(name):
    with zipfile.ZipFile(io.BytesIO(content_of(name))) as archive:
        return json.loads(archive.read("model.json")), bytearray(archive.read("arrays.bin"))


def zipped(header, arrays, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("model.json", json.dumps(header))
        archive.writestr("arrays.bin", bytes(arrays))
    return file.getvalue()


@pytest.fixture(scope="module")
def loads(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "model.gw"

    def loads(content):
        path.write_bytes(content)
        return load(path)

    return loads


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def load_and_use(loads, content):
    tracemalloc.start()
    try:
        model = loads(content)
    except gw.ModelFileError:
        return
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1_000_000
    if not model.__sklearn_is_fitted__():
        return
    model.n_jobs = None
    with warnings.catch_warnings(action="ignore"):
        for tree in model._fitted.ensemble.trees:
            assert tree.n_node_samples[0] == tree.leaf_sizes.sum()
            assert len(tree.value) == len(tree.node_depths) == len(tree.threshold)
        for method in model.predict, model.decision_path, model.predict_weights:
            with suppress(ValueError):  # the columns or the sample may no longer match
                method(X)


@seeded
@given(names, st.data())
def test_truncation(loads, name, data):
    content = content_of(name)
    with pytest.raises(gw.ModelFileError, match="not an intact graftwood model"):
        loads(content[: data.draw(st.integers(0, len(content) - 1))])


@seeded
@given(names, st.data(), st.integers(1, 255))
def test_an_altered_byte_is_noticed_unless_it_means_nothing(loads, name, data, change):
    content = bytearray(content_of(name))
    position = data.draw(st.integers(-len(content), -1) | st.integers(-150, 40))
    content[position] ^= change
    with suppress(gw.ModelFileError):  # what is left is the like of a zip entry's date
        model = loads(content)
        assert_same_fit(model, model_of(name))
        assert repr(model) == repr(model_of(name))


@seeded
@given(names, st.randoms(use_true_random=True))
def test_altered_arrays_with_a_right_checksum(loads, name, random):
    header, arrays = parts_of(name)
    for _ in range(random.randint(1, 3)):
        arrays[random.randrange(len(arrays))] ^= 1 << random.randrange(8)
    load_and_use(loads, zipped(header, arrays))


@settings(seeded, max_examples=600)
@given(names, st.randoms(use_true_random=True))
def test_an_altered_header_with_a_right_checksum(loads, name, random):
    header, arrays = parts_of(name)
    container, key = random.choice(list(places(header["fitted"])))
    other, other_key = random.choice(list(places(header)))
    odd = [None, -1, 0, 1, 8, 99, 2**40, 0.5, "<f8", "|O", [], {}, copy.deepcopy(other[other_key])]
    container[key] = random.choice(odd)
    load_and_use(loads, zipped(header, arrays))


@pytest.mark.parametrize(
    ("field", "position", "value", "message"),
    [
        ("is_split", 0, False, "do not form a tree"),
        ("is_split", -1, True, "do not form a tree"),
        ("feature", 0, 5, "feature 5, of 5"),
        ("feature", -1, -1, "feature -1"),
        ("flags", 0, 8, "unknown flags"),
        ("n_surrogates", 0, 200, "surrogate"),
        ("n_levels", -1, 9, "rules do not match|levels"),
        ("levels", 0, 4, "levels that are unknown"),
        ("leaf_sizes", 0, -1, "impossible sizes"),
        ("leaf_sizes", 0, 2**31 - 1, "impossible sizes"),
        ("leaves", 0, 200, "leaf that does not exist"),
    ],
)
def test_each_kind_of_index_is_checked(loads, field, position, value, message):
    model = copy.copy(model_of("tree_classifier"))
    [fitted_tree] = model._fitted.ensemble.fitted_trees
    arrays = {
        name: np.array(getattr(fitted_tree.tree, name)) for name in ("is_split", "rules", "levels")
    }
    arrays |= {
        "leaf_sizes": fitted_tree.tree.leaf_sizes.copy(),
        "leaves": fitted_tree.leaves.copy(),
    }
    (arrays if field in arrays else arrays["rules"])[field][position] = value
    fitted_tree = fitted_tree._replace(
        row_leaves=fitted_tree.row_leaves._replace(codes=arrays.pop("leaves")),
        tree=replace(fitted_tree.tree, **arrays),
    )
    model._fitted = replace(model._fitted, ensemble=Ensemble([fitted_tree]))
    with pytest.raises(gw.ModelFileError, match=message):
        loads(encode_model(model)[0])
    with pytest.raises(gw.ModelFileError, match=message):
        pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(("tree", "row"), [(0, 0), (1, 0), (1, -1), (2, -1)])
def test_row_leaves_that_stay_packed_are_checked(tree, row):
    rows = np.random.default_rng(0).normal(size=(17_000, 1))
    model = gw.RandomForestRegressor(3, max_leaf_nodes=7, random_state=0).fit(rows, rows[:, 0])
    fitted_trees = list(model._fitted.ensemble.fitted_trees)
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded._fitted.ensemble.fitted_trees[1].row_leaves.n_foreign
    assert encode_model(loaded) == encode_model(model)
    leaves = fitted_trees[tree].leaves.copy()
    leaves[row] = 7
    fitted_trees[tree] = fitted_trees[tree]._replace(row_leaves=RowLeaves(leaves, len(leaves)))
    model._fitted = replace(model._fitted, ensemble=Ensemble(fitted_trees))
    with pytest.raises(gw.ModelFileError, match="leaf that does not exist"):
        pickle.loads(pickle.dumps(model))


def test_a_newer_format(loads):
    with pytest.raises(gw.ModelFileError, match=r"format 99.*upgrade"):
        loads(zipped({"format": "graftwood", "version": 99}, b""))


def test_other_files(loads):
    compressed = zipped(*parts_of("tree_classifier"), zipfile.ZIP_DEFLATED)
    for content in b"", b"a,b\n1,2\n", pickle.dumps([1]), zipped([], b""), compressed:
        with pytest.raises(gw.ModelFileError, match="not an intact graftwood model"):
            loads(content)


def test_names_in_a_file_are_never_imported(loads):
    header, arrays = parts_of("tree_classifier")
    header["parameters"]["criterion"] = {"users_criterion": ["colorsys.Mine", {"dict": []}]}
    sys.modules.pop("colorsys", None)
    assert loads(zipped(header, arrays)).criterion.placeholder.name == "colorsys.Mine"
    with pytest.raises(gw.ModelFileError, match="unknown"):
        loads(zipped(header | {"estimator": "colorsys.Mine"}, arrays))
    assert "colorsys" not in sys.modules
