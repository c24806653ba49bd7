"""Activation functions. The spec, the JSON Schema, training and ONNX all read the registry `ACTIVATIONS`.

`forward` may overwrite `z`, and `backward` may overwrite `gradient`. Both run with NumPy's floating-point warnings
disabled, and are written so that an intermediate overflow still gives the correct limit.
"""

import math
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.nn import Array
from mlpcli.nn.choices import Choice, parse_choice
from mlpcli.nn.gaussian import multiply_by_normal_tail


@dataclass(frozen=True)
class Activation:
    """A function from pre-activations `z` to outputs `y`, both of shape [rows, units]."""

    name: str
    forward: Callable[[Array, float], Array]
    """(z, parameter) -> y"""
    backward: Callable[[Array, Array, Array, float], Array]
    """(gradient with respect to y, z, y, parameter) -> gradient with respect to z"""
    to_onnx: Callable[[Any, str, float], str]
    """(graph, z, parameter) -> y, in opset 17, where `graph.Op(*inputs, **attributes)` adds a node"""
    default_init: str = "he_normal"
    takes_parameter: bool = False
    parameter: float = 0.0
    backward_reads_z: bool = True
    """False if `backward` reads only y, which saves a copy of z in training"""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    zero_slope_state: Literal["dead", "saturated"] | None = "dead"
    """The term for a unit whose derivative is close to zero"""
    to_probabilities: Callable[[Array], Array] | None = None
    """y -> class probabilities, if the activation can be the last of a classifier"""
    is_row_wise: bool = False
    """Whether each output depends on the whole row, as in softmax"""

    @property
    def choice(self) -> str | dict[str, float]:
        """The value of the spec's `activation` key."""
        return self.name if self.parameter == ACTIVATIONS[self.name].parameter else {self.name: self.parameter}

    def __str__(self) -> str:
        return self.name if isinstance(self.choice, str) else f"{self.name}({self.parameter:g})"

    def __reduce__(self) -> tuple[Callable[[Choice], Activation], tuple[Choice]]:
        return get_activation, (self.choice,)


ACTIVATIONS: dict[str, Activation] = {}


def get_activation(choice: Choice) -> Activation:
    """Return the activation for `choice`, such as `"relu"` or `{"leaky_relu": 0.2}`."""
    name, parameter = parse_choice(choice, ACTIVATIONS, "activation")
    activation = ACTIVATIONS[name]
    if parameter is None:
        return activation
    if not activation.takes_parameter:
        raise MlpError(f"{name} takes no parameter", hint=f"write only the name: {name}")
    return replace(activation, parameter=parameter)


def _register(name: str, *functions: Any, **properties: Any) -> None:
    ACTIVATIONS[name] = Activation(name, *functions, **properties)


def _multiply_in_place(gradient: Array, derivative: Array) -> Array:
    return np.multiply(gradient, derivative, out=gradient)


def _clip_to_negative(z: Array) -> Array:
    return z.clip(-np.inf, 0.0)


def _one_plus_exp(x: Array) -> Array:
    np.exp(x, out=x)
    x += 1
    return x


_register(
    "linear",
    lambda z, _: z,
    lambda gradient, z, y, _: gradient,
    lambda graph, z, _: z,
    default_init="glorot_uniform",
    backward_reads_z=False,
    zero_slope_state=None,
)


def _relu(z: Array, _: float = 0) -> Array:
    return z.clip(0.0, np.inf, out=z)  # several times as fast as np.maximum(z, 0)


_register(
    "relu",
    _relu,
    lambda gradient, z, y, _: _multiply_in_place(gradient, y > 0),
    lambda graph, z, _: graph.Relu(z),
    backward_reads_z=False,
    bounds=(0, math.inf),
)


def _leaky_relu(z: Array, slope: float) -> Array:
    negative = _clip_to_negative(z)
    negative *= slope
    return np.add(_relu(z), negative, out=z)


_register(
    "leaky_relu",
    _leaky_relu,
    lambda gradient, z, y, slope: _multiply_in_place(gradient, (z > 0) + (z <= 0) * z.dtype.type(slope)),
    lambda graph, z, slope: graph.LeakyRelu(z, alpha=slope),
    takes_parameter=True,
    parameter=0.01,
    zero_slope_state=None,
)


def _elu(z: Array, alpha: float) -> Array:
    """Compute e^z - 1 as 2t / (1 - t) for t = tanh(z / 2), since NumPy vectorizes expm1 only with AVX-512."""
    negative = _clip_to_negative(z)
    negative *= 0.5
    np.tanh(negative, out=negative)
    negative /= 1 - negative
    negative *= 2 * alpha
    return np.add(_relu(z), negative, out=z)


