"""Networks whose outputs are averaged."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer, LayerValues
from mlpcli.nn.network import MLP

type MemberConversion = Callable[[Array, DenseLayer], Array]


@dataclass(frozen=True, eq=False)
class Member:
    network: MLP
    weight: float = 1.0
    """In the average, relative to the other members"""
    shortcut: Array | None = None
    """[features, outputs]: a linear path from the features, added before the last activation"""

    @property
    def parameter_count(self) -> int:
        return self.network.parameter_count + (0 if self.shortcut is None else self.shortcut.size)

    @property
    def input_matrices(self) -> list[Array]:
        """The matrices that multiply the features."""
        return [self.network.layers[0].weights, *([] if self.shortcut is None else [self.shortcut])]

    @cached_property
    def _needs_product(self) -> list[bool]:
        """For each layer, whether its weights remain to be applied after the projection."""
        return [False, *(not layer.has_identity_weights for layer in self.network.layers[1:])]

    @np.errstate(all="ignore")
    def trace(self, features: Array) -> list[LayerValues]:
        """Return each layer's values for `features` [rows, features], with the shortcut added to the last."""
        *hidden, last = self.network.trace(features)
        if self.shortcut is not None:
            z, activation = last.z + features @ self.shortcut, self.network.layers[-1].activation
            last = LayerValues(last.x, z, activation.forward(z.copy(), activation.parameter))
        return [*hidden, last]

    def compute_logits(self, features: Array) -> Array:
        """Return the input [rows, outputs] of the last activation for `features` [rows, features]."""
        (*hidden, last), values = self.network.layers, features
        for layer in hidden:
            values = layer.compute_values(values).y
        logits = last.normalize(last.compute_product(values))
        if self.shortcut is not None:
            logits += features @ self.shortcut
        return logits

    def forward_projection(self, projection: Array) -> Array:
        """Finish the forward pass from the products [rows, width] with `input_matrices`. Overwrites `projection`."""
        first, last = self.network.layers[0], self.network.layers[-1]
        values = projection[:, : first.size]
        for layer, needs_product in zip(self.network.layers, self._needs_product, strict=True):
            if needs_product:
                values = (layer.weights.T @ values.T).T
            if layer.bias is not None:
                values += layer.bias
            values = layer.normalize(values)
            if layer is last and self.shortcut is not None:
                values += projection[:, first.size :]
            values = layer.activation.forward(values, layer.activation.parameter)
        return values


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Inference has two steps. The first is linear in the features, so one column's part of it can be replaced."""

    members: tuple[Member, ...]

    @property
    def networks(self) -> list[MLP]:
        return [member.network for member in self.members]

    @property
    def parameter_count(self) -> int:
        return sum(member.parameter_count for member in self.members)

    @cached_property
    def projection_matrix(self) -> Array:
        """[features, width]: the input matrices of all members side by side, so that they take one product."""
        matrices = [matrix for member in self.members for matrix in member.input_matrices]
        return matrices[0] if len(matrices) == 1 else np.hstack(matrices)

    def project(self, features: Array) -> Array:
        """Return `features` [rows, features] times `projection_matrix`, in column-major order."""
        return (self.projection_matrix.T @ features.T).T

    def average(self, projection: Array, convert: MemberConversion) -> Array:
        """Return the weighted average [rows, outputs] of the members' converted outputs. Overwrites `projection`."""
        total, start = None, 0
        for member in self.members:
            part = projection[:, start : (start := start + sum(matrix.shape[1] for matrix in member.input_matrices))]
            outputs = convert(member.forward_projection(part), member.network.layers[-1])
            if len(self.members) == 1:
                return outputs
            outputs *= member.weight
            total = outputs if total is None else np.add(total, outputs, out=total)
        assert total is not None
        total /= sum(member.weight for member in self.members)
        return total


def replace_input_matrices(member: Member, function: Callable[[Array], Array]) -> Member:
    """Return `member` for other features: `function` maps each input matrix [features, width] to its replacement."""
    first = copy(member.network.layers[0])
    first.weights = np.ascontiguousarray(function(first.weights))
    first.inputs = len(first.weights)
    shortcut = None if member.shortcut is None else function(member.shortcut)
    return Member(MLP([first, *member.network.layers[1:]]), member.weight, shortcut)
