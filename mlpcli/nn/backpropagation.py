"""The gradient of a network's loss, by the chain rule from the last layer to the first."""

from collections import deque
from collections.abc import Sequence
from copy import copy, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mlpcli.nn import Array
from mlpcli.nn.dropout import Dropout
from mlpcli.nn.layer import DenseLayer, LayerValues
from mlpcli.nn.losses import Loss
from mlpcli.nn.network import MLP

# The size of the sample from which batch statistics are estimated.
_MAX_SAMPLE_ROWS, _MAX_SAMPLE_VALUES = 4096, 1 << 24


class LayerViews(NamedTuple):
    """One layer's parts of a flat array: `weights` [inputs, size], `bias` [size], and its norm's vectors [size]."""

    weights: Array
    bias: Array | None
    norm: dict[str, Array]


class Backpropagation:
    """Computes the gradient of `loss` for `network`, whose parameters become views of the flat array `parameters`.

    `gradients` has the same layout, so an optimizer's step takes a few NumPy calls for any number of layers. The first
    `weight_count` elements are the weight matrices, to which weight decay applies. `dropout_rates` has a rate for
    each layer's output; the last is ignored.
    """

    def __init__(self, network: MLP, loss: Loss, dropout_rates: Sequence[float], rng: np.random.Generator) -> None:
        self.layers, self.loss = network.layers, loss
        self.dropouts = [Dropout(rate, rng) if rate else None for rate in [*dropout_rates[:-1], 0]]
        self.weight_count = sum(layer.weights.size for layer in self.layers)
        self.parameters = np.empty(network.parameter_count, self.layers[0].weights.dtype)
        for layer, views in zip(self.layers, self.split_by_layer(self.parameters), strict=True):
            views.weights[:] = layer.weights
            if views.bias is not None:
                views.bias[:] = layer.bias
            if layer.norm:
                for name, view in views.norm.items():
                    view[:] = layer.norm.state[name]
            _assign_views(layer, views)
        self.gradients = np.zeros_like(self.parameters)
        self.layer_gradients = self.split_by_layer(self.gradients)
        self.output_gradient = np.zeros((0, self.layers[-1].size), self.parameters.dtype)
        self._has_statistics = any(layer.norm and layer.norm.has_statistics for layer in self.layers)
        self._recent_batches: deque[Array] | None = None

    @property
    def hidden_matrices(self) -> list[tuple[int, tuple[int, int]]]:
        """The offset in `parameters` and the shape of each weight matrix between two hidden layers."""
        offsets = accumulate((layer.weights.size for layer in self.layers), initial=0)
        return [(offset, (one.inputs, one.size)) for offset, one in zip(offsets, self.layers, strict=False)][1:-1]

    def split_by_layer(self, flat: Array) -> list[LayerViews]:
        """Return each layer's views of `flat`, an array with the layout of `parameters`."""
        views, weights_end, vector_end = [], 0, self.weight_count
        for layer in self.layers:
            weights = flat[weights_end : (weights_end := weights_end + layer.weights.size)].reshape(layer.weights.shape)
            bias = None if layer.bias is None else flat[vector_end : (vector_end := vector_end + layer.size)]
            names = layer.norm.parameter_names if layer.norm else ()
            norm = {name: flat[vector_end : (vector_end := vector_end + layer.size)] for name in names}
            views.append(LayerViews(weights, bias, norm))
        return views

    def compute_gradients(
        self,
        x: Array,
        targets: Array,
        sample_weight: Array | None = None,
        *,
        offsets: Array | None = None,
        return_loss: bool = False,
    ) -> float | None:
        """Fill `gradients` for the loss `mean(sample_weight * row losses)` of one batch.

        Args:
            x: The inputs [rows, inputs].
            targets: The expected outputs [rows, size of the last layer].
            sample_weight: A weight for each row [rows], by default 1. It is not normalized.
            offsets: Values [rows, size of the last layer] to add before the last activation. Their gradient is
                stored in `output_gradient`.
            return_loss: Whether to compute and return the loss too, which takes extra time.
        """
        if self._has_statistics:
            self._record_batch(x)
        last_layer, records = self.layers[-1], []
        for layer, dropout in zip(self.layers, self.dropouts, strict=True):
            z = layer.compute_product(x)
            z, norm_backward = layer.norm.forward_training(z) if layer.norm else (z, None)
            if offsets is not None and layer is last_layer:
                z += offsets
            y = layer.activate(z, keep_z=layer.activation.backward_reads_z or (return_loss and layer is last_layer))
            mask = dropout.sample_mask(y) if dropout else None
            records.append((x, z, y, norm_backward, mask))
            x = y if mask is None else y * mask

        outputs = LayerValues(*records[-1][:3])
        gradient = self.loss.compute_gradient(last_layer.activation, outputs, targets, sample_weight)
        self.output_gradient = gradient if last_layer.norm is None else gradient.copy()
        ones = np.ones(len(targets), gradient.dtype)
        for index in range(len(records) - 1, -1, -1):
            layer, gradients = self.layers[index], self.layer_gradients[index]
            x, z, y, norm_backward, mask = records[index]
            if mask is not None:
                gradient *= mask
            if layer is not last_layer:
                gradient = layer.activation.backward(gradient, z, y, layer.activation.parameter)
            if norm_backward:
                gradient = norm_backward(gradient, gradients.norm)
            np.matmul(x.T, gradient, out=gradients.weights)
            if gradients.bias is not None:
                np.dot(ones, gradient, out=gradients.bias)
            if index:
                gradient = (layer.weights @ gradient.T).T

        if not return_loss:
            return None
        losses = self.loss.compute_row_losses(outputs, targets)
        return float(np.mean(losses if sample_weight is None else losses * sample_weight))

    def create_network(self, parameters: Array, x: Array | None = None) -> MLP:
        """Return an independent network in inference mode, with a copy of `parameters`, such as a moving average.

        Statistics that were collected in training belong to other parameters, and include dropout. So a normalization's
        statistics are estimated again, from the inputs `x` [rows, inputs] or by default from the most recent batches.
        """
        layers = [copy(layer) for layer in self.layers]
        for layer, views in zip(layers, self.split_by_layer(parameters.copy()), strict=True):
            _assign_views(layer, views)
        if x is None and self._recent_batches:
            x = np.concatenate(self._recent_batches)
        if self._has_statistics and x is not None:
            for layer in layers:
                product = layer.compute_product(x)
                if layer.norm:
                    layer.norm.fit_statistics(product)
                x = layer.activate(layer.normalize(product))
        return MLP(layers)

    def _record_batch(self, x: Array) -> None:
        if self._recent_batches is None:
            row_count = min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_VALUES // x.shape[1])
            self._recent_batches = deque(maxlen=max(2, row_count // len(x)))
        self._recent_batches.append(x.copy())


def _assign_views(layer: DenseLayer, views: LayerViews) -> None:
    layer.weights, layer.bias = views.weights, views.bias
    if layer.norm:
        layer.norm = replace(layer.norm, state=layer.norm.state | views.norm)
