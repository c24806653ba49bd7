"""Distributions of initial weights."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.nn import Array
from mlpcli.nn.choices import Choice, parse_choice

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_VARIANCES: dict[str, Callable[[int, int], float]] = {
    "he": lambda fan_in, fan_out: 2 / fan_in,
    "glorot": lambda fan_in, fan_out: 2 / (fan_in + fan_out),
    "lecun": lambda fan_in, fan_out: 1 / fan_in,
}
SCALED_INITIALIZERS = ("normal", "uniform")
"""These take a scale: the standard deviation, or the largest magnitude"""
NAMED_INITIALIZERS = (*(f"{rule}_{name}" for rule in _VARIANCES for name in SCALED_INITIALIZERS), "orthogonal", "zeros")
_VALUES_PER_CHUNK = 1_000_000


def parse_initializer(choice: Choice) -> tuple[str, float | None]:
    """Return the name and the scale in `choice`, such as `"he_normal"` or `{"normal": 0.1}`."""
    name, scale = parse_choice(choice, NAMED_INITIALIZERS + SCALED_INITIALIZERS, "init")
    if name in SCALED_INITIALIZERS and (scale is None or not 0 <= scale < 1e30):
        raise MlpError(f"{name} needs a scale of 0 or more", hint=f"write it as {{{name}: 0.1}}")
    if name in NAMED_INITIALIZERS and scale is not None:
        raise MlpError(f"{name} takes no parameter", hint=f"write only the name: {name}")
    return name, scale


def describe_initializer(choice: Choice) -> str:
    """Format `choice` as `he_normal` or `normal(0.1)`."""
    name, scale = parse_initializer(choice)
    return name if scale is None else f"{name}({scale:g})"


def initialize_weights(choice: Choice, fan_in: int, fan_out: int, rng: np.random.Generator, dtype: DTypeLike) -> Array:
    """Sample a matrix [fan_in, fan_out] in float64 and round it, so that a seed gives one network in either `dtype`."""
    name, scale = parse_initializer(choice)
    weights = np.zeros((fan_in, fan_out), dtype)
    if name == "zeros":
        return weights
    if name == "orthogonal":
        q, r = np.linalg.qr(rng.standard_normal((max(fan_in, fan_out), min(fan_in, fan_out))))
        q *= np.sign(np.diagonal(r))  # makes the distribution uniform over orthogonal matrices
        weights[:] = q if fan_in >= fan_out else q.T
        return weights
    if scale is None:
        rule, name = name.split("_")
        scale = math.sqrt(_VARIANCES[rule](fan_in, fan_out) * (3 if name == "uniform" else 1))
    for chunk in np.array_split(weights.reshape(-1), 1 + weights.size // _VALUES_PER_CHUNK):
        chunk[:] = rng.normal(0, scale, chunk.size) if name == "normal" else rng.uniform(-scale, scale, chunk.size)
    return weights
