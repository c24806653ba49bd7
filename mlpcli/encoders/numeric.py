"""Columns of numbers."""

import math
from copy import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mlpcli.common.formatting import format_count
from mlpcli.encoders.base import ColumnEncoder, FitContext, FittedColumn, InputIssue
from mlpcli.encoders.features import (
    MAX_COMPACT_VALUE,
    AnyFeature,
    BinFeature,
    Feature,
    MissingFeature,
    SoftClippedFeature,
    TrendFeature,
    ValueFeature,
)
from mlpcli.encoders.numeric_features import fit_features, fit_scaling
from mlpcli.encoders.signal import Signal
from mlpcli.nn import Array
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.cell_formats import NumberFormat

if TYPE_CHECKING:
    from mlpcli.tables.loading import Column

_MAX_SAMPLE_SIZE = 100_000
_QUANTILE_COUNT = 41
_DECILES = slice(4, -1, 4)
_TAIL_MARGIN = 3.0
_TIME_BIN_QUANTILES = (0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.87, 0.93, 0.97, 1)


class NumericEncoder(ColumnEncoder, frozen=True, kw_only=True, tag="numeric"):
    """The compact values are the signals, then a missing-value flag if `has_missing_flag`."""

    signals: tuple[Signal, ...]
    has_missing_flag: bool = False
    quantiles: tuple[float, ...] = ()
    """Evenly spaced, from the minimum to the maximum of training; empty if unknown"""
    bounds: tuple[float, float] | None = None
    """A value outside them is reported as out of range"""

    onnx_dtype: ClassVar[type] = np.float64

    @classmethod
    def accepts(cls, column: Column, settings: TrainingSpec) -> bool:
        return isinstance(column.format, NumberFormat)

    @classmethod
    def fit(cls, column: Column, context: FitContext) -> FittedColumn:
        values = np.asarray(column.values)
        present = values[context.rows]
        present = present[~np.isnan(present)]
        sample = _sample_with_extremes(present, context.seed)
        is_time = column.name == context.settings.time and len(sample) > 0
        signals = [fit_scaling(signal, sample, context) for signal in cls.select_signals(sample, is_time)]

        features: list[AnyFeature] = []
        for source, signal in enumerate(signals):
            if is_time and source == 0 and context.settings.bins:
                features += _create_time_features(signal, sample, has_trend=not context.class_count)
            else:
                features += fit_features(signal, source, sample, values, context)
        if has_missing := len(present) < len(context.rows):
            features.append(MissingFeature(source=len(signals)))

        encoder = cls(
            name=column.name,
            features=tuple(features),
            format=column.format,
            signals=tuple(signals),
            has_missing_flag=has_missing,
        )
        if len(sample):
            quantiles = np.quantile(sample, np.linspace(0, 1, _QUANTILE_COUNT), method="nearest").tolist()
            low, high = _compute_bounds(quantiles)
            bounds = low, quantiles[-1] + context.horizon if is_time and context.horizon else high
            encoder = replace(encoder, quantiles=tuple(quantiles), bounds=bounds)
            counts = encoder.count_bins(values[context.rows[:: 1 + len(context.rows) // _MAX_SAMPLE_SIZE]])
            encoder = replace(encoder, distribution=() if is_time else tuple((counts / counts.sum()).tolist()))
        return FittedColumn(encoder)

    @classmethod
    def select_signals(cls, sample: Array, is_time: bool) -> list[Signal]:
        """Return the unscaled signals for a column with the training values `sample` [n]."""
        return [Signal()]

    @property
    def width(self) -> int:
        return len(self.signals) + self.has_missing_flag

    @property
    def has_missing(self) -> bool:
        return self.has_missing_flag

    def transform(self, values: Any, out: Array) -> list[InputIssue]:
        for signal, row in zip(self.signals, out, strict=False):
            signal.transform(values, row)
        if self.has_missing_flag:
            out[-1] = 0
        low, high = self._finite_bounds
        if low <= values.min(initial=high) and values.max(initial=low) <= high:  # false for NaN too
            return []
        is_missing = np.isnan(values)
        out[:, is_missing] = np.array(self._missing_compact)[:, None]
        return [InputIssue("missing", is_missing), InputIssue("out_of_range", (values < low) | (values > high))]

    def count_bins(self, values: Any) -> Array:
        edges = np.unique(self.quantiles[_DECILES])
        bins = np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values))
        return np.bincount(bins, minlength=len(edges) + 2)

    def sample_compact(self, fractions: Array) -> Array:
        present_fraction = 1 - self.distribution[-1] if self.distribution else 1.0
        quantiles = np.array(self.quantiles or [np.nan])
        # The outermost quantiles are single extreme rows, so a value is never interpolated toward them.
        indices = (fractions / max(present_fraction, 1e-9) * (len(quantiles) - 1)).round().astype(int)
        inner = quantiles[1:-1] if len(quantiles) > 2 else quantiles
        values = np.where(fractions > present_fraction, np.nan, inner.take(indices - 1, mode="clip"))
        self.transform(values, compact := np.empty((self.width, len(fractions)), np.float32))
        return compact

    def to_onnx(self, graph: Any) -> str:
        is_missing = graph.IsNaN(graph.cast(self.name, np.float32))
        signals = graph.cast(graph.Concat(*(one.to_onnx(graph, self.name) for one in self.signals), axis=1), np.float32)
        signals = graph.Where(is_missing, np.float32(0), signals)
        signals = graph.Clip(signals, np.float32(-MAX_COMPACT_VALUE), np.float32(MAX_COMPACT_VALUE))
        return graph.Concat(signals, graph.cast(is_missing, np.float32), axis=1) if self.has_missing_flag else signals

    def describe(self) -> str:
        bin_count = sum(isinstance(feature, BinFeature) for feature in self.features)
        bins = [format_count(bin_count, "bin")] if bin_count else []
        return ", ".join([self.format.describe(), *bins, *["some missing"] * self.has_missing_flag])

    def describe_domain(self) -> str:
        return f"{self.format_value(self.quantiles[0])} to {self.format_value(self.quantiles[-1])}"

    def describe_feature(self, feature: Feature) -> str:
        if isinstance(feature, MissingFeature):
            return f"{self.name}:missing"
        signal = self.signals[feature.source]
        name = self.name if signal.function == "value" else f"{self.name}:{self.describe_signal(signal)}"
        if isinstance(feature, BinFeature):
            edge = feature.low / signal.scale + signal.center
            return f"{name}>{self.format_value(edge) if signal.function == 'value' else f'{edge:.2f}'}"
        if isinstance(feature, SoftClippedFeature):
            return f"{name}:clipped"
        return f"{name}:trend" if isinstance(feature, TrendFeature) else name

    def describe_signal(self, signal: Signal) -> str:
        return signal.function

    def format_value(self, value: Any) -> str:
        return "" if math.isnan(value) else f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"

    @cached_property
    def _finite_bounds(self) -> tuple[float, float]:
        return self.bounds or (-np.finfo(float).max.item(), np.finfo(float).max.item())

    @cached_property
    def _missing_compact(self) -> list[float]:
        return [0.0] * len(self.signals) + [1.0] * self.has_missing_flag


def _create_time_features(signal: Signal, sample: Array, has_trend: bool) -> list[AnyFeature]:
    """A few wide bins, narrower toward the end, follow the latest level without memorizing single days."""
    edges = np.unique(signal.transform(np.quantile(sample, _TIME_BIN_QUANTILES))).tolist()
    bins = [BinFeature(low, high) for low, high in pairwise(edges)]
    return [ValueFeature(edges[0], edges[-1]), *bins, *[TrendFeature()] * has_trend]


def _sample_with_extremes(values: Array, seed: int) -> Array:
    if len(values) <= _MAX_SAMPLE_SIZE:
        return values
    return np.append(np.random.default_rng(seed).choice(values, _MAX_SAMPLE_SIZE), [values.min(), values.max()])


def _compute_bounds(quantiles: list[float]) -> tuple[float, float]:
    """Widen the training range by its own length, or by more on the side of a long tail."""
    low, high, deciles = quantiles[0], quantiles[-1], quantiles[_DECILES]
    margin, largest = high - low or abs(high) / 2, np.finfo(float).max.item()
    return (
        max(low - max(margin, _TAIL_MARGIN * (deciles[0] - low)), -largest),
        min(high + max(margin, _TAIL_MARGIN * (high - deciles[-1])), largest),
    )
