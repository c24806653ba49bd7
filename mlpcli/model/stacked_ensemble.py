"""An ensemble's forward pass for a single row, with the members as an array axis.

For one row the time goes to NumPy's overhead per call, so members of the same architecture share each call.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mlpcli.model.ensemble import Ensemble, Member, MemberConversion
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer

_MAX_PARAMETERS = 2_000_000  # beyond it the overhead is negligible, and a copy of the weights is not


class _StackedLayer(NamedTuple):
    weights: Array
    """[members, inputs, size]"""
    bias: Array
    """[members, size]"""
    activate: Callable[[Array], Array]
    """Of the previous layer"""


class _MemberStack:
    """`members` of one architecture, whose columns in the ensemble's projection begin at `starts`."""

    def __init__(self, members: Sequence[Member], starts: Sequence[int]) -> None:
        first, *others = zip(*(member.network.layers for member in members), strict=True)
        self._first_columns, self._first_bias = np.add.outer(starts, np.arange(first[0].size)), _stack_biases(first)
        self._layers = [
            _StackedLayer(np.stack([one.weights for one in layers]), _stack_biases(layers), _bind_activation(previous))
            for previous, layers in zip([first, *others], others, strict=False)
        ]
        shortcut = members[0].shortcut
        self._shortcut_columns = (
            None if shortcut is None else np.add.outer(starts, first[0].size + np.arange(shortcut.shape[1]))
        )

    def compute_logits(self, projection: Array) -> Array:
        """Return the input [members, outputs] of the last activation, for the ensemble's `projection` [width]."""
        values = projection[self._first_columns]
        values += self._first_bias
        for weights, bias, activate in self._layers:
            values = np.vecmat(activate(values), weights)
            values += bias
        if self._shortcut_columns is not None:
            values += projection[self._shortcut_columns]
        return values


class StackedEnsemble:
    """Computes `ensemble.average(ensemble.project(features), convert)` for one row, where `supports(ensemble)`."""

    def __init__(self, ensemble: Ensemble, convert: MemberConversion) -> None:
        members = ensemble.members
        widths = (sum(matrix.shape[1] for matrix in member.input_matrices) for member in members)
        starts = list(accumulate(widths, initial=0))
        groups = defaultdict(list)
        for index, member in enumerate(members):
            architecture = tuple((layer.size, layer.activation) for layer in member.network.layers)
            groups[architecture, member.shortcut is None].append(index)
        self._stacks = [
            _MemberStack([members[index] for index in group], [starts[index] for index in group])
            for group in groups.values()
        ]
        self._projection_matrix, self._convert = ensemble.projection_matrix, convert
        self._last_layer = members[0].network.layers[-1]
        weights = np.array([[members[index].weight for group in groups.values() for index in group]])
        self._is_softmax = self._last_layer.activation.name == "softmax"
        self._ones = np.ones(self._last_layer.size, self._projection_matrix.dtype)
        self._weights = (weights / weights.sum()).astype(self._projection_matrix.dtype)

    @staticmethod
    def supports(ensemble: Ensemble) -> bool:
        """Whether the members are small, with no normalization and the same last activation."""
        networks = ensemble.networks
        has_norm = any(layer.norm for network in networks for layer in network.layers)
        last_activations = {network.layers[-1].activation for network in networks}
        return ensemble.parameter_count <= _MAX_PARAMETERS and not has_norm and len(last_activations) == 1

    def compute_average(self, features: Array) -> Array:
        """Return the weighted average [1, outputs] of the members' converted outputs for `features` [features].

        It is not finite if the members' softmax inputs are so far apart that those of one member all underflow.
        """
        projection = features.dot(self._projection_matrix)
        parts = [stack.compute_logits(projection) for stack in self._stacks]
        logits = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if self._is_softmax:  # without reductions along an axis, which take as long as all the layers
            logits -= logits.item(logits.argmax())
            np.exp(logits, out=logits)
            return (self._weights / logits.dot(self._ones)).dot(logits)
        return self._weights.dot(self._convert(self._last_layer.activate(logits), self._last_layer))


def _stack_biases(layers: Sequence[DenseLayer]) -> Array:
    return np.stack([np.zeros(one.size, one.weights.dtype) if one.bias is None else one.bias for one in layers])


def _bind_activation(layers: Sequence[DenseLayer]) -> Callable[[Array], Array]:
    """The usual activations get their constants as arrays, since a call with a scalar takes several times as long."""
    zeros = np.zeros_like(_stack_biases(layers))
    sixths, halves, ones = zeros + 1 / 6, zeros + 0.5, zeros + 1

    def apply_hardswish(z: Array) -> Array:
        gate = z * sixths
        gate += halves
        z *= np.minimum(np.maximum(gate, zeros, out=gate), ones, out=gate)
        return z

    functions = {"relu": lambda z: np.maximum(z, zeros, out=z), "hardswish": apply_hardswish}
    return functions.get(layers[0].activation.name, layers[0].activate)
