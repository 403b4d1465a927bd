"""Export a model as an ONNX graph."""

import json
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from graftwood.estimators import checks
from graftwood.estimators.access import constant_state
from graftwood.estimators.fitted import Fitted, FittedAttributes
from graftwood.io.onnx.columns import Source, append_ranks, encode_columns, encode_matrix, is_text
from graftwood.io.onnx.ensemble import add_ensemble
from graftwood.io.onnx.graph import Graph
from graftwood.io.onnx.node_lists import add_node_lists
from graftwood.tables import Schema

if TYPE_CHECKING:
    import onnx

OPSET, ML_OPSET = 21, 5

#: onnxruntime loads a tree by recursion, and a much deeper one overflows its stack.
MAX_DEPTH = 5_000


def to_onnx(model: Any, *, inputs: Literal["matrix", "columns"] = "matrix") -> "onnx.ModelProto":
    """Convert a fitted classifier, or a regressor with constant leaves, to ONNX.

    A regressor's graph returns `prediction`; a classifier's returns `label` and `probabilities`.
    For a pipeline or a calibrated classifier around the model, use `skl2onnx.to_onnx`.

    Parameters
    ----------
    model : estimator
        A fitted tree or forest.
    inputs : {"matrix", "columns"}, default="matrix"
        With "matrix", the graph takes `X`, in float64 with NaN for missing values. Text is given
        as positions in `model.categories_`. With "columns", it takes a vector for each column, by
        name: strings for text, with "" for missing values, and float64 for the rest.

    Returns
    -------
    onnx.ModelProto

    Raises
    ------
    ValueError
        If the model has surrogate splits or leaves that are not constant, or is too large.

    Examples
    --------
    >>> from graftwood import DecisionTreeRegressor, to_onnx
    >>> rows = [{"town": "Paris", "area": 30.0}, {"town": "Rome", "area": 55.0}]
    >>> tree = DecisionTreeRegressor().fit(rows, [9.0, 7.0])
    >>> [each.name for each in to_onnx(tree, inputs="columns").graph.input]
    ['town', 'area']
    """
    from onnx import helper

    checks.option("inputs", inputs, ("matrix", "columns"))
    if isinstance(model, BaseEstimator) and not isinstance(model, FittedAttributes):
        raise TypeError(
            f"to_onnx takes a graftwood model; got a {type(model).__name__}. For a pipeline or a "
            "calibrated classifier around one, use skl2onnx.to_onnx."
        )
    state = exportable_state(model)
    schema, graph = state.schema, Graph(type(model).__name__, OPSET, ML_OPSET)
    if inputs == "matrix":
        table = encode_matrix(graph, schema, graph.input("X", np.float64, [schema.n_features]))
    else:
        table = encode_columns(graph, schema, _column_inputs(graph, schema))

    means = add_means(graph, state, table)
    _, n_outputs, width = state.ensemble.trees[0].leaf_values.shape
    shape = [] if n_outputs == 1 else [n_outputs]
    if state.classes is None:
        graph.output("prediction", add_prediction(graph, state, means, shape), np.float64, shape)
    else:
        labels, starts = label_table(state.classes)
        probabilities = graph.add("Reshape", means, np.array([-1, *shape, width]))
        best = graph.add("ArgMax", probabilities, axis=len(shape) + 1, keepdims=0)
        label = graph.add("Gather", labels, graph.add("Add", best, starts.reshape(shape)))
        graph.output("label", label, labels.dtype, shape)
        graph.output("probabilities", probabilities, np.float64, [*shape, width])

    result = graph.model()
    helper.set_model_props(result, {"columns": json.dumps(_describe_columns(schema))})
    return result


def exportable_state(model: Any) -> Fitted:
    state = constant_state(model, "to_onnx")
    for tree in state.ensemble.trees:
        if tree.rules["n_surrogates"].any():
            raise ValueError("ONNX cannot express surrogate splits. Fit with missing='learn'.")
        if tree.n_leaves > MAX_DEPTH and tree.max_depth > MAX_DEPTH:
            raise ValueError(
                f"A tree has a depth of {tree.max_depth:,}, and ONNX runtimes may crash beyond "
                f"{MAX_DEPTH:,}. Fit with a smaller max_depth."
            )
    return state


def add_means(graph: Graph, state: Fitted, table: str) -> str:
    """Add the float64 means of the trees' flattened leaf values."""
    trees, table = append_ranks(graph, state.schema, state.ensemble.trees, table)
    n_targets = trees[0].leaf_values[0].size
    if graph.ml_opset >= ML_OPSET:
        sums = add_ensemble(graph, table, trees, n_targets)
    else:
        sums = graph.cast(add_node_lists(graph, table, trees, n_targets), np.float64)
    return graph.add("Div", sums, np.array(float(len(trees))))


def add_prediction(graph: Graph, state: Fitted, means: str, shape: list[int]) -> str:
    _, n_outputs, width = state.ensemble.trees[0].leaf_values.shape
    return graph.add("Gather", means, (np.arange(n_outputs) * width).reshape(shape), axis=1)


def label_table(classes: list[NDArray]) -> tuple[NDArray, NDArray[np.int64]]:
    """The labels of all outputs in one array, and where each output's start."""
    starts = np.cumsum([0, *map(len, classes[:-1])], dtype=np.int64)
    labels = [label for each in classes for label in each.tolist()]
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, dtype=object), starts
    table = np.array(labels)
    if table.dtype.kind not in "biuf" or any(each.dtype.kind in "mM" for each in classes):
        raise ValueError("ONNX needs class labels that are all strings or all numbers.")
    return table, starts


def _column_inputs(graph: Graph, schema: Schema) -> list[Source]:
    names = schema.names or [f"x{j}" for j in range(schema.n_features)]
    if "" in names:
        raise ValueError(f"Column {names.index('')} has an empty name, which ONNX does not allow.")
    texts = [is_text(schema, j) for j in range(schema.n_features)]
    for name, text in zip(names, texts, strict=True):
        graph.input(name, object if text else np.float64, [])
    return [
        Source(graph.add("Unsqueeze", name, np.array([1])), text)
        for name, text in zip(names, texts, strict=True)
    ]


def _describe_columns(schema: Schema) -> list[dict[str, Any]]:
    """What a program that has only the graph needs in order to build its input."""
    columns: list[dict[str, Any]] = []
    for j in range(schema.n_features):
        columns.append({"name": schema.name(j), "kind": schema.kind(j)})
        if schema.levels(j) and is_text(schema, j):
            columns[-1]["levels"] = schema.levels(j)
    return columns
