"""A model in the bytes of the model format, which files and pickles share."""

import copy
from dataclasses import fields
from typing import Any, Self

import numpy as np

from graftwood.codec.archive import Json, Reader, Writer, reading, require, whole
from graftwood.codec.criterion_pickling import pickle_apart
from graftwood.codec.ensembles import decode_ensemble, encode_ensemble
from graftwood.codec.leaves import check_extras, check_leaf, decode_leaf, encode_leaf
from graftwood.codec.values import decode_value, encode_value
from graftwood.estimators.fitted import Fitted
from graftwood.tables import Schema


class Pickling:
    """Pickles hold what was fitted in the model format, and all other attributes as they are."""

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__.copy()
        if "criterion" in state:
            state["criterion"] = pickle_apart(state["criterion"])
        if "_fitted" in state:
            state["_fitted"] = encode_model(self)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_fitted" in state:
            content, unheld = state["_fitted"]
            with reading():
                self._fitted = decode_fitted(Reader(content), unheld)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = type(self).__new__(type(self))
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin


def built_in_class(model: Any) -> Any:
    """The model's class, or the nearest of ours that it derives from."""
    return next(cls for cls in type(model).__mro__ if cls.__module__.startswith("graftwood."))


def encode_model(model: Any) -> tuple[bytes, dict[str, Any]]:
    """Return the bytes, and the fields of `Fitted` that they lack for being users' objects."""
    cls, writer = built_in_class(model), Writer()
    header: Json = {
        "estimator": cls.__name__,
        "parameters": {
            field.name: encode_value(getattr(model, field.name), writer, [])
            for field in fields(cls)
            if field.init
        },
        "fitted": None,
    }
    unheld: dict[str, Any] = {}
    if model.__sklearn_is_fitted__():
        header["fitted"], unheld = _encode_fitted(model._fitted, writer)
    return writer.finish(header), unheld


def _encode_fitted(fitted: Fitted, writer: Writer) -> tuple[Json, dict[str, Any]]:
    users_objects: dict[str, list[Any]] = {"classes": [], "leaf": []}
    entry = {
        "schema": fitted.schema.to_json(),
        "classes": encode_value(fitted.classes, writer, users_objects["classes"]),
        "leaf": encode_leaf(fitted.leaf, writer, users_objects["leaf"]),
        "max_features": fitted.max_features,
        "trees": encode_ensemble(fitted.ensemble, writer),
        "extras": {name: writer.array(array) for name, array in fitted.extras.items()},
    }
    return entry, {name: getattr(fitted, name) for name in users_objects if users_objects[name]}


def decode_fitted(reader: Reader, unheld: dict[str, Any]) -> Fitted:
    entry = reader.header["fitted"]
    schema = Schema.from_json(entry["schema"])
    classes = unheld.get("classes") or decode_value(entry["classes"], reader)
    require(classes is None or (type(classes) is list and classes), "labels are amiss")
    for labels in classes or ():
        require(type(labels) is np.ndarray and labels.ndim == 1 and len(labels), "labels are amiss")
    ensemble = decode_ensemble(entry["trees"], reader, schema)
    leaf = unheld.get("leaf") or decode_leaf(entry["leaf"], reader)
    check_leaf(leaf, ensemble.trees[0], schema, [len(labels) for labels in classes or ()])
    max_features = whole(entry["max_features"], "max_features", 1, schema.n_features)
    extras = {name: reader.array(each) for name, each in entry["extras"].items()}
    check_extras(leaf, ensemble.trees[0], extras)
    return Fitted(schema, classes, leaf, ensemble, max_features, extras)
