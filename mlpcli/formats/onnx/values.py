"""What the tracer knows about each tensor of a graph. A constant is a plain array."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpcli.formats.onnx.expressions import Expression
from mlpcli.nn import Array

type Shape = tuple[int | None, ...]
"""The first dimension is None, for the batch, unless the graph takes a single row"""

PROBE_BATCH_SIZES = (2, 1009)
"""Shapes are computed for each of these, which shows whether and how they depend on the batch size"""


@dataclass(frozen=True)
class RowTensor:
    """A tensor in which each row is a function of one input row."""

    expression: Expression
    shape: Shape
    is_integer: bool = False
    has_complement: bool = False
    """Whether the probabilities p were concatenated to [1 - p, p]"""
    is_output_only: bool = False
    """Whether it is no longer a matrix of the expression's values, so that no arithmetic can follow"""
    classes: list[str] | None = None

    @property
    def has_batch(self) -> bool:
        return self.shape[:1] == (None,)

    @property
    def width(self) -> int:
        return math.prod(resolve_shape(self.shape, 1))

    def is_row_axis(self, axis: int) -> bool:
        """Whether `axis` spans all values of a row."""
        return self.shape[axis] == self.width


@dataclass(frozen=True)
class PredictedLabel:
    """The element of `labels` [classes] at the index of the largest value in each row of `scores`."""

    scores: RowTensor
    labels: Array


@dataclass(frozen=True)
class PredictedIndicators:
    """The prediction of a multi-label classifier: whether each of `scores` exceeds a threshold."""

    scores: RowTensor


@dataclass(frozen=True)
class MissingMask:
    """Whether each value of `source` is NaN."""

    source: RowTensor


@dataclass(frozen=True)
class BatchDependent:
    """A tensor that is computed from the batch size, with its value for each of `PROBE_BATCH_SIZES`."""

    values: dict[int, Array]


def resolve_shape(shape: Shape, batch_size: int) -> tuple[int, ...]:
    return tuple(batch_size if size is None else size for size in shape)


def resolve_value(value: Any, batch_size: int) -> Any:
    return value.values[batch_size] if isinstance(value, BatchDependent) else value


def merge_values(values: dict[int, Array]) -> Array | BatchDependent:
    """Return a constant if `values` are equal for all batch sizes."""
    first, *others = values.values()
    return first if all(np.array_equal(first, other) for other in others) else BatchDependent(values)


def merge_shapes(shapes: dict[int, tuple[int, ...]]) -> Shape | None:
    """Return the shape that is `shapes[n]` at each batch size n, or None if it does not keep the rows apart."""
    if len(set(shapes.values())) == 1:
        return next(iter(shapes.values()))
    candidate = (None, *next(iter(shapes.values()))[1:])
    return candidate if all(resolve_shape(candidate, size) == shape for size, shape in shapes.items()) else None


def format_labels(labels: Any) -> list[str]:
    return [label.decode() if isinstance(label, bytes) else str(label) for label in labels]
