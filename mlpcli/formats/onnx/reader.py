"""Import of an ONNX file that contains an MLP, as a network of our own layers."""

import math
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from mlpcli.common.diagnostics import MlpError, add_error_location
from mlpcli.common.formatting import format_names
from mlpcli.formats.onnx.expressions import Expression
from mlpcli.formats.onnx.folding import PartialNetwork
from mlpcli.formats.onnx.graph import NAMES_KEY
from mlpcli.formats.onnx.loading import load_model
from mlpcli.formats.onnx.tracer import FLOAT_TYPES, Tracer
from mlpcli.formats.onnx.values import PredictedIndicators, PredictedLabel, RowTensor, format_labels
from mlpcli.model.builder import describe_network
from mlpcli.model.pipeline import Pipeline, Provenance
from mlpcli.nn.activations import ACTIVATIONS
from mlpcli.spec.rules import check_spec
from mlpcli.spec.schema import Spec

_MIN_OPSET = 7  # earlier versions have other broadcasting rules
_PRODUCT_OPERATORS = ("Gemm", "MatMul")


class _StoredNames(msgspec.Struct):
    inputs: int | list[str] | None = None
    classes: list[str] | None = None


class _TracedGraph(NamedTuple):
    outputs: dict[str, Any]
    dtype: Literal["float32", "float64"]
    fill_values: list[float] | None


def read_pipeline(path: Path) -> Pipeline:
    """Read the ONNX file at `path`, or raise an error that names the operator that makes it other than an MLP."""
    with add_error_location(str(path)):
        model, paths = load_model(path)
        graph, names = _trace_graph(model), _read_stored_names(model)
        folded, classes = _fold_outputs(graph.outputs)
        network = folded.to_network(graph.dtype)
        # Our own export has its class names only in the metadata.
        if names.classes and classes in (None, ["0", "1"]) and network.layers[-1].activation.to_probabilities:
            classes = names.classes
        count = network.layers[0].inputs
        inputs = names.inputs if isinstance(names.inputs, list) and len(names.inputs) == count else count
        spec = Spec(inputs=inputs, fill_missing=graph.fill_values, layers=[], classes=classes, dtype=graph.dtype)
        spec = describe_network(network, spec)
        check_spec(spec, lambda *_: str(path))
    return Pipeline.from_network(network, spec, Provenance((path.name,) * len(network.layers), paths=paths))


def _trace_graph(model: onnx.ModelProto) -> _TracedGraph:
    graph = model.graph
    used_names = {output.name for output in graph.output}
    nodes: list[onnx.NodeProto] = []
    for node in reversed(graph.node):
        if used_names.intersection(filter(None, node.output)):
            used_names.update(node.input)
            nodes.append(node)
    nodes.reverse()
    try:
        values: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    except (TypeError, ValueError, KeyError) as error:
        raise MlpError("a tensor is damaged or truncated", found=str(error)[:200]) from None
    inputs = [one for one in graph.input if one.name not in values and one.name in used_names]
    if len(inputs) != 1:
        extra_names = format_names([one.name for one in inputs[1:]])
        raise MlpError(
            f"the graph is not an MLP: it has {f'the extra input {extra_names}' if inputs else 'no input'}",
            expected="one input, a matrix of numbers",
            hint="if those should be weights, the exporter lost them; for a model from `mlp train`, use its own file",
        )
    opsets = {"" if one.domain == "ai.onnx" else one.domain: one.version for one in model.opset_import}
    if opsets.get("", _MIN_OPSET) < _MIN_OPSET:
        raise MlpError("the opset is too old", expected=f"{_MIN_OPSET} or later", found=str(opsets[""]))

    input_type = inputs[0].type.tensor_type
    sizes = [dimension.dim_value for dimension in input_type.shape.dim]
    has_batch = len(sizes) != 1
    row_shape = tuple(sizes[has_batch:])
    if len(row_shape) <= 1 and min(row_shape, default=0) < 1:
        row_shape = (_infer_input_width(nodes, values),)
    if min(row_shape) < 1:
        raise MlpError("the input's width is not fixed", hint="export with only the batch as a dynamic dimension")
    values[inputs[0].name] = RowTensor(
        Expression(PartialNetwork(math.prod(row_shape))),
        (None, *row_shape) if has_batch else row_shape,
        is_integer=input_type.elem_type not in FLOAT_TYPES,
    )
    tracer = Tracer(values, opsets, input_type.elem_type, declared_batch_size=sizes[0] if sizes else 0)
    for node in nodes:
        tracer.trace_node(node)
    matrices = [values[node.input[1]] for node in nodes if node.op_type in _PRODUCT_OPERATORS]
    is_double = any(matrix.dtype == np.float64 for matrix in matrices) or input_type.elem_type == TensorProto.DOUBLE
    return _TracedGraph(
        {output.name: values.get(output.name) for output in graph.output},
        "float64" if is_double else "float32",
        None if tracer.fill_values is None else tracer.fill_values.tolist(),
    )