def _elu_derivative(z: Array, alpha: float) -> Array:
    return (z > 0) + (z <= 0) * (alpha * np.exp(_clip_to_negative(z)))


_register(
    "elu",
    _elu,
    lambda gradient, z, y, alpha: _multiply_in_place(gradient, _elu_derivative(z, alpha)),
    lambda graph, z, alpha: graph.Elu(z, alpha=alpha),
    takes_parameter=True,
    parameter=1.0,
    zero_slope_state="saturated",
)

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_register(
    "selu",
    lambda z, _: np.multiply(_elu(z, _SELU_ALPHA), _SELU_SCALE, out=z),
    lambda gradient, z, y, _: _multiply_in_place(gradient, _SELU_SCALE * _elu_derivative(z, _SELU_ALPHA)),
    lambda graph, z, _: graph.Selu(z),
    default_init="lecun_normal",
    zero_slope_state="saturated",
)


def _gelu(z: Array, _: float) -> Array:
    """Compute z P(Z <= z) as relu(z) - |z| P(Z > |z|)."""
    magnitude = np.abs(z)
    return np.subtract(_relu(z), multiply_by_normal_tail(magnitude, magnitude), out=z)


def _gelu_backward(gradient: Array, z: Array, y: Array, _: float) -> Array:
    density = np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
    cdf = np.abs((z > 0) - multiply_by_normal_tail(1.0, np.abs(z)))
    return _multiply_in_place(gradient, cdf + z * density)


_register(
    "gelu",
    _gelu,
    _gelu_backward,
    lambda graph, z, _: graph.Mul(graph.Mul(z, 0.5), graph.Add(graph.Erf(graph.Div(z, math.sqrt(2))), 1.0)),
)

# (1 + tanh(u)) / 2 is sigmoid(2u), and 2u is z times (_LINEAR_TERM + _CUBIC_TERM z^2).
_LINEAR_TERM = 2 * math.sqrt(2 / math.pi)
_CUBIC_TERM = 0.044715 * _LINEAR_TERM


def _gelu_tanh(z: Array, _: float) -> Array:
    exponent = z * z
    exponent *= -_CUBIC_TERM
    exponent -= _LINEAR_TERM
    exponent *= z
    return np.divide(z, _one_plus_exp(exponent), out=z)


def _gelu_tanh_backward(gradient: Array, z: Array, y: Array, _: float) -> Array:
    z = z.clip(-30.0, 30.0)  # the derivative is 0 or 1 outside this range, where the cube could overflow
    gate = _sigmoid(z * (_LINEAR_TERM + _CUBIC_TERM * z * z))
    return _multiply_in_place(gradient, gate + z * gate * (1 - gate) * (_LINEAR_TERM + 3 * _CUBIC_TERM * z * z))


def _gelu_tanh_to_onnx(graph: Any, z: str, _: float) -> str:
    u = graph.Mul(z, graph.Add(graph.Mul(graph.Mul(z, z), _CUBIC_TERM / 2), _LINEAR_TERM / 2))
    return graph.Mul(graph.Mul(z, 0.5), graph.Add(graph.Tanh(u), 1.0))


_register("gelu_tanh", _gelu_tanh, _gelu_tanh_backward, _gelu_tanh_to_onnx)

_register(
    "silu",
    lambda z, _: np.divide(z, _one_plus_exp(-z), out=z),
    lambda gradient, z, y, _: _multiply_in_place(gradient, (gate := 1 / _one_plus_exp(-z)) + y * (1 - gate)),
    lambda graph, z, _: graph.Mul(z, graph.Sigmoid(z)),
)


def _hard_sigmoid(z: Array) -> Array:
    gate = z * (1 / 6)
    gate += 0.5
    return gate.clip(0.0, 1.0, out=gate)


def _hardswish_backward(gradient: Array, z: Array, y: Array, _: float) -> Array:
    """The derivative is 2 * gate - 0.5 where the gate is strictly between 0 and 1, and otherwise the gate itself."""
    gate = _hard_sigmoid(z)
    derivative = gate - 0.5
    derivative *= np.abs(z) < 3
    derivative += gate
    return _multiply_in_place(gradient, derivative)


