"""The charts and derived tables of the HTML report. Names stay outside the charts, where a browser lays them out."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.evaluation.calibration import compute_calibration_bins
from mlpcli.evaluation.effects import ColumnEffect
from mlpcli.evaluation.evaluator import Evaluation
from mlpcli.evaluation.predictions import ClassPredictions
from mlpcli.nn import Array
from mlpcli.reports import charts
from mlpcli.reports.figures import open_figure

_MAX_TARGETS = 4
_MIN_RELATIVE_SPAN = 0.3  # of all effects together, so that a negligible one looks flat
_CHART_INCHES, _EFFECT_INCHES = (3.7, 2.8), (3.1, 2.0)


class TargetCharts(NamedTuple):
    name: str
    fit: Markup
    errors: Markup


class ClassResult(NamedTuple):
    """Counts are weighted. A ratio is None where it has no rows."""

    name: str
    row_count: float
    recall: float | None
    precision: float | None
    confused_with: str | None
    confused_count: float
    predicted_counts: list[float]


class CategoryBar(NamedTuple):
    category: str
    value: float
    start: float
    end: float
    """With `start`, the bar's extent as fractions of the axis"""


class EffectPanel(NamedTuple):
    column: str
    series: list[tuple[str, str]]
    """The name and the color of each output that is shown; empty if it is the same in all panels"""
    chart: Markup | None
    bars: list[CategoryBar]


@dataclass
class Sections:
    calibration: Markup | None = None
    gains: Markup | None = None
    targets: list[TargetCharts] = field(default_factory=list)
    classes: list[ClassResult] = field(default_factory=list)
    effects: list[EffectPanel] = field(default_factory=list)


def create_sections(evaluation: Evaluation) -> Sections:
    """Draw the charts of `evaluation`, and derive its tables."""
    predictions, sections = evaluation.predictions, Sections(effects=_create_effect_panels(evaluation))
    if isinstance(predictions, ClassPredictions):
        sections.classes = _summarize_classes(predictions)
        if bins := compute_calibration_bins(predictions):
            sections.calibration = _render_chart(partial(charts.draw_calibration, bins=bins))
            if table := evaluation.thresholds:
                sections.gains = _render_chart(partial(charts.draw_gains, predictions=predictions, table=table))
        return sections
    for index, name in enumerate(evaluation.targets[:_MAX_TARGETS]):
        if bins := compute_calibration_bins(predictions, index):
            errors = predictions.y_true[:, index] - predictions.outputs[:, index]
            fit = _render_chart(partial(charts.draw_binned_fit, bins=bins))
            histogram = _render_chart(partial(charts.draw_error_histogram, errors=errors, weights=predictions.weights))
            sections.targets.append(TargetCharts(name, fit, histogram))
    return sections


def _render_chart(draw: Callable[[Axes], None], inches: tuple[float, float] = _CHART_INCHES) -> Markup:
    with open_figure(buffer := io.BytesIO(), *inches) as figure:
        draw(figure.subplots())
    svg = buffer.getvalue().decode()
    # Every figure numbers its groups from 1, so those ids would repeat within the page.
    svg = re.sub(r'(?s)<metadata>.*?</metadata>|(?<=<g) id="[^"]*"|(?<=\n) +', "", svg[svg.index("<svg") :])
    return Markup(svg)


def _summarize_classes(predictions: ClassPredictions) -> list[ClassResult]:
    """Labels that the model does not know are cells of the table, so they form one class."""
    names, counts = list(predictions.head.classes), predictions.confusion_matrix
    counts = np.add.reduceat(counts[:, : len(names)], np.arange(min(len(counts), len(names) + 1)))
    results = []
    for index, row in enumerate(counts):
        is_known = index < len(names)
        correct, predicted = (row[index], counts[:, index].sum()) if is_known else (0, 0)
        errors = np.where(np.arange(len(row)) == index, 0, row)
        results.append(
            ClassResult(
                name=names[index] if is_known else "(not in training)",
                row_count=row.sum(),
                recall=correct / row.sum() if row.any() else None,
                precision=correct / predicted if predicted else None,
                confused_with=names[errors.argmax()] if errors.any() else None,
                confused_count=errors.max(),
                predicted_counts=row.tolist(),
            )
        )
    return results


def _create_effect_panels(evaluation: Evaluation) -> list[EffectPanel]:
    if not evaluation.effects:
        return []
    selections = [_select_outputs(evaluation, effect) for effect in evaluation.effects]
    pairs = list(zip(evaluation.effects, selections, strict=True))
    shown = np.concatenate([effect.mean_outputs[:, indices].ravel() for effect, indices in pairs])
    limits, is_probability = (shown.min(), shown.max()), bool(evaluation.classes)
    min_span = _MIN_RELATIVE_SPAN * np.ptp(shown)
    panels = []
    for effect, indices in pairs:
        names = [evaluation.classes[index] for index in indices] if _has_many_classes(evaluation) else []
        series = list(zip(names, charts.SERIES_COLORS, strict=False))
        if isinstance(effect.encoder, CategoricalEncoder):
            bars = _create_bars(list(effect.values), effect.mean_outputs[:, indices[0]], limits)
            panels.append(EffectPanel(effect.encoder.name, series[:1], None, bars))
        else:
            draw = partial(
                charts.draw_effect,
                effect=effect,
                output_indices=indices,
                min_span=min_span,
                is_probability=is_probability,
            )
            panels.append(EffectPanel(effect.encoder.name, series, _render_chart(draw, _EFFECT_INCHES), []))
    return panels


def _has_many_classes(evaluation: Evaluation) -> bool:
    return isinstance(evaluation.predictions, ClassPredictions) and evaluation.predictions.outputs.shape[1] > 2


def _select_outputs(evaluation: Evaluation, effect: ColumnEffect) -> list[int]:
    """Return the first target, the positive class, or the classes whose probability the column moves most."""
    if _has_many_classes(evaluation):
        return np.argsort(-np.ptp(effect.mean_outputs, axis=0), kind="stable")[: len(charts.SERIES_COLORS)].tolist()
    return [evaluation.predictions.head.positive_index if isinstance(evaluation.predictions, ClassPredictions) else 0]


def _create_bars(categories: list[str], values: Array, limits: tuple[float, float]) -> list[CategoryBar]:
    low, high = min(0, limits[0]), max(0, limits[1])
    zero, *positions = ((np.array([0, *values]) - low) / (high - low or 1)).tolist()
    bars = [
        CategoryBar(category, value, min(zero, position), max(zero, position))
        for category, value, position in zip(categories, values.tolist(), positions, strict=True)
    ]
    return sorted(bars, key=lambda bar: -bar.value)
