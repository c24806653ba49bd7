"""Normalization layers. The spec, training, state dicts, the model file and ONNX export all read `NORMALIZATIONS`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import format_names
from mlpcli.nn.arrays import to_parameter
from mlpcli.nn.choices import Choice, parse_choice
from mlpcli.nn.normalization.base import DEFAULT_EPSILON, Normalization
from mlpcli.nn.normalization.batch import BatchNormalization
from mlpcli.nn.normalization.layer import LayerNormalization

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

NORMALIZATIONS: dict[str, type[Normalization]] = {kind.name: kind for kind in (BatchNormalization, LayerNormalization)}


def get_normalization_class(choice: Choice) -> type[Normalization]:
    """Return the class for `choice`, such as `"batch"` or `{"layer": 0.01}`."""
    return NORMALIZATIONS[parse_choice(choice, NORMALIZATIONS, "norm")[0]]


def create_normalization(choice: Choice, size: int, dtype: DTypeLike, state: Mapping[str, ArrayLike]) -> Normalization:
    """Create the normalization `choice` for `size` units. A vector [size] absent from `state` has its initial value."""
    name, epsilon = parse_choice(choice, NORMALIZATIONS, "norm")
    kind = NORMALIZATIONS[name]
    if epsilon is not None and not 0 <= epsilon < 1e30:
        raise MlpError(f"invalid epsilon of {name} normalization", expected="0 or more", found=f"{epsilon:g}")
    if unknown := [key for key in state if key not in kind.initial_state]:
        raise MlpError(f"{name} normalization has no {format_names(unknown)}", expected=", ".join(kind.initial_state))
    vectors = {
        key: to_parameter(f"the norm's {key}", state.get(key, np.full(size, initial)), (size,), dtype)
        for key, initial in kind.initial_state.items()
    }
    return kind(vectors, DEFAULT_EPSILON if epsilon is None else epsilon)
