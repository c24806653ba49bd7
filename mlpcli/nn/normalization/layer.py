"""Layer normalization (Ba, Kiros and Hinton, 2016), as in `torch.nn.LayerNorm`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlpcli.nn import Array
from mlpcli.nn.normalization.base import Backward, Normalization


class LayerNormalization(Normalization):
    """Standardizes each row over its units, in the same way in training and in inference."""

    name = "layer"

    def forward(self, x: Array) -> Array:
        self._standardize(x)
        x *= self.state["weight"]
        x += self.state["bias"]
        return x

    def forward_training(self, x: Array) -> tuple[Array, Backward]:
        inverse_deviation, standardized = self._standardize(x), x
        z = standardized * self.state["weight"]
        z += self.state["bias"]

        def backward(gradient: Array, gradients: Mapping[str, Array]) -> Array:
            np.vecdot(gradient, standardized, axis=0, out=gradients["weight"])
            np.sum(gradient, axis=0, out=gradients["bias"])
            gradient *= self.state["weight"]
            projection = _compute_mean_product(gradient, standardized)
            gradient -= _compute_mean(gradient)
            gradient -= standardized * projection
            gradient *= inverse_deviation
            return gradient

        return z, backward

    def to_onnx(self, graph: Any, x: str) -> str:
        return graph.LayerNormalization(x, self.state["weight"], self.state["bias"], axis=1, epsilon=self.epsilon)

    def _standardize(self, x: Array) -> Array:
        """Standardize each row of `x` in place, and return 1 / its standard deviation, of shape [rows, 1]."""
        x -= _compute_mean(x)
        deviation = np.sqrt(_compute_mean_product(x, x) + self.epsilon)
        if (overflowed := np.isinf(deviation[:, 0])).any():  # dividing by infinity would silently zero those rows
            deviation[overflowed, 0] = np.hypot.reduce(x[overflowed] / x.shape[1] ** 0.5, axis=1)
        inverse_deviation = np.reciprocal(deviation, out=deviation)
        x *= inverse_deviation
        return inverse_deviation


def _compute_mean(x: Array) -> Array:
    return np.add.reduce(x, axis=1, keepdims=True) / x.shape[1]


def _compute_mean_product(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)[:, None] / a.shape[1]
