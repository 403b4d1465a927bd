"""A model in the bytes of the model format, which files and pickles share."""

import copy
from dataclasses import MISSING, fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from graftwood.codec.archive import Json, ModelFileError, Reader, Writer, reading, require, whole
from graftwood.codec.criterion_pickling import pickle_apart
from graftwood.codec.ensembles import decode_ensemble, encode_ensemble
from graftwood.codec.leaves import check_extras, check_leaf, decode_leaf, encode_leaf, restore_leaf
from graftwood.codec.migration import migrate, migrate_parameters
from graftwood.codec.values import decode_value, encode_value
from graftwood.estimators.fitted import Fitted, remembered
from graftwood.tables import Schema


class Pickling:
    """Pickles hold what was fitted in the model format, and all other attributes as they are."""

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__.copy()
        for name in {"criterion", "splitter"} & set(state):
            state[name] = pickle_apart(state[name])
        if "_fitted" in state:
            state["_fitted"] = encode_model(self)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        cls = built_in_class(self)
        for name, value in _up_to_date(cls, state).items():
            # A subclass may have put a class attribute of its own in place of a default.
            if name in state or getattr(type(self), name) is getattr(cls, name):
                self.__dict__[name] = value
        if "_fitted" in state:
            content, unheld = state["_fitted"]
            with reading():
                _, self._fitted = _decode(cls, Reader(content), unheld)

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


def _up_to_date(cls: Any, saved: dict[str, Any]) -> dict[str, Any]:
    defaults = {each.name: each.default for each in fields(cls) if each.default is not MISSING}
    return migrate_parameters(saved, defaults)


def encode_model(model: Any) -> tuple[bytes, dict[str, Any]]:
    """Return the bytes, and the fields of `Fitted` that they lack for being users' objects."""
    cls, writer = built_in_class(model), Writer()
    parameters = {each.name: getattr(model, each.name) for each in fields(cls) if each.init}
    header: Json = {
        "estimator": cls.__name__,
        "parameters": {name: encode_value(value, writer, []) for name, value in parameters.items()},
        "fitted": None,
    }
    unheld: dict[str, Any] = {}
    if model.__sklearn_is_fitted__():
        header["fitted"], unheld = _encode_fitted(model._fitted, parameters, writer)
    return writer.finish(header), unheld


def _encode_fitted(
    fitted: Fitted, parameters: dict[str, Any], writer: Writer
) -> tuple[Json, dict[str, Any]]:
    users_objects: dict[str, list[Any]] = {"classes": [], "leaf": []}
    entry = {
        "schema": fitted.schema.to_json(),
        "classes": encode_value(fitted.classes, writer, users_objects["classes"]),
        "leaf": encode_leaf(fitted.leaf, writer, users_objects["leaf"]),
        "max_features": fitted.max_features,
        "trees": encode_ensemble(fitted.ensemble, parameters, writer),
        "extras": {name: writer.array(array) for name, array in fitted.extras.items()},
    }
    return entry, {name: getattr(fitted, name) for name in users_objects if users_objects[name]}


def decode_model(cls: Any, reader: Reader, given: dict[str, Any]) -> Any:
    """The model in a file, with the `given` parameters in place of those that were saved."""
    with reading():
        saved, fitted = _decode(cls, reader, {})
        model = cls(**saved)
        require(not fitted or is_classifier(model) == bool(fitted.classes), "its task is unclear")
    model.set_params(**given)
    if fitted is not None:
        model._fitted = replace(fitted, leaf=restore_leaf(fitted.leaf, model, fitted.schema))
    return model


def check_readable(cls: Any, content: bytes) -> None:
    """Raise now, while the model is still in memory, what a later `load` would."""
    try:
        with reading():
            _decode(cls, Reader(content), {})
    except ModelFileError as error:
        raise ValueError(
            f"This model cannot be saved, as it would not load again: {error.__cause__}"
        ) from error


def _decode(cls: Any, reader: Reader, unheld: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """The parameters, and the `Fitted` or None."""
    header = reader.header
    saved = {name: decode_value(each, reader) for name, each in header["parameters"].items()}
    saved = _up_to_date(cls, saved)
    return saved, None if header["fitted"] is None else _decode_fitted(reader, unheld, saved)


def _decode_fitted(reader: Reader, unheld: dict[str, Any], saved: dict[str, Any]) -> Fitted:
    migrate(reader.header)
    entry = reader.header["fitted"]
    schema = Schema.from_json(entry["schema"])
    classes = unheld.get("classes") or decode_value(entry["classes"], reader)
    require(classes is None or (type(classes) is list and classes), "labels are amiss")
    for labels in classes or ():
        require(type(labels) is np.ndarray and labels.ndim == 1 and len(labels), "labels are amiss")
    ensemble = decode_ensemble(entry["trees"], reader, schema, remembered(saved))
    leaf = unheld.get("leaf") or decode_leaf(entry["leaf"], reader)
    check_leaf(leaf, ensemble.trees[0], schema, [len(labels) for labels in classes or ()])
    max_features = whole(entry["max_features"], "max_features", 1, schema.n_features)
    extras = {name: reader.array(each) for name, each in entry["extras"].items()}
    check_extras(leaf, ensemble.trees[0], extras)
    return Fitted(schema, classes, leaf, ensemble, max_features, extras)
