"""Symbolic execution of an ONNX graph, node by node, which rejects whatever an MLP does not compute."""

import math
from collections.abc import Callable
from copy import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value
from mlpcli.formats.onnx.expressions import Expression
from mlpcli.formats.onnx.graph import ML_DOMAIN
from mlpcli.formats.onnx.operators import (
    BOOLEAN_OPERATORS,
    CONSTANT_OPERATORS,
    ELEMENTWISE_OPERATORS,
    ROW_WISE_OPERATORS,
    evaluate_elementwise,
)
from mlpcli.formats.onnx.recognition import round_to_float32_digits
from mlpcli.formats.onnx.values import (
    PROBE_BATCH_SIZES,
    BatchDependent,
    MissingMask,
    PredictedIndicators,
    PredictedLabel,
    RowTensor,
    Shape,
    format_labels,
    merge_shapes,
    merge_values,
    resolve_shape,
    resolve_value,
)
from mlpcli.nn import Array

FLOAT_TYPES = {TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE}
_RESHAPING_OPERATORS = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")


class Tracer:
    """Adds each node's outputs to `values`, which maps a tensor's name to an array or to a class of `values.py`.

    `opsets` has the version of each domain. `input_type` and `declared_batch_size` are those of the graph's input.
    """

    def __init__(
        self, values: dict[str, Any], opsets: dict[str, int], input_type: int, declared_batch_size: int
    ) -> None:
        self.values, self.opsets, self.declared_batch_size = values, opsets, declared_batch_size
        self.lossless_types = {TensorProto.FLOAT, TensorProto.DOUBLE, input_type} & FLOAT_TYPES
        self.fill_values: Array | None = None
        """For each input, the value that replaces NaN"""

    def trace_node(self, node: onnx.NodeProto) -> None:
        """Compute the outputs of `node`, whose inputs must be in `values`."""
        self.node = node
        try:
            inputs = [self.values[name] if name else None for name in node.input]
            outputs = self._dispatch(inputs, {one.name: _get_attribute_value(one) for one in node.attribute})
        except MlpError:
            raise
        except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise self._create_error(f"has invalid inputs or attributes ({str(error)[:120]})") from None
        self.values.update(zip(node.output, outputs, strict=False))

    def _create_error(self, reason: str) -> MlpError:
        name = f" (node {quote_value(self.node.name)})" if self.node.name else ""
        return MlpError(
            f"the graph is not an MLP: its operator {self.node.op_type[:60]}{name} {reason}",
            expected="one chain of dense layers and activations, optionally with imputation, scaling or normalization",
            hint="run this model with onnxruntime",
        )

    def _dispatch(self, inputs: list[Any], attributes: dict[str, Any]) -> list[Any]:
        if self.node.domain not in ("", "ai.onnx", ML_DOMAIN):
            raise self._create_error(f"is from the domain {quote_value(self.node.domain)}")
        types = set(map(type, inputs))
        if self.node.op_type == "CastLike" and RowTensor in types:
            return [self._cast_like(*inputs)]
        if types & {PredictedLabel, PredictedIndicators}:
            return [self._trace_prediction(inputs, attributes)]
        if MissingMask in types:
            mask, fill_values, tensor = inputs if self.node.op_type == "Where" else (None, None, None)
            if not (isinstance(mask, MissingMask) and mask.source is tensor and isinstance(fill_values, np.ndarray)):
                raise self._create_error("uses missing values other than to replace them")
            return [self._impute(mask.source, fill_values)]
        if RowTensor in types:
            return [self._trace_rows(inputs, attributes)]
        if BatchDependent in types:
            outputs = [
                self._evaluate_constants([resolve_value(value, size) for value in inputs], attributes)
                for size in PROBE_BATCH_SIZES
            ]
            return [merge_values(dict(zip(PROBE_BATCH_SIZES, one, strict=True))) for one in zip(*outputs, strict=True)]
        return self._evaluate_constants(inputs, attributes)

    def _evaluate_constants(self, inputs: list[Any], attributes: dict[str, Any]) -> list[Array]:
        node = self.node
        if node.op_type == "Constant" and "value" in attributes:
            return [attributes["value"]]
        if node.op_type in ELEMENTWISE_OPERATORS:
            return [evaluate_elementwise(node.op_type, inputs, attributes)]
        if node.op_type not in CONSTANT_OPERATORS:
            raise self._create_error("is not supported")
        from onnx.reference import ReferenceEvaluator

        feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
        ins, outs = (list(map(helper.make_empty_tensor_value_info, names)) for names in (feeds, node.output))
        evaluator = ReferenceEvaluator(helper.make_graph([node], "constant", ins, outs), opsets=self.opsets)
        return [np.asarray(output) for output in evaluator.run(None, feeds)]

    def _trace_prediction(self, inputs: list[Any], attributes: dict[str, Any]) -> PredictedLabel | PredictedIndicators:
        operator = self.node.op_type
        match inputs:
            case [PredictedIndicators() as indicators] if operator == "Cast":
                return indicators
            case [PredictedLabel() | PredictedIndicators() as prediction, *_] if operator in (
                "Identity",
                *_RESHAPING_OPERATORS,
            ):
                return prediction
            case [PredictedLabel() as label] if operator == "Cast":
                return replace(label, labels=label.labels.astype(helper.tensor_dtype_to_np_dtype(attributes["to"])))
            case [np.ndarray() as table, PredictedLabel() as label] if (
                operator in ("ArrayFeatureExtractor", "Gather")
                and table.shape[attributes.get("axis", 0 if operator == "Gather" else -1)] == table.size
            ):
                return replace(label, labels=table.ravel()[label.labels])
            case [np.ndarray(ndim=1) as table, PredictedLabel() as label] if operator in ("GatherND", "GatherElements"):
                return replace(label, labels=table[label.labels])
            case [PredictedLabel() as label, np.ndarray(size=1) as constant] if operator in ELEMENTWISE_OPERATORS:
                return replace(
                    label, labels=evaluate_elementwise(operator, [label.labels, constant.ravel()], attributes)
                )
        raise self._create_error("is applied to the predicted class")

    def _trace_rows(self, inputs: list[Any], attributes: dict[str, Any]) -> Any:
        operator = self.node.op_type
        tensors = [value for value in inputs if isinstance(value, RowTensor)]
        tensor = tensors[0]
        if operator == "Shape":
            shape = tensor.shape[attributes.get("start", 0) : attributes.get("end")]
            return merge_values({size: np.array(resolve_shape(shape, size), np.int64) for size in PROBE_BATCH_SIZES})
        if operator == "Identity" or (operator == "Dropout" and not any(np.any(mode) for mode in inputs[2:])):
            return tensor
        if operator == "Transpose" and attributes.get("perm") == list(range(len(tensor.shape))):
            return tensor
        if operator == "Cast":
            return self._cast(tensor, attributes["to"])
        if operator == "ArgMax":
            return self._take_argmax(tensor, **attributes)
        if operator == "ZipMap":
            return replace(tensor, is_output_only=True, classes=format_labels(*attributes.values()))
        if any(one.is_output_only for one in tensors):
            raise self._create_error("is applied to rows that were already mixed or labeled")
        if any(one.expression.network is not tensor.expression.network for one in tensors):
            raise self._create_error("joins two branches")
        if operator in _RESHAPING_OPERATORS:
            return self._reshape(tensor, inputs[1] if len(inputs) > 1 else attributes.get("axes"), attributes)
        if any(isinstance(value, BatchDependent) for value in inputs):
            raise self._create_error("depends on the batch size")
        if operator != "Scaler" and any(one.is_integer for one in tensors):  # Scaler converts to floats first
            raise self._create_error("computes in integers")
        if operator in ELEMENTWISE_OPERATORS:
            return self._apply_elementwise(inputs, attributes)
        if operator == "Concat":
            return self._concatenate_complement(inputs, attributes["axis"])
        handlers: dict[str, Callable[..., Any]] = {
            "MatMul": self._multiply,
            "Gemm": self._multiply,
            "BatchNormalization": self._normalize_batch,
            "LayerNormalization": self._normalize_layer,
            "Scaler": self._apply_scaler,
            "Imputer": self._apply_imputer,
            "IsNaN": MissingMask,
            "Binarizer": lambda scores, threshold=0.0: PredictedIndicators(scores),
            **dict.fromkeys(ROW_WISE_OPERATORS, self._apply_row_wise),
        }
        if operator not in handlers:
            raise self._create_error("is not supported")
        if tensor is not inputs[0] or len(tensors) > 1:
            raise self._create_error("takes the rows in place of its weights")
        return handlers[operator](*inputs, **attributes)

    def _cast(self, tensor: RowTensor, target_type: int) -> RowTensor:
        if target_type not in self.lossless_types:
            raise self._create_error(f"rounds values to {TensorProto.DataType.Name(target_type)}")
        if tensor.expression.operator in BOOLEAN_OPERATORS:
            return self._apply_function(lambda x: x.astype(np.float64), [tensor], tensor.shape)
        return replace(tensor, is_integer=False) if tensor.is_integer else tensor

    def _cast_like(self, value: Any, like: Any) -> Any:
        if not isinstance(like, RowTensor):
            return self._cast(value, helper.np_dtype_to_tensor_dtype(like.dtype))
        if like.is_integer or like.expression.operator in BOOLEAN_OPERATORS:
            raise self._create_error("computes in integers")
        if isinstance(value, RowTensor):
            return self._cast(value, TensorProto.DOUBLE)
        return value.astype(np.float64) if value.dtype.kind in "biu" else value

    def _take_argmax(
        self, scores: RowTensor, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
    ) -> PredictedLabel:
        if not scores.is_row_axis(axis):
            raise self._create_error("does not run along each whole row")
        if select_last_index:
            raise self._create_error("has select_last_index set, but of equal scores mlp predicts the first")
        return PredictedLabel(scores, np.arange(scores.width))

    def _infer_shape(self, compute_shape: Callable[[int], tuple[int, ...]]) -> Shape:
        shape = merge_shapes({size: compute_shape(size) for size in PROBE_BATCH_SIZES})
        if shape is None:
            raise self._create_error("mixes the rows of a batch")
        return shape

    def _reshape(self, tensor: RowTensor, argument: Any, attributes: dict[str, Any]) -> RowTensor:
        operator = self.node.op_type
        if operator == "Reshape" and np.array_equal(argument, [-1, 1]) and tensor.width > 1:
            return replace(tensor, is_output_only=True)  # skl2onnx ends a regressor so, for any number of outputs

        def compute_shape(batch_size: int) -> tuple[int, ...]:
            shape, sizes = resolve_shape(tensor.shape, batch_size), resolve_value(argument, batch_size)
            placeholder = np.broadcast_to(np.False_, shape)  # allocates no memory
            if operator == "Flatten":
                axis = attributes.get("axis", 1)
                return math.prod(shape[:axis]), math.prod(shape[axis:])
            if operator == "Squeeze":
                return np.squeeze(placeholder, None if sizes is None else tuple(np.ravel(sizes))).shape
            if operator == "Unsqueeze":
                return np.expand_dims(placeholder, tuple(np.ravel(sizes))).shape
            target = [size or shape[axis] for axis, size in enumerate(sizes.tolist())]
            if tensor.has_batch and target[0] == self.declared_batch_size:  # the exporter froze the example's size
                target[0] = batch_size
            return placeholder.reshape(target).shape

        return replace(tensor, shape=self._infer_shape(compute_shape))

    def _apply_elementwise(self, inputs: list[Any], attributes: dict[str, Any]) -> RowTensor:
        shapes = [value.shape for value in inputs if value is not None]
        shape = self._infer_shape(lambda size: np.broadcast_shapes(*(resolve_shape(one, size) for one in shapes)))
        tensor = max((value for value in inputs if isinstance(value, RowTensor)), key=lambda value: value.width)
        if math.prod(resolve_shape(shape, 1)) not in (tensor.width, tensor.expression.network.width):
            raise self._create_error("broadcasts a row to more columns")
        is_integer = self.node.op_type == "Where" and any(
            isinstance(one, np.ndarray) and one.dtype.kind in "iu" for one in inputs
        )
        inputs = [_flatten_constant(value, shape) if isinstance(value, np.ndarray) else value for value in inputs]
        function = partial(ELEMENTWISE_OPERATORS[self.node.op_type], **attributes)
        result = self._apply_function(function, inputs, shape, _to_affine(self.node.op_type, inputs))
        return replace(result, is_integer=is_integer)

    def _apply_function(self, function: Any, inputs: list[Any], shape: Shape, affine: Any = None) -> RowTensor:
        arguments = [value.expression if isinstance(value, RowTensor) else value for value in inputs]
        network = next(argument.network for argument in arguments if isinstance(argument, Expression))
        return RowTensor(Expression(network, self.node.op_type, function, arguments, affine), shape)

    def _apply_affine(self, tensor: RowTensor, scale: Any, shift: Any) -> RowTensor:
        scale, shift = (_flatten_constant(np.asarray(value, np.float64), tensor.shape) for value in (scale, shift))
        return self._apply_function(lambda x, a, b: x * a + b, [tensor, scale, shift], tensor.shape, (scale, shift))

    def _multiply(self, tensor: RowTensor, weights: Array, bias: Array | None = None, **attributes: Any) -> RowTensor:
        weights = (weights.T if attributes.get("transB") else weights).astype(np.float64) * attributes.get("alpha", 1.0)
        if attributes.get("transA") or weights.ndim > 2 or not tensor.is_row_axis(-1) or len(weights) != tensor.width:
            raise self._create_error(f"does not multiply whole rows of {tensor.width} values by one matrix")
        shape = (*tensor.shape[:-1], *weights.shape[1:])
        network = tensor.expression.fold().add_product(weights.reshape(tensor.width, -1))
        if bias is not None:
            network = network.add_affine(1.0, _flatten_constant(bias, shape) * attributes.get("beta", 1.0))
        return RowTensor(Expression(network), shape)

    def _normalize_batch(self, tensor: RowTensor, *vectors: Array, epsilon: float = 1e-5, **others: Any) -> RowTensor:
        if others.get("training_mode") or any(self.node.output[1:]):
            raise self._create_error("is in training mode, where a row depends on its batch; export after model.eval()")
        channel_shape = (-1,) + (1,) * (len(tensor.shape) - 2)
        scale, bias, mean, variance = (vector.astype(np.float64).reshape(channel_shape) for vector in vectors)
        scale /= np.sqrt(variance + epsilon)
        return self._apply_affine(tensor, scale, bias - mean * scale)

    def _normalize_layer(
        self, tensor: RowTensor, weight: Array, bias: Array | None = None, **attributes: Any
    ) -> RowTensor:
        normalized_shape = tensor.shape[attributes.get("axis", -1) :]
        if None in normalized_shape or math.prod(resolve_shape(normalized_shape, 1)) != tensor.width:
            raise self._create_error("does not run along each whole row")
        epsilon = round_to_float32_digits(attributes.get("epsilon", 1e-5))
        network = tensor.expression.fold().add_normalization({"layer": epsilon})
        return self._apply_affine(RowTensor(Expression(network), tensor.shape), weight, 0.0 if bias is None else bias)

    def _apply_scaler(self, tensor: RowTensor, offset: Any = 0.0, scale: Any = 1.0) -> RowTensor:
        return self._apply_affine(tensor, scale, -np.multiply(offset, scale))

    def _apply_imputer(
        self, tensor: RowTensor, imputed_value_floats: Any, replaced_value_float: float = 0.0
    ) -> RowTensor:
        if not math.isnan(replaced_value_float):
            raise self._create_error(f"replaces {replaced_value_float:g}, but only NaN is supported")
        return self._impute(tensor, np.array(imputed_value_floats))

    def _impute(self, tensor: RowTensor, fill_values: Array) -> RowTensor:
        network = tensor.expression.fold()
        if network.layers or network.has_product or not np.all(network.scale):
            raise self._create_error("replaces missing values after the first layer")
        if self.fill_values is None:  # a second imputer finds no missing values
            offset = 0.0 if network.offset is None else network.offset
            unscaled = (_flatten_constant(fill_values, tensor.shape) - offset) / network.scale
            self.fill_values = np.broadcast_to(unscaled, tensor.width)
        # With a copy of `network`, combining the result with the original values counts as joining two branches.
        return RowTensor(Expression(replace(network)), tensor.shape)

    def _apply_row_wise(self, tensor: RowTensor, axes: Any = None, **attributes: Any) -> RowTensor:
        is_reduction = self.node.op_type.startswith("Reduce")
        if is_reduction:
            axes = [] if axes is None else np.ravel(axes).tolist()
        else:
            axes = [attributes.get("axis", -1 if self.opsets[""] >= 13 else 1)]
        if len(axes) != 1 or not tensor.is_row_axis(axes[0]):
            raise self._create_error("does not run along each whole row")
        shape = list(tensor.shape)
        if is_reduction:
            shape[axes[0] : axes[0] + 1 or None] = [1] * attributes.get("keepdims", 1)
        return self._apply_function(ROW_WISE_OPERATORS[self.node.op_type], [tensor], tuple(shape))

    def _concatenate_complement(self, inputs: list[Any], axis: int) -> RowTensor:
        match inputs:
            case [RowTensor(expression=complement), RowTensor() as p] if (
                complement.affine
                and np.all(complement.affine[0] == -1)
                and np.all(complement.affine[1] == 1)
                and complement.dominators[-2] is p.expression
                and p.is_row_axis(axis)
            ):
                return RowTensor(p.expression, (*p.shape[:-1], 2 * p.width), has_complement=True, is_output_only=True)
        raise self._create_error("joins two branches")


def _get_attribute_value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else value


def _flatten_constant(constant: Array, shape: Shape) -> Array:
    """Broadcast `constant` to one row of `shape`, and return it as a vector, or as a scalar if its values are equal."""
    values = np.broadcast_to(constant, resolve_shape(shape, 1)).reshape(-1).astype(np.float64)
    return np.array(values[0]) if (values == values[0]).all() else values


def _to_affine(operator: str, inputs: list[Any]) -> tuple[Any, Any] | None:
    """Return the scale and shift that `operator` applies to its one non-constant input, if it is affine."""
    match operator, inputs:
        case "Neg", _:
            return -1.0, None
        case "Add", [RowTensor(), np.ndarray() as constant] | [np.ndarray() as constant, RowTensor()]:
            return 1.0, constant
        case "Mul", [RowTensor(), np.ndarray() as constant] | [np.ndarray() as constant, RowTensor()]:
            return constant, None
        case "Sub", [RowTensor(), np.ndarray() as constant]:
            return 1.0, -constant
        case "Sub", [np.ndarray() as constant, RowTensor()]:
            return -1.0, constant
        case "Div", [RowTensor(), np.ndarray() as constant] if constant.all():
            return 1 / constant, None
    return None
