"""A converter for skl2onnx, so that pipelines and calibrated classifiers around a model export."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from wrapt import register_post_import_hook

from graftwood.io.onnx.columns import Source, encode_columns, encode_matrix, is_text, take_column
from graftwood.io.onnx.export import add_means, add_prediction, exportable_state, label_table
from graftwood.io.onnx.graph import Graph
from graftwood.tables import Schema

#: The newest that skl2onnx accepts, and the oldest that has thresholds in float64.
ML_OPSET = 3

CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "nocl": [False],
}


def register_with_skl2onnx(estimators: Iterable[type]) -> None:
    """Register now if skl2onnx has been imported, or else as soon as it is."""

    def register(skl2onnx: Any) -> None:
        for cls in estimators:
            options = CLASSIFIER_OPTIONS if issubclass(cls, ClassifierMixin) else None
            skl2onnx.update_registered_converter(
                cls, f"Graftwood{cls.__name__}", _set_output_types, _convert, options=options
            )

    register_post_import_hook(register, "skl2onnx")


def _set_output_types(operator: Any) -> None:
    from skl2onnx.common import data_types as types

    state = exportable_state(operator.raw_operator)
    first = operator.inputs[0]
    is_double = isinstance(first.type, types.DoubleTensorType)
    floats = types.DoubleTensorType if is_double else types.FloatTensorType
    n_rows = first.get_first_dimension()
    if state.classes is None:
        operator.outputs[0].type = floats([n_rows, state.ensemble.trees[0].n_outputs])
        return
    if len(state.classes) > 1:
        raise ValueError("skl2onnx cannot hold a classifier of several outputs: use to_onnx.")
    labels, _ = label_table(state.classes)
    label_type = types.StringTensorType if labels.dtype == object else types.Int64TensorType
    operator.outputs[0].type = label_type([n_rows])
    operator.outputs[1].type = floats([n_rows, len(labels)])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    from skl2onnx.common.data_types import DoubleTensorType
    from skl2onnx.helpers.integration import add_onnx_graph

    state = exportable_state(operator.raw_operator)
    graph = Graph("graftwood", container.target_opset, ML_OPSET)
    means = add_means(graph, state, _read_inputs(graph, state.schema, operator.inputs))
    dtype = np.float64 if isinstance(operator.inputs[0].type, DoubleTensorType) else np.float32
    if state.classes is None:
        shape = [state.ensemble.trees[0].n_outputs]
        prediction = add_prediction(graph, state, means, shape)
        graph.output("prediction", graph.cast(prediction, dtype), dtype, shape)
    else:
        labels, _ = label_table(state.classes)
        labels = labels if labels.dtype == object else labels.astype(np.int64)
        best = graph.add("ArgMax", means, axis=1, keepdims=0)
        graph.output("label", graph.add("Gather", labels, best), labels.dtype, [])
        graph.output("probabilities", graph.cast(means, dtype), dtype, [len(labels)])
    add_onnx_graph(scope, operator, container, graph.model())


def _read_inputs(graph: Graph, schema: Schema, variables: list[Any]) -> str:
    """skl2onnx hands over one matrix, or the user's inputs, each of one column or more."""
    from skl2onnx.common.data_types import StringTensorType

    n_features = schema.n_features
    widths = [each.type.shape[1] if len(each.type.shape) > 1 else 1 for each in variables]
    widths = [n_features] if widths == [None] else widths
    if None in widths or sum(widths) != n_features:
        raise ValueError(f"The model takes {n_features} columns, but is given {widths}.")
    # The declared types are dropped when the graph joins skl2onnx's.
    names = [graph.input(f"input_{i}", np.float64, [width]) for i, width in enumerate(widths)]
    texts = [isinstance(each.type, StringTensorType) for each in variables]
    for j, text in enumerate(np.repeat(texts, widths).tolist()):
        if text != is_text(schema, j) and not (text and schema.levels(j)):
            held, given = ("numbers", "strings") if text else ("text", "numbers")
            raise ValueError(
                f"The model was fitted on {held} in {schema.name(j)!r}, but skl2onnx gives it "
                f"{given}. Declare an input for each column, or encode text earlier in a pipeline."
            )
    if texts == [False]:
        matrix = graph.add("Reshape", graph.cast(names[0], np.float64), np.array([-1, n_features]))
        return encode_matrix(graph, schema, matrix)
    sources = []
    for name, text, width in zip(names, texts, widths, strict=True):
        block = name if text else graph.cast(name, np.float64)
        block = graph.add("Reshape", block, np.array([-1, width]))
        sources += [Source(take_column(graph, block, j), text) for j in range(width)]
    return encode_columns(graph, schema, sources)
