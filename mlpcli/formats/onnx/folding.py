"""Folding of matrix products, scalings, normalizations and activations into dense layers."""

from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlpcli.common.limits import MAX_PARAMETERS, check_limit
from mlpcli.nn import Array
from mlpcli.nn.activations import ACTIVATIONS, Activation
from mlpcli.nn.choices import Choice
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.network import MLP

TOLERANCE = 1e-6  # exporters round their constants to float32; the two GELUs differ by 500 times this
_MAX_FOLDED_OFFSET = 8.0


class FoldedLayer(NamedTuple):
    """The arguments of a `DenseLayer`, in float64."""

    weights: Array
    bias: Array | None
    activation: Activation = ACTIVATIONS["linear"]
    norm: Choice | None = None
    norm_state: dict[str, Array] | None = None


@dataclass(frozen=True)
class PartialNetwork:
    """Complete `layers`, followed by `product * scale + offset` with `width` columns.

    `product` is the output of `normalized` if that is set, or `x @ matrix` if that is, or else `x` itself.
    """

    width: int
    layers: tuple[FoldedLayer, ...] = ()
    matrix: Array | None = None
    normalized: FoldedLayer | None = None
    scale: Array | float = 1.0
    offset: Array | None = None

    @property
    def has_product(self) -> bool:
        return self.matrix is not None or self.normalized is not None

    def add_affine(self, scale: Array | float, shift: Array | None) -> PartialNetwork:
        """Append `x * scale + shift`, where each is a scalar or a vector [width]."""
        offset = shift if self.offset is None else self.offset * scale + (0 if shift is None else shift)
        return replace(self, scale=self.scale * scale, offset=offset)

    def add_product(self, matrix: Array) -> PartialNetwork:
        """Append a product with `matrix` [width, size]."""
        if self.has_product:
            return self.add_activation(ACTIVATIONS["linear"]).add_product(matrix)
        scale = np.broadcast_to(self.scale, self.width)
        if self.offset is not None and np.abs(self.offset).max() > _MAX_FOLDED_OFFSET and scale.all():
            # Folding in a mean far larger than the standard deviation would cause catastrophic cancellation.
            centered = replace(self, scale=1.0, offset=self.offset / scale).add_activation(ACTIVATIONS["linear"])
            return centered.add_affine(scale, None).add_product(matrix)
        offset = None if self.offset is None else np.broadcast_to(self.offset, self.width) @ matrix
        return PartialNetwork(matrix.shape[1], self.layers, scale[:, None] * matrix, offset=offset)

    def add_normalization(self, norm: Choice) -> PartialNetwork:
        """Append `norm`. Its weight and bias are the scaling that follows it."""
        if self.normalized:
            return self.add_activation(ACTIVATIONS["linear"]).add_normalization(norm)
        return PartialNetwork(self.width, self.layers, normalized=self._create_layer()._replace(norm=norm))

    def add_activation(self, activation: Activation) -> PartialNetwork:
        """Complete the current layer with `activation`."""
        return PartialNetwork(self.width, (*self.layers, self._create_layer()._replace(activation=activation)))

    def complete(self) -> PartialNetwork:
        """Complete the current layer, unless it computes nothing."""
        is_identity = np.allclose(self.scale, 1, rtol=0, atol=TOLERANCE) and not np.any(self.offset)
        return self if is_identity and not self.has_product else self.add_activation(ACTIVATIONS["linear"])

    def to_network(self, dtype: str) -> MLP:
        """Return the complete layers, rounded to `dtype`."""
        return MLP(
            DenseLayer(
                len(layer.weights),
                layer.weights.shape[1],
                layer.activation.choice,
                weights=layer.weights,
                bias=False if layer.bias is None else layer.bias,
                norm=layer.norm,
                norm_state=layer.norm_state,
                dtype=dtype,
            )
            for layer in self.layers
        )

    def _create_layer(self) -> FoldedLayer:
        bias = None if self.offset is None else np.broadcast_to(self.offset, self.width)
        if self.normalized:
            state = {"weight": np.broadcast_to(self.scale, self.width)} | ({} if bias is None else {"bias": bias})
            return self.normalized._replace(norm_state=state)
        if self.matrix is None:
            check_limit(self.width**2, MAX_PARAMETERS, "parameters")
        return FoldedLayer((np.eye(self.width) if self.matrix is None else self.matrix) * self.scale, bias)
