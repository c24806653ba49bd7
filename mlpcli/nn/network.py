"""A sequence of layers."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer, LayerValues

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class MLP:
    """A multi-layer perceptron: the output of each of `layers` is the input of the next."""

    def __init__(self, layers: Iterable[DenseLayer] = ()) -> None:
        self.layers: list[DenseLayer] = []
        for layer in layers:
            self.add_layer(layer)

    def add_layer(self, layer: DenseLayer) -> None:
        """Append `layer`, whose `inputs` must equal the `size` of the last layer."""
        if self.layers and layer.inputs != self.layers[-1].size:
            raise MlpError(
                f"layer {len(self.layers) + 1} does not match the size of the previous layer",
                expected=f"{self.layers[-1].size} inputs",
                found=str(layer.inputs),
            )
        self.layers.append(layer)

    def forward(self, x: ArrayLike) -> Array:
        """Map `x` [rows, inputs of the first layer] to the outputs [rows, size of the last layer]."""
        if not self.layers:
            raise MlpError("the network has no layers", hint="call add_layer first")
        for layer in self.layers:
            x = layer.forward(x)
        return np.asarray(x)

    def trace(self, x: Array) -> Iterator[LayerValues]:
        """Run the forward pass on `x` [rows, inputs], and yield each layer's values before and after its activation."""
        for layer in self.layers:
            with np.errstate(all="ignore"):
                values = layer.compute_values(x, keep_z=True)
            yield values
            x = values.y

    @property
    def parameter_count(self) -> int:
        return sum(layer.parameter_count for layer in self.layers)

    def __repr__(self) -> str:
        return f"MLP({self.layers})"
