"""The interface of a normalization layer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from mlpcli.nn import Array

DEFAULT_EPSILON = 1e-5

type Backward = Callable[[Array, Mapping[str, Array]], Array]
"""(gradient with respect to z, arrays to fill with each parameter's gradient) -> gradient with respect to x"""


@dataclass(eq=False)
class Normalization(ABC):
    """Maps a layer's product `x` to its activation's input `z`, both of shape [rows, units].

    `state` holds one vector [units] for each key of `initial_state`, under the name that PyTorch gives it.
    """

    state: dict[str, Array]
    epsilon: float

    name: ClassVar[str]
    initial_state: ClassVar[Mapping[str, float]] = {"weight": 1.0, "bias": 0.0}
    parameter_names: ClassVar[tuple[str, ...]] = ("weight", "bias")
    """The keys of `state` that gradient descent learns. `fit_statistics` sets the others."""
    is_affine: ClassVar[bool] = False
    """Whether `forward` only scales and shifts each unit, and so adds no nonlinearity"""

    @abstractmethod
    def forward(self, x: Array) -> Array:
        """Return z in inference mode, in which rows are independent. May overwrite `x`."""

    @abstractmethod
    def forward_training(self, x: Array) -> tuple[Array, Backward]:
        """Return z in training mode, and the function that backpropagates through this call. May overwrite `x`."""

    @abstractmethod
    def to_onnx(self, graph: Any, x: str) -> str:
        """Add the nodes of `forward` to `graph` in opset 17, and return the name of z."""

    def fit_statistics(self, x: Array) -> None:  # noqa: B027
        """Estimate from the sample `x` the statistics that `forward` uses, if there are any."""

    @property
    def has_statistics(self) -> bool:
        return len(self.state) > len(self.parameter_names)

    @property
    def choice(self) -> str | dict[str, float]:
        """The value of the spec's `norm` key."""
        return self.name if self.epsilon == DEFAULT_EPSILON else {self.name: self.epsilon}

    def __str__(self) -> str:
        return self.name if isinstance(self.choice, str) else f"{self.name}({self.epsilon:g})"
