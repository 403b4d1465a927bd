"""The kinds of leaf, and what each of them needs of the trees."""

import copy
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graftwood.codec.archive import Json, Reader, Writer, require
from graftwood.codec.placeholders import Placeholder, describe
from graftwood.codec.values import decode_value, encode_value
from graftwood.leaves import (
    BlendedPolynomial,
    ClassShares,
    Custom,
    Distribution,
    Leaf,
    LeafModel,
    Mean,
    Median,
    Polynomial,
)
from graftwood.leaves.choosing import default_leaf
from graftwood.tables import Schema
from graftwood.tree import Tree

LEAVES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (ClassShares, Mean, Median, Distribution, Polynomial, BlendedPolynomial, Custom)
}


def encode_leaf(leaf: Any, writer: Writer, unheld: list[Any]) -> Json:
    values = {each.name: getattr(leaf, each.name) for each in fields(leaf)}
    return [type(leaf).__name__, {k: encode_value(v, writer, unheld) for k, v in values.items()}]


def decode_leaf(entry: Json, reader: Reader) -> LeafModel:
    """A user's leaf comes back as a `Custom` that holds a placeholder."""
    name, values = entry
    leaf = LEAVES[name](**{key: decode_value(value, reader) for key, value in values.items()})
    require(name != "Custom" or isinstance(leaf.leaf, Placeholder), "its leaf has no name")
    return leaf


def check_leaf(leaf: LeafModel, tree: Tree, schema: Schema, n_classes: list[int]) -> None:
    """`n_classes` has an entry for each output of a classifier, and none for a regressor."""
    fits = leaf.could_store(tree.leaf_values.shape[1:], schema.n_features, n_classes)
    require(fits, "its leaves do not suit its task, its features or their stored values")


def check_extras(leaf: LeafModel, tree: Tree, extras: dict[str, NDArray]) -> None:
    require(all(array.dtype.kind in "biuf" for array in extras.values()), "a result is no number")
    if leaf.needs_y:
        y = extras["y"]
        require(y.dtype == np.float64 and y.shape[1:] == (tree.n_outputs,), "its y is amiss")


def restore_leaf(leaf: LeafModel, model: Any, schema: Schema) -> LeafModel:
    """Put the model's leaf, or its criterion's, in the place of a placeholder."""
    if not isinstance(leaf, Custom):
        return leaf
    model = model._for_table(schema)
    given = getattr(model, "leaf", None)
    if given is None:
        given = default_leaf(model._criterion())
    if not isinstance(given, Leaf) or _identity(describe(given)) != _identity(describe(leaf.leaf)):
        raise ValueError(
            f"This model predicts with your own leaf, {describe(leaf.leaf).call}, and model files "
            "hold no code. Pass that leaf, as load(path, leaf=...). "
            f"Got leaf={None if isinstance(given, Placeholder) else given!r}."
        )
    return replace(leaf, leaf=copy.deepcopy(given))


def _identity(leaf: Placeholder) -> bytes:
    """The class's name without its module, since it may have moved, and its parameters."""
    writer = Writer()
    parameters = encode_value(leaf.parameters, writer, [])
    return writer.finish({"leaf": [leaf.name.rpartition(".")[2], parameters]})