def _infer_input_width(nodes: list[onnx.NodeProto], values: dict[str, Any]) -> int:
    """Return the number of rows of the first weight matrix, or 0 if there is none."""
    first = next((node for node in nodes if node.op_type in _PRODUCT_OPERATORS), None)
    if first is None or len(first.input) < 2 or np.ndim(values.get(first.input[1], 0)) != 2:
        return 0
    return values[first.input[1]].shape[any(one.name == "transB" and one.i for one in first.attribute)]


def _fold_outputs(outputs: dict[str, Any]) -> tuple[PartialNetwork, list[str] | None]:
    """Return the network and its classes. Besides its scores, a graph may output only a prediction made from them."""
    tensors = [value for value in outputs.values() if isinstance(value, RowTensor)]
    labels = [value for value in outputs.values() if isinstance(value, PredictedLabel)]
    indicators = [value for value in outputs.values() if isinstance(value, PredictedIndicators)]
    sources = [*tensors, *(label.scores for label in labels)]
    if (
        len(sources) + len(indicators) != len(outputs)
        or len({tensor.expression for tensor in tensors}) > 1
        or not sources
        or not all(_has_same_ranking(scores, sources[0]) for scores in sources)
        or any(one.scores.expression is not sources[0].expression for one in indicators)
        or len({tuple(label.labels) for label in labels}) > 1
    ):
        raise MlpError(
            "the graph is not an MLP: it has more than one output, or none", found=format_names(list(outputs))
        )
    scores = sources[0]
    partial = scores.expression.fold()
    network = partial.complete()
    if not network.layers or scores.width != network.width * (1 + scores.has_complement):
        raise MlpError("the graph is not an MLP: it does not end in a dense layer's values")
    activation = network.layers[-1].activation
    # skl2onnx adds the complement for two labels as it does for two classes.
    if scores.has_complement and (activation.name != "sigmoid" or (network.width > 1 and not indicators)):
        raise MlpError("the graph is not an MLP: its operator Concat joins two branches")
    if indicators and network.width > 1:  # the labels are independent, so there is no single predicted class
        return network, None
    classes = scores.classes or (["0", "1"] if scores.has_complement else None)
    if labels and not (scores.classes and np.array_equal(labels[0].labels, range(scores.width))):
        classes = format_labels(labels[0].labels)
    if classes and not activation.to_probabilities:  # the scores are logits
        return partial.add_activation(ACTIVATIONS["softmax"]), classes
    return network, classes


def _has_same_ranking(scores: RowTensor, output: RowTensor) -> bool:
    """Whether `scores` is `output`, or the logits of which `output` is the softmax."""
    if scores.expression is output.expression:
        return scores.has_complement == output.has_complement
    is_softmax = output.expression.operator in ("Softmax", "LogSoftmax")
    return is_softmax and scores.expression is output.expression.dominators[-2]


def _read_stored_names(model: onnx.ModelProto) -> _StoredNames:
    text = next((entry.value for entry in model.metadata_props if entry.key == NAMES_KEY), "{}")
    try:
        return msgspec.json.decode(text, type=_StoredNames)
    except msgspec.DecodeError as error:
        raise MlpError(f"the metadata {NAMES_KEY} is damaged", found=str(error)[:200]) from None
