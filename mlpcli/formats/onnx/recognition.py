"""Recognition of an activation or a layer normalization by what a subgraph computes.

Exporters decompose these into different operators. So a subgraph is not matched against patterns: it is evaluated on
probe values of all magnitudes, and accepted only if it equals one of our functions on all of them.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from mlpcli.formats.onnx.folding import TOLERANCE
from mlpcli.nn import Array
from mlpcli.nn.activations import ACTIVATIONS, Activation, get_activation

_PROBE_WIDTH = 7
_MODERATE_PROBE_ROWS = 200


class Subgraph(NamedTuple):
    evaluate: Callable[[Array], Array]
    """Maps its input [rows, units] to its output"""
    constants: list[Array]
    """Each is a scalar or a vector [units]"""
    operators: set[str]

    @property
    def scalars(self) -> list[float]:
        return [float(one.item()) for one in self.constants if one.size == 1 and abs(one.item()) < 1e30]


@np.errstate(all="ignore")
def match_activation(subgraph: Subgraph, allow_scaling: bool) -> tuple[Activation, float, float] | None:
    """Find an activation, scale and shift such that `subgraph` computes `activation(z) * scale + shift`."""
    # An activation treats all units alike, and does not depend on their number.
    if any(constant.size > 1 for constant in subgraph.constants) or "ReduceMean" in subgraph.operators:
        return None
    # A threshold in the graph could hide a difference between two probes, so each constant is probed too.
    neighborhood = 1 + np.linspace(-1e-3, 1e-3, _PROBE_WIDTH)
    z = np.vstack([_create_probes(), *(np.outer([value, -value], neighborhood) for value in subgraph.scalars)])
    y = subgraph.evaluate(z)
    if y.shape != z.shape:
        return None
    # A naive formula may overflow for large inputs, where ours gives the limit.
    is_compared = np.isfinite(y) | (np.abs(z).max(axis=1, keepdims=True) < 50)
    for activation in _iterate_candidates(y, allow_scaling):
        expected = activation.forward(z.copy(), activation.parameter)
        scale, shift = 1.0, 0.0
        if allow_scaling:
            scale, shift = map(
                float, _fit_line(expected[:_MODERATE_PROBE_ROWS].ravel(), y[:_MODERATE_PROBE_ROWS].ravel())
            )
            shift = shift if abs(shift) > TOLERANCE * abs(scale) else 0.0
        is_close = np.abs(expected * scale + shift - y) <= TOLERANCE * (abs(scale) + np.abs(expected * scale))
        if scale and is_close[is_compared].all():
            return activation, scale, shift
    return None


@np.errstate(all="ignore")
def match_layer_normalization(subgraph: Subgraph, width: int) -> tuple[float, Array, Array] | None:
    """Find the epsilon, weight [width] and bias [width] of a layer normalization that equals `subgraph`."""
    if not subgraph.operators & {"ReduceMean", "ReduceSum"}:
        return None
    rng = np.random.default_rng(0)
    magnitudes = np.logspace(-7, 7, 60)[:, None]
    z = magnitudes * (rng.normal(size=(len(magnitudes), width)) + rng.normal(0, 3, magnitudes.shape))
    y = subgraph.evaluate(z)
    if y.shape != z.shape:
        return None
    for epsilon in [*(value for value in subgraph.scalars if value > 0), 0.0]:
        standardized = (z - z.mean(axis=1, keepdims=True)) / np.sqrt(z.var(axis=1, keepdims=True) + epsilon)
        weight, bias = _fit_line(standardized, y)
        if (np.abs(standardized * weight + bias - y) <= TOLERANCE * np.abs(weight).max()).all():
            return round_to_float32_digits(epsilon), weight, bias
    return None


def round_to_float32_digits(value: float) -> float:
    """Return the shortest decimal that equals `value` in float32, which is the constant as its author wrote it."""
    return float(str(np.float32(value)))


@cache
def _create_probes() -> Array:
    """Return rows of -1, 1 and 0, then dense values where activations are curved, then values of all magnitudes."""
    rng = np.random.default_rng(0)
    magnitudes = 10.0 ** np.concatenate([np.linspace(-6, 2, 60), np.linspace(4, 30, 40)])
    signed = np.outer(magnitudes, (-1) ** np.arange(_PROBE_WIDTH)) * rng.uniform(
        0.5, 1, (len(magnitudes), _PROBE_WIDTH)
    )
    moderate = rng.uniform(-8, 8, (_MODERATE_PROBE_ROWS, _PROBE_WIDTH))
    return np.vstack([np.outer([-1.0, 1.0, 0.0], np.ones(_PROBE_WIDTH)), moderate, signed, -signed])


def _iterate_candidates(y: Array, allow_scaling: bool) -> Iterator[Activation]:
    for activation in ACTIVATIONS.values():
        if not activation.takes_parameter:
            yield activation
            continue
        # The parameter is solved from the outputs at -1 and 1, and then verified on the other probes.
        at_zero, at_one = (activation.forward(np.array([[-1.0]]), parameter).item() for parameter in (0, 1))
        parameter = (y[0, 0] / (y[1, 0] if allow_scaling else 1) - at_zero) / (at_one - at_zero)
        if np.isfinite(parameter):
            yield get_activation({activation.name: round_to_float32_digits(parameter)})


def _fit_line(x: Array, y: Array) -> tuple[Array, Array]:
    """Return the least-squares slope and intercept, along the first axis."""
    slope = np.mean((x - x.mean(axis=0)) * y, axis=0) / x.var(axis=0)
    return slope, y.mean(axis=0) - slope * x.mean(axis=0)