_register(
    "hardswish",
    lambda z, _: np.multiply(z, _hard_sigmoid(z), out=z),
    _hardswish_backward,
    # onnxruntime has no HardSwish for doubles.
    lambda graph, z, _: graph.Mul(z, graph.Clip(graph.Add(graph.Mul(z, 1 / 6), 0.5), 0.0, 1.0)),
)


def _tanh_of_softplus(z: Array) -> Array:
    """Compute n / (n + 2) for n = e^z (e^z + 2), which takes one exponential instead of three."""
    e = z.clip(-np.inf, 20.0)
    np.exp(e, out=e)
    n = e + 2
    n *= e
    return np.divide(n, np.add(n, 2, out=e), out=n)


def _mish_backward(gradient: Array, z: Array, y: Array, _: float) -> Array:
    gate = _tanh_of_softplus(z)
    return _multiply_in_place(gradient, gate + z * (1 - gate * gate) / _one_plus_exp(-z))


_register(
    "mish",
    lambda z, _: np.multiply(z, _tanh_of_softplus(z), out=z),
    _mish_backward,
    lambda graph, z, _: graph.Mul(z, graph.Tanh(graph.Softplus(z))),
)


def _softplus(z: Array, _: float) -> Array:
    """Compute log(1 + e) as the log of the rounded sum plus its rounding error, since log1p is seldom vectorized."""
    e = np.abs(z)
    np.exp(np.negative(e, out=e), out=e)
    total = e + 1
    e -= total - 1
    e /= total
    e += np.log(total, out=total)
    return np.add(_relu(z), e, out=z)


_register(
    "softplus",
    _softplus,
    lambda gradient, z, y, _: _multiply_in_place(gradient, -np.expm1(-y)),
    lambda graph, z, _: graph.Softplus(z),
    backward_reads_z=False,
    bounds=(0, math.inf),
)


def _softsign(z: Array, _: float) -> Array:
    denominator = np.abs(z)
    denominator += 1
    return np.divide(z, denominator, out=z)


_register(
    "softsign",
    _softsign,
    lambda gradient, z, y, _: _multiply_in_place(gradient, (1 - np.abs(y)) ** 2),
    lambda graph, z, _: graph.Softsign(z),
    default_init="glorot_uniform",
    backward_reads_z=False,
    bounds=(-1, 1),
    zero_slope_state="saturated",
)

_register(
    "tanh",
    lambda z, _: np.tanh(z, out=z),
    lambda gradient, z, y, _: _multiply_in_place(gradient, 1 - y * y),
    lambda graph, z, _: graph.Tanh(z),
    default_init="glorot_uniform",
    backward_reads_z=False,
    bounds=(-1, 1),
    zero_slope_state="saturated",
)


def _sigmoid(z: Array, _: float = 0) -> Array:
    return np.divide(1, _one_plus_exp(np.negative(z, out=z)), out=z)


_register(
    "sigmoid",
    _sigmoid,
    lambda gradient, z, y, _: _multiply_in_place(gradient, y * (1 - y)),
    lambda graph, z, _: graph.Sigmoid(z),
    default_init="glorot_uniform",
    backward_reads_z=False,
    bounds=(0, 1),
    zero_slope_state="saturated",
    to_probabilities=lambda y: y,
)


def _softmax(z: Array, _: float) -> Array:
    z -= z.max(axis=1, keepdims=True)  # leaves the result unchanged, and keeps exp from overflowing
    np.exp(z, out=z)
    z /= z.sum(axis=1, keepdims=True)
    return z


_register(
    "softmax",
    _softmax,
    lambda gradient, z, y, _: y * (gradient - (gradient * y).sum(axis=1, keepdims=True)),
    lambda graph, z, _: graph.Softmax(z, axis=1),
    default_init="glorot_uniform",
    backward_reads_z=False,
    bounds=(0, 1),
    zero_slope_state=None,
    to_probabilities=lambda y: y,
    is_row_wise=True,
)


def _log_softmax(z: Array, _: float) -> Array:
    z -= z.max(axis=1, keepdims=True)
    z -= np.log(np.exp(z).sum(axis=1, keepdims=True))
    return z


_register(
    "log_softmax",
    _log_softmax,
    lambda gradient, z, y, _: gradient - np.exp(y) * gradient.sum(axis=1, keepdims=True),
    lambda graph, z, _: graph.LogSoftmax(z, axis=1),
    default_init="glorot_uniform",
    backward_reads_z=False,
    bounds=(-math.inf, 0),
    zero_slope_state=None,
    to_probabilities=np.exp,
    is_row_wise=True,
)
