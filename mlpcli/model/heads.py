"""The meaning of the last layer: plain outputs, class probabilities, or targets in their own units."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from mlpcli.common.formatting import format_count
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer
from mlpcli.tables.cell_formats import NumberFormat
from mlpcli.tables.table import LabelType

type Task = Literal["classification", "regression"]


class Head(Struct, frozen=True, omit_defaults=True, dict=True):
    @property
    def output_names(self) -> list[str]:
        raise NotImplementedError

    def convert_member_outputs(self, y: Array, layer: DenseLayer) -> Array:
        """Map the values `y` [rows, units] of a member's last `layer` to what the ensemble averages."""
        return y

    def decode(self, average: Array) -> Array:
        """Map the ensemble's `average` [rows, outputs] to the model's outputs."""
        return average

    def convert_member_outputs_in_onnx(self, graph: Any, y: str, layer: DenseLayer) -> str:
        return y

    def decode_in_onnx(self, graph: Any, average: str) -> str:
        return average

    def describe(self, layer: DenseLayer) -> str:
        """Return what the outputs mean, given the last `layer`."""
        activation, (low, high) = layer.activation, layer.activation.bounds
        if activation.is_row_wise:
            probabilities = f"a probability for each of {format_count(layer.size, 'class', 'classes')}"
            return f"{probabilities}; each row sums to 1" if high == 1 else f"the logarithm of {probabilities}"
        if activation.to_probabilities:
            if layer.size == 1:
                return "one probability, from 0 to 1"
            return f"{layer.size} probabilities that need not sum to 1"
        extent = (
            f"from {low:g} to {high:g}" if high < np.inf else f"from {low:g} up" if low > -np.inf else "of any size"
        )
        return f"{format_count(layer.size, 'number')} {extent}"


class IdentityHead(Head, frozen=True, tag="identity"):
    size: int

    @property
    def output_names(self) -> list[str]:
        return [f"out_{index}" for index in range(self.size)]


class ClassificationHead(Head, frozen=True, tag="classification"):
    """A probability for each class. A single sigmoid unit is the probability of the second class."""

    classes: tuple[str, ...]
    label_type: LabelType = "text"
    positive_index: int = 1
    """Of two classes, the one that a threshold, precision and recall refer to"""

    @property
    def output_names(self) -> list[str]:
        return [f"p_{name}" for name in self.classes]

    @cached_property
    def labels(self) -> tuple[str | int | bool, ...]:
        """The classes, in the type that the target had in a frame."""
        if self.label_type == "boolean" and {name.lower() for name in self.classes} == {"false", "true"}:
            return tuple(name.lower() == "true" for name in self.classes)
        if self.label_type == "integer" and all(name.removeprefix("-").isdecimal() for name in self.classes):
            return tuple(map(int, self.classes))
        return self.classes

    def predict_classes(self, probabilities: Array, threshold: float | None = None) -> Array:
        """Return class indices [rows]: the most probable, or the positive class where it reaches `threshold`."""
        if threshold is None:
            return probabilities.argmax(axis=1)
        # Compared in the probabilities' type, so that a probability written as 0.15 reaches a threshold of 0.15.
        is_positive = probabilities[:, self.positive_index] >= probabilities.dtype.type(threshold)
        return np.where(is_positive, self.positive_index, 1 - self.positive_index)

    def convert_member_outputs(self, y: Array, layer: DenseLayer) -> Array:
        assert layer.activation.to_probabilities
        p = layer.activation.to_probabilities(y)
        return np.concatenate([1 - p.T, p.T]).T if layer.size < len(self.classes) else p

    def convert_member_outputs_in_onnx(self, graph: Any, y: str, layer: DenseLayer) -> str:
        p = graph.Exp(y) if layer.activation.to_probabilities is np.exp else y
        return graph.Concat(graph.Sub(1.0, p), p, axis=1) if layer.size < len(self.classes) else p

    def describe(self, layer: DenseLayer) -> str:
        if layer.activation.is_row_wise or layer.size == 1:
            return f"a probability for each of {len(self.classes)} classes; each row sums to 1"
        return super().describe(layer)


class RegressionHead(Head, frozen=True, tag="regression"):
    """Undoes the scaling of the targets, in float64."""

    targets: tuple[str, ...]
    centers: tuple[float, ...]
    scales: tuple[float, ...]
    is_logarithmic: bool = False
    is_non_negative: tuple[bool, ...] = ()
    """For each target, whether its predictions are clipped at 0; empty if none is"""
    formats: tuple[NumberFormat, ...] = ()
    """How each target was written in training; empty for plain numbers"""

    @property
    def output_names(self) -> list[str]:
        return [f"prediction_{name}" for name in self.targets] if len(self.targets) > 1 else ["prediction"]

    def encode(self, targets: Array) -> Array:
        """Map `targets` [rows, targets] to the units of the networks."""
        centers, scales, _ = self._arrays
        return ((np.log(targets) if self.is_logarithmic else targets) - centers) / scales

    def decode(self, average: Array) -> Array:
        centers, scales, minimums = self._arrays
        values = average * scales + centers
        return np.exp(values) if self.is_logarithmic else np.maximum(values, minimums)

    def decode_in_onnx(self, graph: Any, average: str) -> str:
        centers, scales, minimums = self._arrays
        values = graph.Add(graph.Mul(graph.cast(average, np.float64), scales), centers)
        return graph.Exp(values) if self.is_logarithmic else graph.Max(values, minimums)

    def describe(self, layer: DenseLayer) -> str:
        return f"{', '.join(self.targets)}, in the units of the training table"

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array]:
        minimums = np.where(self.is_non_negative or [False] * len(self.targets), 0.0, -np.inf)
        return np.array(self.centers), np.array(self.scales), minimums


type AnyHead = IdentityHead | ClassificationHead | RegressionHead
