"""Batch normalization (Ioffe and Szegedy, 2015), as in `torch.nn.BatchNorm1d`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.nn import Array
from mlpcli.nn.normalization.base import Backward, Normalization

_SINGLE_ROW_MOMENTUM = 0.01


class BatchNormalization(Normalization):
    """Standardizes each unit over the rows: those of the batch in training, and by stored statistics in inference."""

    name = "batch"
    initial_state: ClassVar[Mapping[str, float]] = {"weight": 1.0, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}
    is_affine = True

    def __init__(self, state: dict[str, Array], epsilon: float) -> None:
        super().__init__(state, epsilon)
        if (state["running_var"] < 0).any():
            raise MlpError("a value of the norm's running_var is negative")

    def forward(self, x: Array) -> Array:
        x -= self.state["running_mean"]
        x *= self.state["weight"] / np.sqrt(self.state["running_var"] + self.epsilon)
        x += self.state["bias"]
        return x

    def forward_training(self, x: Array) -> tuple[Array, Backward]:
        row_count, state = len(x), self.state
        ones = np.ones(row_count, x.dtype)
        # One row has no variance, so it is standardized by the statistics of earlier batches, which are constants.
        uses_own_statistics = row_count > 1
        mean = ones @ x / row_count if uses_own_statistics else state["running_mean"]
        x -= mean
        variance = np.vecdot(x, x, axis=0) / row_count if uses_own_statistics else state["running_var"]
        if uses_own_statistics:
            state["running_mean"], state["running_var"] = mean, variance
        else:
            state["running_mean"] = mean + _SINGLE_ROW_MOMENTUM * x[0]
            state["running_var"] = variance + _SINGLE_ROW_MOMENTUM * (x[0] ** 2 - variance)
        inverse_deviation = 1 / np.sqrt(variance + self.epsilon)
        standardized = np.multiply(x, inverse_deviation, out=x)
        z = standardized * state["weight"]
        z += state["bias"]

        def backward(gradient: Array, gradients: Mapping[str, Array]) -> Array:
            np.vecdot(gradient, standardized, axis=0, out=gradients["weight"])
            np.matmul(ones, gradient, out=gradients["bias"])
            if uses_own_statistics:
                gradient -= gradients["bias"] / row_count
                gradient -= standardized * (gradients["weight"] / row_count)
            gradient *= state["weight"] * inverse_deviation
            return gradient

        return z, backward

    def fit_statistics(self, x: Array) -> None:
        self.state["running_mean"] = x.mean(axis=0, dtype=np.float64).astype(x.dtype)
        self.state["running_var"] = x.var(axis=0, dtype=np.float64).astype(x.dtype)

    def to_onnx(self, graph: Any, x: str) -> str:
        return graph.BatchNormalization(x, *(self.state[key] for key in self.initial_state), epsilon=self.epsilon)
