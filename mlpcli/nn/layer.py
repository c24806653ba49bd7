"""A fully connected layer."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.nn import Array
from mlpcli.nn.activations import get_activation
from mlpcli.nn.arrays import to_matrix, to_parameter
from mlpcli.nn.choices import Choice
from mlpcli.nn.initializers import initialize_weights
from mlpcli.nn.normalization import create_normalization

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike, DTypeLike

__all__ = ["DenseLayer", "LayerValues", "to_matrix"]


class LayerValues(NamedTuple):
    """A layer's input `x` [rows, inputs], and its activation's input `z` and output `y` [rows, size]."""

    x: Array
    z: Array
    y: Array


class DenseLayer:
    """Computes `activation(norm(x @ weights + bias))` for a matrix `x` with one example in each row.

    Args:
        inputs: The number of columns of `x`.
        size: The number of units.
        activation: A name such as `"relu"`, or a mapping such as `{"leaky_relu": 0.2}`.
        weights: A matrix [inputs, size]. By default it is sampled according to `init`.
        bias: A vector [size], True for zeros, or False for no bias.
        norm: `"batch"`, `"layer"`, a mapping to the epsilon such as `{"layer": 0.01}`, or None.
        norm_state: The normalization's vectors [size] by their PyTorch names. By default they have initial values.
        init: An initializer's name, or a mapping such as `{"normal": 0.1}`. The default depends on `activation`.
        seed: Anything that `numpy.random.default_rng` accepts.
        dtype: float32 or float64.
    """

    def __init__(
        self,
        inputs: int,
        size: int,
        activation: Choice = "linear",
        *,
        weights: ArrayLike | None = None,
        bias: ArrayLike | bool = True,
        norm: Choice | None = None,
        norm_state: Mapping[str, ArrayLike] | None = None,
        init: Choice | None = None,
        seed: int | list[int] | np.random.Generator | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        if inputs < 1 or size < 1:
            raise MlpError("a layer needs at least one input and one unit", found=f"inputs={inputs}, size={size}")
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise MlpError("unsupported dtype", expected="float32 or float64", found=str(np.dtype(dtype)))
        if norm_state and norm is None:
            raise MlpError("`norm_state` is given without `norm`")
        self.inputs = inputs
        self.size = size
        self.activation = get_activation(activation)
        if weights is None:
            rng = np.random.default_rng(seed)
            weights = initialize_weights(init or self.activation.default_init, inputs, size, rng, dtype)
        self.weights = to_parameter("weights", weights, (inputs, size), dtype)
        if bias is True:
            bias = np.zeros(size)
        self.bias = None if bias is False else to_parameter("bias", bias, (size,), dtype)
        self.norm = None if norm is None else create_normalization(norm, size, dtype, norm_state or {})

    @property
    def parameter_count(self) -> int:
        """The number of learned values. As in PyTorch, running statistics do not count."""
        bias_count = 0 if self.bias is None else self.size
        return self.weights.size + bias_count + (self.size * len(self.norm.parameter_names) if self.norm else 0)

    @property
    def has_identity_weights(self) -> bool:
        """Whether `x @ weights` is `x`, as in a layer that only normalizes the output of the previous activation."""
        return bool(self.inputs == self.size == np.count_nonzero(self.weights) and (self.weights.diagonal() == 1).all())

    @np.errstate(all="ignore")
    def forward(self, x: ArrayLike) -> Array:
        """Map `x` [rows, inputs] to the outputs [rows, size]."""
        return self.compute_values(to_matrix(x, self.inputs, self.weights.dtype)).y

    def compute_values(self, x: Array, keep_z: bool = False) -> LayerValues:
        """Run the forward pass on `x` [rows, inputs]. Unless `keep_z` is set, the activation may overwrite z."""
        z = self.normalize(self.compute_product(x))
        return LayerValues(x, z, self.activate(z, keep_z))

    def compute_product(self, x: Array) -> Array:
        """Return `x @ weights + bias`, of shape [rows, size]."""
        # The transposes give a column-major result. Tables arrive in that order, and it makes the bias addition and
        # the sums over a row's units run along long contiguous vectors.
        product = (self.weights.T @ x.T).T
        if self.bias is not None:
            product += self.bias
        return product

    def normalize(self, product: Array) -> Array:
        """Apply the normalization, if any, in inference mode. May overwrite `product` [rows, size]."""
        return self.norm.forward(product) if self.norm else product

    def activate(self, z: Array, keep_z: bool = False) -> Array:
        """Apply the activation. Unless `keep_z` is set, it may overwrite `z` [rows, size]."""
        return self.activation.forward(z.copy(order="K") if keep_z else z, self.activation.parameter)

    def __repr__(self) -> str:
        norm = f", norm={self.norm.choice!r}" if self.norm else ""
        return f"DenseLayer({self.inputs}, {self.size}, {self.activation.choice!r}{norm})"
