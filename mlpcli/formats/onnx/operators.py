"""NumPy implementations of ONNX operators, with the default attributes of the specification."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from mlpcli.nn import Array
from mlpcli.nn.activations import ACTIVATIONS


def _activate(name: str, x: Array, parameter: float = 0) -> Array:
    return ACTIVATIONS[name].forward(np.array(x, np.float64), parameter)


def _clip(x: Array, low: Any = None, high: Any = None, min: float = -np.inf, max: float = np.inf) -> Array:
    """The bounds were attributes before opset 11. The largest float32 means no bound."""
    low, high = min if low is None else low, max if high is None else high
    return np.minimum(np.maximum(x, np.where(low < -3.4e38, -np.inf, low)), np.where(high > 3.4e38, np.inf, high))


def _divide(a: Array, b: Array) -> Array:
    """Integer division truncates toward zero."""
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


ELEMENTWISE_OPERATORS: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Pow": np.power,
    "Neg": np.negative,
    "Abs": np.abs,
    "Sign": np.sign,
    "Exp": np.exp,
    "Log": np.log,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Erf": np.vectorize(math.erf, otypes=[float]),
    "Erfc": np.vectorize(math.erfc, otypes=[float]),  # not an ONNX operator, but tf2onnx writes it
    "Sum": lambda *values: reduce(np.add, values),
    "Max": lambda *values: reduce(np.maximum, values),
    "Min": lambda *values: reduce(np.minimum, values),
    "Clip": _clip,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Equal": np.equal,
    "Not": np.logical_not,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Where": np.where,
    "Tanh": np.tanh,
    "Relu": lambda x: _activate("relu", x),
    "Sigmoid": lambda x: _activate("sigmoid", x),
    "Softplus": lambda x: _activate("softplus", x),
    "Softsign": lambda x: _activate("softsign", x),
    "HardSwish": lambda x: _activate("hardswish", x),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "Mish": lambda x: _activate("mish", x),
    "LeakyRelu": lambda x, alpha=0.01: _activate("leaky_relu", x, alpha),
    "PRelu": lambda x, slope: np.where(x < 0, slope * x, x),
    "Elu": lambda x, alpha=1.0: _activate("elu", x, alpha),
    "Celu": lambda x, alpha=1.0: np.maximum(x, 0) + np.minimum(0, alpha * np.expm1(x / alpha)),
    "Selu": lambda x, alpha=1.6732632423543772, gamma=1.0507009873554805: gamma * _activate("elu", x, alpha),
    "Gelu": lambda x, approximate="none": _activate({"none": "gelu", "tanh": "gelu_tanh"}[approximate], x),
    "Swish": lambda x, alpha=1.0: x * _activate("sigmoid", alpha * x),
}

ROW_WISE_OPERATORS: dict[str, Callable[[Array], Array]] = {
    "Softmax": lambda x: _activate("softmax", x),
    "LogSoftmax": lambda x: _activate("log_softmax", x),
    "ReduceSum": lambda x: x.sum(axis=1, keepdims=True),
    "ReduceMean": lambda x: x.mean(axis=1, keepdims=True),
    "ReduceMax": lambda x: x.max(axis=1, keepdims=True),
    "ReduceLogSumExp": lambda x: np.logaddexp.reduce(x, axis=1, keepdims=True),
}

BOOLEAN_OPERATORS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal", "Not", "And", "Or"}
_RESHAPING = {"Concat", "Expand", "Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}
_CONSTRUCTING = {"Cast", "CastLike", "Constant", "ConstantOfShape", "Gemm", "Identity", "MatMul", "ReduceProd", "Shape"}
CONSTANT_OPERATORS = _RESHAPING | _CONSTRUCTING
"""The operators that onnx's reference implementation evaluates, if all of their inputs are constants"""


@np.errstate(all="ignore")
def evaluate_elementwise(operator: str, inputs: list[Any], attributes: dict[str, Any]) -> Array:
    """Apply `operator` to the constants `inputs`. As ONNX specifies, the result of integer arithmetic is an integer."""
    result = np.asarray(ELEMENTWISE_OPERATORS[operator](*inputs, **attributes))
    keeps_type = inputs[0].dtype.kind in "iu" and operator not in BOOLEAN_OPERATORS
    return result.astype(inputs[0].dtype) if keeps_type else result
