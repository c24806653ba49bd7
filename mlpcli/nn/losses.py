"""Loss functions. Targets have the shape of the last layer's output, [rows, units], and are one-hot for classes."""

from abc import ABC, abstractmethod

import numpy as np

from mlpcli.nn import Array
from mlpcli.nn.activations import ACTIVATIONS, Activation
from mlpcli.nn.layer import LayerValues


class Loss(ABC):
    """A loss of the last layer's `values`."""

    def compute_row_losses(self, values: LayerValues, targets: Array) -> Array:
        """Return each row's loss, of shape [rows]. `values` must have been computed with `keep_z`."""
        _check_shapes(values, targets)
        return self._compute_row_losses(values, targets)

    def compute_gradient(
        self, activation: Activation, values: LayerValues, targets: Array, sample_weight: Array | None = None
    ) -> Array:
        """Return the gradient of `mean(sample_weight * row losses)` with respect to z, of shape [rows, units]."""
        _check_shapes(values, targets)
        gradient = self._compute_row_gradients(activation, values, targets)
        gradient *= 1 / len(targets) if sample_weight is None else sample_weight[:, None] / len(targets)
        return gradient

    @abstractmethod
    def _compute_row_losses(self, values: LayerValues, targets: Array) -> Array: ...

    @abstractmethod
    def _compute_row_gradients(self, activation: Activation, values: LayerValues, targets: Array) -> Array: ...


class CrossEntropy(Loss):
    """For softmax, log_softmax or one sigmoid unit. It uses the logits, so it is finite where a probability is 0."""

    def _compute_row_losses(self, values: LayerValues, targets: Array) -> Array:
        logits = values.z.copy(order="K")
        if targets.shape[1] == 1:
            return (ACTIVATIONS["softplus"].forward(logits, 0) - values.z * targets)[:, 0]
        return -(ACTIVATIONS["log_softmax"].forward(logits, 0) * targets).sum(axis=1)

    def _compute_row_gradients(self, activation: Activation, values: LayerValues, targets: Array) -> Array:
        assert activation.to_probabilities
        return np.subtract(activation.to_probabilities(values.y), targets, order="F")


class SquaredError(Loss):
    """Half of the sum of squared residuals."""

    def _compute_row_losses(self, values: LayerValues, targets: Array) -> Array:
        return np.square(values.y - targets).sum(axis=1) / 2

    def _compute_row_gradients(self, activation: Activation, values: LayerValues, targets: Array) -> Array:
        residuals = np.subtract(values.y, targets, order="F")
        return activation.backward(residuals, values.z, values.y, activation.parameter)


def _check_shapes(values: LayerValues, targets: Array) -> None:
    if targets.shape != values.y.shape:  # broadcasting would give a wrong loss without an error
        raise ValueError(f"targets of shape {targets.shape} for outputs of shape {values.y.shape}")


CROSS_ENTROPY = CrossEntropy()
SQUARED_ERROR = SquaredError()
