"""Charts of aggregates, for plots and for the HTML report. None shows a single row, and none draws a user's text."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter, ScalarFormatter

from mlpcli.encoders.datetime import DatetimeEncoder
from mlpcli.evaluation.calibration import CalibrationBins
from mlpcli.evaluation.effects import ColumnEffect
from mlpcli.evaluation.metrics import compute_ranking_curve
from mlpcli.evaluation.predictions import ClassPredictions
from mlpcli.evaluation.thresholds import ThresholdScore
from mlpcli.nn import Array
from mlpcli.reports.figures import BLUE, GRAY, ORANGE

SERIES_COLORS = (BLUE, ORANGE, "#2e8b57", "#8e5ea2")

_CURVE_POINTS = 200
_ERROR_BIN_COUNT = 25
_MAX_MARKED_POINTS = 12


def draw_calibration(axes: Axes, bins: CalibrationBins) -> None:
    """Draw the observed frequency against the predicted probability."""
    limit = min(1, 1.2 * max(bins.mean_predicted.max(), bins.mean_actual.max())) or 1
    axes.plot([0, limit], [0, limit], "--", color=GRAY, linewidth=1)
    axes.plot(bins.mean_predicted, bins.mean_actual, "o-", color=BLUE, markersize=4, clip_on=False)
    axes.set(xlim=(0, limit), ylim=(0, limit), xlabel="predicted probability", ylabel="observed frequency")
    _format_percent_axes(axes.xaxis, axes.yaxis)


def draw_gains(axes: Axes, predictions: ClassPredictions, table: Sequence[ThresholdScore]) -> None:
    """Draw the recall against the fraction of rows flagged, and mark the best threshold of `table`."""
    _, positives, negatives = compute_ranking_curve(predictions, predictions.head.positive_index)
    flagged, recall = np.append(0, positives + negatives), np.append(0, positives / positives[-1])
    fractions = np.linspace(0, 1, _CURVE_POINTS + 1)
    axes.plot([0, 1], [0, 1], "--", color=GRAY, linewidth=1)
    axes.plot(fractions, np.interp(fractions, flagged / flagged[-1], recall), color=BLUE, clip_on=False)
    best = next(score for score in table if score.is_best)
    axes.plot(best.flagged_fraction, best.recall, "o", color=ORANGE, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="rows flagged, most probable first", ylabel="positive rows found")
    _format_percent_axes(axes.xaxis, axes.yaxis)


def draw_binned_fit(axes: Axes, bins: CalibrationBins) -> None:
    """Draw the mean and the central 80% of the actual values against the prediction."""
    axes.fill_between(bins.mean_predicted, *bins.actual_deciles, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(*[bins.mean_predicted[[0, -1]]] * 2, "--", color=GRAY, linewidth=1)
    axes.plot(bins.mean_predicted, bins.mean_actual, "o-", color=BLUE, markersize=4)
    axes.set(xlabel="predicted", ylabel="actual")
    _format_number_axes(axes.xaxis, axes.yaxis)


def draw_error_histogram(axes: Axes, errors: Array, weights: Array | None) -> None:
    """Draw the distribution of `errors` [rows]. The outermost bars include the largest 2%."""
    limit = np.quantile(np.abs(errors), 0.98) or 1
    counts, edges = np.histogram((errors / limit).clip(-1, 1), _ERROR_BIN_COUNT, (-1, 1), weights=weights)
    axes.stairs(counts / counts.sum(), edges * limit, fill=True, color=BLUE, alpha=0.8)
    axes.axvline(0, linestyle="--", color=GRAY, linewidth=1)
    axes.set(xlabel="actual minus predicted", ylabel="rows")
    _format_number_axes(axes.xaxis)
    _format_percent_axes(axes.yaxis)


def draw_effect(
    axes: Axes, effect: ColumnEffect, output_indices: Sequence[int], min_span: float, is_probability: bool
) -> None:
    """Draw the outputs `output_indices` along a numeric or date column, on a y axis of at least `min_span`."""
    values, is_date = np.asarray(effect.values), isinstance(effect.encoder, DatetimeEncoder)
    positions = values.astype("datetime64[s]") if is_date else values
    marker = "o" if len(values) <= _MAX_MARKED_POINTS else ""
    for index, color in zip(output_indices, SERIES_COLORS, strict=False):
        axes.plot(positions, effect.mean_outputs[:, index], color=color, marker=marker, markersize=4)
    low, high = axes.get_ylim()
    margin = max(0, min_span - (high - low)) / 2
    axes.set_ylim(max(low - margin, 0) if is_probability else low - margin, high + margin)
    axes.grid(axis="y", color=GRAY, alpha=0.2)
    (_format_percent_axes if is_probability else _format_number_axes)(axes.yaxis)
    if is_date:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        _format_number_axes(axes.xaxis, is_integer=not (values % 1).any())


def _format_percent_axes(*all_axes: Axis) -> None:
    for axis in all_axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        low, high = axis.get_view_interval()
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if high - low > 0.05 else None))


def _format_number_axes(*all_axes: Axis, is_integer: bool = False) -> None:
    for axis in all_axes:
        low, high = axis.get_view_interval()
        magnitude = max(abs(low), abs(high))
        is_abbreviated = 2e4 <= magnitude < 1e9 and high - low > magnitude / 100
        axis.set_major_locator(MaxNLocator(5, integer=is_integer, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(EngFormatter(sep="") if is_abbreviated else ScalarFormatter(useOffset=False))
