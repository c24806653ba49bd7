"""Optimizers, which update one flat array of parameters in place."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from mlpcli.nn import Array

_STEPS_PER_FLUSH = 64
_NEWTON_SCHULZ_COEFFICIENTS, _NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5


class Optimizer(ABC):
    """Gradient descent with momentum. Decoupled weight decay applies to the first `decayed_count` of `parameters`."""

    def __init__(
        self, parameters: Array, decayed_count: int, learning_rate: float, momentum: float, weight_decay: float
    ) -> None:
        self.parameters, self.decayed_parameters = parameters, parameters[:decayed_count]
        self.learning_rate, self.momentum, self.weight_decay = learning_rate, momentum, weight_decay
        self.velocity = np.zeros_like(parameters)
        self.step_count = 0

    def step(self, gradients: Array) -> None:
        """Update the parameters. Overwrites `gradients`, which has their shape."""
        self.step_count += 1
        self.velocity *= self.momentum
        self.velocity += gradients
        if self.weight_decay:
            self.decayed_parameters *= 1 - self.learning_rate * self.weight_decay
        self.parameters -= self._compute_update(gradients)
        if self.step_count % _STEPS_PER_FLUSH == 0:
            self._flush_state()

    @abstractmethod
    def _compute_update(self, gradients: Array) -> Array: ...

    def _flush_state(self) -> None:
        flush_to_zero(self.velocity, 1e-20)
        flush_to_zero(self.parameters, 1e-15)


class Sgd(Optimizer):
    """Stochastic gradient descent, with PyTorch's definition of momentum."""

    def _compute_update(self, gradients: Array) -> Array:
        return np.multiply(self.velocity, self.learning_rate, out=gradients)


class AdamW(Optimizer):
    """`momentum` is beta1. Both moments are stored as decayed sums and scaled on use, which saves two passes."""

    beta2 = 0.95
    epsilon = 1e-8

    def __init__(
        self, parameters: Array, decayed_count: int, learning_rate: float, momentum: float, weight_decay: float
    ) -> None:
        super().__init__(parameters, decayed_count, learning_rate, momentum, weight_decay)
        self.squared_gradients = np.zeros_like(parameters)

    def _compute_update(self, gradients: Array) -> Array:
        self.squared_gradients *= self.beta2
        self.squared_gradients += np.square(gradients, out=gradients)
        mean_scale = (1 - self.momentum) / (1 - self.momentum**self.step_count)
        root_scale = math.sqrt((1 - self.beta2) / (1 - self.beta2**self.step_count))
        update = np.sqrt(self.squared_gradients, out=gradients)
        update += self.epsilon / root_scale
        np.divide(self.velocity, update, out=update)
        update *= self.learning_rate * mean_scale / root_scale
        return update

    def _flush_state(self) -> None:
        super()._flush_state()
        flush_to_zero(self.squared_gradients, 1e-30)


class Muon(AdamW):
    """Orthogonalized Nesterov momentum (Jordan et al. 2024) for some matrices, and AdamW for all other parameters.

    `matrices` holds the offset in `parameters` and the shape of each. An update's root mean square is about
    `update_rms` times the learning rate for any shape, so that one learning rate suits both rules.
    """

    update_rms = 0.32
    refresh_interval = 2
    """The steps for which a direction is reused. It changes slowly, and takes a quarter of a step's time."""

    def __init__(
        self,
        parameters: Array,
        decayed_count: int,
        learning_rate: float,
        momentum: float,
        weight_decay: float,
        matrices: Sequence[tuple[int, tuple[int, int]]] = (),
    ) -> None:
        super().__init__(parameters, decayed_count, learning_rate, momentum, weight_decay)
        self.matrices = [(slice(offset, offset + math.prod(shape)), shape) for offset, shape in matrices]
        self._directions: list[Array] = []

    def _compute_update(self, gradients: Array) -> Array:
        if (self.step_count - 1) % self.refresh_interval == 0:
            self._directions = [
                orthogonalize_matrix((gradients[part] + self.momentum * self.velocity[part]).reshape(shape))
                for part, shape in self.matrices
            ]
        update = super()._compute_update(gradients)
        for direction, (part, shape) in zip(self._directions, self.matrices, strict=True):
            scale = self.learning_rate * self.update_rms * math.sqrt(max(shape))
            np.multiply(direction, scale, out=update[part].reshape(shape))
        return update


OPTIMIZERS: dict[str, type[Optimizer]] = {"adamw": AdamW, "sgd": Sgd, "muon": Muon}


def orthogonalize_matrix(matrix: Array) -> Array:
    """Return `matrix` [m, n] with its singular values moved close to 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x = matrix / (math.sqrt(np.vdot(matrix, matrix)) + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x.dot(x.T.copy())  # with the copy NumPy calls gemm, which is faster than syrk for small matrices
        polynomial = gram.dot(gram)
        polynomial *= c
        gram *= b
        polynomial += gram
        polynomial.ravel()[:: len(x) + 1] += a
        x = polynomial.dot(x)
    return x


def flush_to_zero(values: Array, threshold: float) -> None:
    """Zero the `values` of magnitude up to `threshold` before they decay to subnormals, which are much slower."""
    values *= np.abs(values) > threshold


class MovingAverage:
    """An exponential moving average, in `values`, of the array `source`, which changes in place.

    The window grows with each update up to `max_window` updates, so the initial values soon lose their weight.
    """

    def __init__(self, source: Array, max_window: float) -> None:
        self.source, self.max_window = source, max_window
        self.values = source.copy()
        self.update_count = 0

    def update(self) -> None:
        """Move `values` toward the current contents of `source`."""
        window = min(self.max_window, 1 + self.update_count / 4)
        self.update_count += 1
        self.values -= self.source
        self.values *= 1 - 1 / window
        self.values += self.source
