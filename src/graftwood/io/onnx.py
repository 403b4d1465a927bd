"""Export a model as an ONNX graph."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from graftwood.estimators.access import constant_state
from graftwood.io.onnx_trees import ensemble_attributes
from graftwood.tables import Schema
from graftwood.tables.encoding import UNSEEN

if TYPE_CHECKING:
    import onnx

ML = "ai.onnx.ml"
OPSETS = {"": 21, ML: 5}


def to_onnx(model: Any) -> "onnx.ModelProto":
    """Convert a fitted classifier, or a regressor with constant leaves, to ONNX.

    The graph takes `X`, a float64 matrix with NaN for missing values. A categorical column whose
    levels are not all numbers is given as positions in `model.categories_`. A regressor's graph
    returns `prediction`; a classifier's returns `label` and `probabilities`.

    Parameters
    ----------
    model : a fitted tree or forest

    Returns
    -------
    onnx.ModelProto

    Raises
    ------
    ValueError
        If the model has surrogate splits, or leaves that are not constant.
    """
    from onnx import helper

    state = constant_state(model, "to_onnx")
    if any(tree.rules["n_surrogates"].any() for tree in state.ensemble.trees):
        raise ValueError("ONNX cannot express surrogate splits. Fit with missing='learn'.")

    graph = _Graph(type(model).__name__, state.schema.n_features)
    _, n_outputs, width = state.ensemble.trees[0].leaf_values.shape
    shape = [] if n_outputs == 1 else [n_outputs]
    attributes = ensemble_attributes(state.ensemble.trees)
    table, columns = _encode_levels(graph, state.schema)
    attributes["nodes_featureids"] = columns[attributes["nodes_featureids"]]
    graph.add("TreeEnsemble", [table], "sums", domain=ML, n_targets=n_outputs * width)
    graph.set_arrays(attributes)
    graph.add("Div", ["sums", np.array(float(len(state.ensemble.trees)))], "means")
    if state.classes is None:
        firsts = (np.arange(n_outputs) * width).reshape(shape)
        graph.add("Gather", ["means", firsts], "prediction", axis=1)
        graph.expose("prediction", np.dtype(np.float64), shape)
    else:
        labels, starts = _label_table(state.classes)
        graph.add("Reshape", ["means", np.array([-1, *shape, width])], "probabilities")
        graph.add("ArgMax", ["probabilities"], "class", axis=len(shape) + 1, keepdims=0)
        graph.add("Add", ["class", starts.reshape(shape)], "position")
        graph.add("Gather", [labels, "position"], "label")
        graph.expose("label", labels.dtype, shape)
        graph.expose("probabilities", np.dtype(np.float64), [*shape, width])

    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    result = helper.make_model_gen_version(
        graph.proto, opset_imports=opsets, producer_name="graftwood"
    )
    helper.set_model_props(result, {"columns": json.dumps(_describe_columns(state.schema))})
    return result


class _Graph:
    def __init__(self, name: str, n_features: int) -> None:
        from onnx import TensorProto, helper

        X = helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["n_rows", n_features])
        self.proto = helper.make_graph([], name, [X], [])

    def add(self, operator: str, inputs: list[str | NDArray], output: str, **options: Any) -> None:
        """Append a node. Its inputs are earlier outputs, and at most one constant."""
        from onnx import helper, numpy_helper

        constant = f"{output}_constant"
        for array in (each for each in inputs if not isinstance(each, str)):
            self.proto.initializer.append(numpy_helper.from_array(array, constant))
        names = [each if isinstance(each, str) else constant for each in inputs]
        self.proto.node.append(helper.make_node(operator, names, [output], **options))

    def set_arrays(self, arrays: dict[str, NDArray]) -> None:
        """Give the last node attributes that hold arrays."""
        from onnx import AttributeProto, helper, numpy_helper

        attributes = self.proto.node[-1].attribute
        for name, array in arrays.items():
            if array.dtype in (np.float64, np.uint8):
                attributes.append(helper.make_attribute(name, numpy_helper.from_array(array)))
            else:  # make_attribute would check the type of each of millions of integers
                attributes.add(name=name, type=AttributeProto.INTS, ints=array.astype(int).tolist())

    def expose(self, name: str, dtype: np.dtype, shape: list[int]) -> None:
        from onnx import helper

        kind = helper.np_dtype_to_tensor_dtype(dtype)
        self.proto.output.append(helper.make_tensor_value_info(name, kind, ["n_rows", *shape]))


def _numeric_levels(schema: Schema) -> dict[int, tuple]:
    """The levels of the categorical columns that a float64 input can hold as they are."""
    return {
        j: levels
        for j in schema.encodings
        if (levels := schema.levels(j))
        and all(not isinstance(level, str) and float(level) == level for level in levels)
    }


def _encode_levels(graph: _Graph, schema: Schema) -> tuple[str, NDArray[np.intp]]:
    """Append to X the codes of numeric levels. Return that table, and each feature's column."""
    columns = np.arange(schema.n_features)
    parts: list[str] = []
    for j, levels in _numeric_levels(schema).items():
        graph.add("Gather", ["X", np.array([j])], f"levels_{j}", axis=1)
        graph.add("LabelEncoder", [f"levels_{j}"], f"codes_{j}", domain=ML)
        unseen = UNSEEN if schema.kind(j) == "category" else np.nan
        graph.set_arrays(
            {
                "keys_tensor": np.array([*levels, np.nan]),
                "values_tensor": np.append(np.arange(len(levels)), np.nan),
                "default_tensor": np.array([unseen], np.float64),
            }
        )
        columns[j] = schema.n_features + len(parts)
        parts.append(f"codes_{j}")
    if not parts:
        return "X", columns
    graph.add("Concat", ["X", *parts], "table", axis=1)
    return "table", columns


def _label_table(classes: list[NDArray]) -> tuple[NDArray, NDArray[np.int64]]:
    """The labels of all outputs in one array, and where each output's start."""
    starts = np.cumsum([0, *map(len, classes[:-1])], dtype=np.int64)
    labels = [label for each in classes for label in each.tolist()]
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, dtype=object), starts
    table = np.array(labels)
    if table.dtype.kind not in "biuf" or any(each.dtype.kind in "mM" for each in classes):
        raise ValueError("ONNX needs class labels that are all strings or all numbers.")
    return table, starts


def _describe_columns(schema: Schema) -> list[dict[str, Any]]:
    """What a program that has only the graph needs in order to build its input."""
    numbers = _numeric_levels(schema)
    columns: list[dict[str, Any]] = []
    for j in range(schema.n_features):
        columns.append({"name": schema.name(j), "kind": schema.kind(j)})
        if schema.levels(j) and j not in numbers:
            columns[-1]["levels"] = schema.levels(j)
    return columns
