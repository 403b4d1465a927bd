"""A converter for skl2onnx, so that pipelines and calibrated classifiers around a model export."""

from collections.abc import Iterable
from copy import copy
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from wrapt import register_post_import_hook

from graftwood.estimators.classifier import Classifier
from graftwood.io.onnx.calibration import add_calibration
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
        from sklearn.calibration import CalibratedClassifierCV

        for cls in estimators:
            options = CLASSIFIER_OPTIONS if issubclass(cls, ClassifierMixin) else None
            skl2onnx.update_registered_converter(
                cls, f"Graftwood{cls.__name__}", _set_output_types, _convert, options=options
            )
        # skl2onnx's own converter takes no text, and gives the sigmoid probabilities where
        # scikit-learn gives it log-odds. It still converts other libraries' classifiers.
        skl2onnx.update_registered_converter(
            CalibratedClassifierCV,
            skl2onnx.get_model_alias(CalibratedClassifierCV),
            _set_calibrated_types,
            _convert_calibrated,
            options=CLASSIFIER_OPTIONS | {"nocl": [True, False]},
        )

    register_post_import_hook(register, "skl2onnx")


def _set_output_types(operator: Any) -> None:
    state = exportable_state(operator.raw_operator)
    if state.classes is None:
        operator.outputs[0].type = _float_type(operator, state.ensemble.trees[0].n_outputs)
    elif len(state.classes) > 1:
        raise ValueError("skl2onnx cannot hold a classifier of several outputs: use to_onnx.")
    else:
        _set_classifier_types(operator)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    from skl2onnx.helpers.integration import add_onnx_graph

    state = exportable_state(operator.raw_operator)
    graph = Graph("graftwood", container.target_opset, ML_OPSET)
    means = add_means(graph, state, _read_inputs(graph, state.schema, operator.inputs))
    if state.classes is None:
        shape, dtype = [state.ensemble.trees[0].n_outputs], _float_dtype(operator)
        prediction = add_prediction(graph, state, means, shape)
        graph.output("prediction", graph.cast(prediction, dtype), dtype, shape)
    else:
        _add_classifier_outputs(graph, operator, means)
    add_onnx_graph(scope, operator, container, graph.model())


def _set_calibrated_types(operator: Any) -> None:
    from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes

    if _calibrates_ours(operator.raw_operator):
        _set_classifier_types(operator)
    else:
        calculate_linear_classifier_output_shapes(operator)


def _convert_calibrated(scope: Any, operator: Any, container: Any) -> None:
    from skl2onnx import get_model_alias
    from skl2onnx.helpers.integration import add_onnx_graph
    from skl2onnx.operator_converters import calibrated_classifier_cv as theirs

    model = operator.raw_operator
    if not _calibrates_ours(model):
        return theirs.convert_sklearn_calibrated_classifier_cv(scope, operator, container)
    graph, variables, sources = Graph("calibration", container.target_opset, ML_OPSET), [], []
    for i, fold in enumerate(model.calibrated_classifiers_):
        inner = _unwrapped(fold.estimator)
        step = scope.declare_local_operator(get_model_alias(type(inner)), inner)
        step.inputs = operator.inputs
        for output in operator.outputs:
            step.outputs.append(scope.declare_local_variable("uncalibrated", copy(output.type)))
        variables.append(step.outputs[1])
        shares = graph.input(f"fold_{i}", _float_dtype(operator), [len(model.classes_)])
        sources.append(graph.cast(shares, np.float64))
    _add_classifier_outputs(graph, operator, add_calibration(graph, model, sources))
    ends = SimpleNamespace(inputs=variables, outputs=operator.outputs)
    add_onnx_graph(scope, ends, container, graph.model())


def _calibrates_ours(model: Any) -> bool:
    inner = _unwrapped(model.calibrated_classifiers_[0].estimator)
    while isinstance(inner, Pipeline):
        inner = _unwrapped(inner[-1])
    return isinstance(inner, Classifier)


def _unwrapped(model: Any) -> Any:
    """What makes the predictions of a frozen estimator or of a search."""
    if isinstance(model, FrozenEstimator):
        return _unwrapped(model.estimator)
    return _unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _set_classifier_types(operator: Any) -> None:
    from skl2onnx.common.data_types import Int64TensorType, StringTensorType

    labels = _labels(operator)
    label_type = StringTensorType if labels.dtype == object else Int64TensorType
    operator.outputs[0].type = label_type([operator.inputs[0].get_first_dimension()])
    operator.outputs[1].type = _float_type(operator, len(labels))


def _add_classifier_outputs(graph: Graph, operator: Any, shares: str) -> None:
    labels, dtype = _labels(operator), _float_dtype(operator)
    best = graph.add("ArgMax", shares, axis=1, keepdims=0)
    graph.output("label", graph.add("Gather", labels, best), labels.dtype, [])
    graph.output("probabilities", graph.cast(shares, dtype), dtype, [len(labels)])


def _labels(operator: Any) -> NDArray:
    labels, _ = label_table([operator.raw_operator.classes_])
    return labels if labels.dtype == object else labels.astype(np.int64)


def _float_dtype(operator: Any) -> type:
    from skl2onnx.common.data_types import DoubleTensorType

    return np.float64 if isinstance(operator.inputs[0].type, DoubleTensorType) else np.float32


def _float_type(operator: Any, width: int) -> Any:
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

    kind = DoubleTensorType if _float_dtype(operator) is np.float64 else FloatTensorType
    return kind([operator.inputs[0].get_first_dimension(), width])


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
