"""The features that an encoder derives from its compact values, and their vectorized computation."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from msgspec import Struct

from mlpcli.nn import Array
from mlpcli.tables.categories import UNKNOWN

MAX_COMPACT_VALUE = 1e15  # its square is finite in float32


class Feature(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One input of the network. A subclass computes all the features of its type at once."""

    source: int = 0
    """Index of the compact value, within its column"""
    fold: int | None = None
    """For a feature that was fitted to the target, the only fold whose members may use it"""

    is_trainable: ClassVar[bool] = True

    @classmethod
    def collect_parameters(cls, features: Sequence[Self]) -> tuple[Array, ...]:
        """Return the arguments of `apply` and `to_onnx`, each of shape [features, 1]."""
        return ()

    @staticmethod
    def apply(values: Array, *parameters: Array) -> None:
        """Turn `values`, of shape [features, rows], into the features in place."""

    @staticmethod
    def to_onnx(graph: Any, values: str, *parameters: Array) -> str:
        """Add the nodes of `apply` for a tensor of shape [rows, features]. The parameters have shape [1, features]."""
        return values


class SoftClippedFeature(Feature, frozen=True, tag="soft_clipped"):
    """The value, bounded smoothly to (-limit, limit)."""

    limit: float

    @classmethod
    def collect_parameters(cls, features: Sequence[Self]) -> tuple[Array, ...]:
        return _to_columns([(feature.limit,) for feature in features])

    @staticmethod
    def apply(values: Array, *parameters: Array) -> None:
        divisor = np.square(values / parameters[0])
        divisor += 1
        values /= np.sqrt(divisor, out=divisor)

    @staticmethod
    def to_onnx(graph: Any, values: str, *parameters: Array) -> str:
        ratio = graph.Div(values, parameters[0])
        return graph.Div(values, graph.Sqrt(graph.Add(graph.Mul(ratio, ratio), np.float32(1))))


class ValueFeature(Feature, frozen=True, tag="value"):
    """The value, clipped to [low, high]."""

    low: float = -MAX_COMPACT_VALUE
    high: float = MAX_COMPACT_VALUE

    @classmethod
    def collect_parameters(cls, features: Sequence[Self]) -> tuple[Array, ...]:
        return _to_columns([(feature.low, feature.high) for feature in features])

    @staticmethod
    def apply(values: Array, *parameters: Array) -> None:
        np.minimum(np.maximum(values, parameters[0], out=values), parameters[1], out=values)

    @staticmethod
    def to_onnx(graph: Any, values: str, *parameters: Array) -> str:
        return graph.Min(graph.Max(values, parameters[0]), parameters[1])


class TrendFeature(Feature, frozen=True, tag="trend"):
    """The unclipped time. Only the linear shortcut reads it, since a hidden layer would not extrapolate it linearly."""

    is_trainable: ClassVar[bool] = False


class MissingFeature(Feature, frozen=True, tag="missing"):
    """1 where the cell is missing, otherwise 0."""


class BinFeature(Feature, frozen=True, tag="bin"):
    """A piecewise-linear bin: 0 below `low`, 1 above `high` and linear between them."""

    low: float
    high: float

    @classmethod
    def collect_parameters(cls, features: Sequence[Self]) -> tuple[Array, ...]:
        return _to_columns([(feature.low, 1 / (feature.high - feature.low)) for feature in features])

    @staticmethod
    def apply(values: Array, *parameters: Array) -> None:
        values -= parameters[0]
        values *= parameters[1]
        values.clip(0.0, 1.0, out=values)

    @staticmethod
    def to_onnx(graph: Any, values: str, *parameters: Array) -> str:
        return graph.Clip(graph.Mul(graph.Sub(values, parameters[0]), parameters[1]), np.float32(0), np.float32(1))


class CategoryFeature(Feature, frozen=True, tag="category"):
    """1 for the category `code`, 0 for other categories, and `frequency` for an unknown one."""

    code: int
    frequency: float

    @classmethod
    def collect_parameters(cls, features: Sequence[Self]) -> tuple[Array, ...]:
        return _to_columns([(feature.code, feature.frequency) for feature in features])

    @staticmethod
    def apply(values: Array, *parameters: Array) -> None:
        is_unknown = values == UNKNOWN if values.min(initial=0) == UNKNOWN else None
        np.equal(values, parameters[0], out=values, casting="unsafe")
        if is_unknown is not None:
            np.copyto(values, parameters[1], where=is_unknown)

    @staticmethod
    def to_onnx(graph: Any, values: str, *parameters: Array) -> str:
        one_hot = graph.cast(graph.Equal(values, parameters[0]), np.float32)
        return graph.Where(graph.Equal(values, np.float32(UNKNOWN)), parameters[1], one_hot)


type AnyFeature = SoftClippedFeature | ValueFeature | TrendFeature | MissingFeature | BinFeature | CategoryFeature

FEATURE_TYPES: tuple[type[Feature], ...] = AnyFeature.__value__.__args__
"""In the order of the network's inputs, which is part of the model file's format"""


def _to_columns(rows: list[tuple[float, ...]]) -> tuple[Array, ...]:
    return tuple(np.array(rows, np.float32).T.copy()[:, :, None])
