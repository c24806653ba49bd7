"""What `evaluate --plot` draws."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from mlpcli.common.formatting import format_count
from mlpcli.evaluation.calibration import compute_calibration_bins
from mlpcli.evaluation.evaluator import Evaluation
from mlpcli.evaluation.predictions import ClassPredictions
from mlpcli.nn import Array
from mlpcli.reports.charts import draw_calibration, draw_gains
from mlpcli.reports.figures import BLUE, GRAY, format_label, format_labels, open_figure

_MAX_POINTS = 5_000
_MAX_TARGETS = 4
_MAX_NAMED_CLASSES = 40
_MAX_BARS = 20
_PANEL_INCHES = 4.4


def plot_evaluation(evaluation: Evaluation, path: Path) -> None:
    """Write a row of panels for each target, and one for the importance if there is any, to the image `path`."""
    predictions, targets = evaluation.predictions, evaluation.targets[:_MAX_TARGETS]
    side = max(_PANEL_INCHES, 2.6 + 0.2 * min(len(evaluation.classes), _MAX_NAMED_CLASSES))
    widths, heights = [side, _PANEL_INCHES, *[_PANEL_INCHES] * bool(evaluation.thresholds)], [side] * len(targets)
    if evaluation.importance:
        heights.append(1 + 0.2 * min(len(evaluation.importance), _MAX_BARS))
    with open_figure(path, sum(widths) + 0.8, sum(heights) + 0.3) as figure:
        bands = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        if isinstance(predictions, ClassPredictions):
            _draw_classification(bands[0].subplots(1, len(widths), width_ratios=widths), evaluation, predictions)
        else:
            for index, name in enumerate(format_labels(targets, 40)):
                _draw_regression(bands[index], name, predictions.y_true[:, index], predictions.outputs[:, index])
        if evaluation.importance:
            _draw_importance(bands[-1].subplots(), evaluation)
        omitted_count = len(evaluation.targets) - len(targets)
        names = format_label(", ".join(targets), 60) + (f" ({omitted_count} more not drawn)" if omitted_count else "")
        figure.suptitle(f"{names}, on {format_count(evaluation.row_count, 'row')}")


def _draw_classification(all_axes: Sequence[Axes], evaluation: Evaluation, predictions: ClassPredictions) -> None:
    _draw_confusion(all_axes[0], predictions.confusion_matrix, evaluation.classes)
    is_binary = len(predictions.head.classes) == 2
    subject = format_label(predictions.positive_class, 24) if is_binary else "the predicted class"
    all_axes[1].set(title=f"Calibration for {subject}", box_aspect=1, anchor="N")
    if bins := compute_calibration_bins(predictions):
        draw_calibration(all_axes[1], bins)
    else:
        all_axes[1].text(0.5, 0.5, "too few rows", ha="center", color=GRAY)
    if evaluation.thresholds:
        draw_gains(all_axes[2], predictions, evaluation.thresholds)
        all_axes[2].set(title=f"Gains for {subject}, with the best F1", box_aspect=1, anchor="N")


def _draw_confusion(axes: Axes, counts: Array, classes: list[str]) -> None:
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    if len(classes) <= _MAX_NAMED_CLASSES:
        labels, font_size = format_labels(classes, 20), 9 if len(classes) <= 10 else 6
        longest = max(map(len, labels))
        axes.set_xticks(range(len(labels)), labels, rotation=0 if longest * len(labels) < 45 or longest < 3 else 90)
        axes.set_yticks(range(len(labels)), labels)
        for row, column in np.argwhere(counts).tolist():
            color = "white" if fractions[row, column] > 0.55 else "black"
            axes.text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", color=color, size=font_size)
    axes.set(title="Confusion, shaded by fraction of the row", xlabel="predicted", ylabel="actual", anchor="N")


def _draw_regression(band: SubFigure, name: str, y_true: Array, y_pred: Array) -> None:
    fit_axes, residual_axes = band.subplots(1, 2)
    rows = np.random.default_rng(0).choice(len(y_true), min(len(y_true), _MAX_POINTS), replace=False)
    sampled = f", {len(rows):,} rows at random" if len(rows) < len(y_true) else ""
    y_true, y_pred, alpha = y_true[rows], y_pred[rows], min(0.7, max(0.2, 300 / len(rows)))
    fit_axes.scatter(y_true, y_pred, 10, BLUE, alpha=alpha, linewidths=0)
    fit_axes.plot(*[[y_true.min(), y_true.max()]] * 2, "--", color=GRAY, linewidth=1)
    fit_axes.set(title=f"Predicted against actual{sampled}", xlabel=f"actual {name}", ylabel="predicted")
    residual_axes.scatter(y_pred, y_true - y_pred, 10, BLUE, alpha=alpha, linewidths=0)
    residual_axes.axhline(0, linestyle="--", color=GRAY, linewidth=1)
    residual_axes.set(title="Residuals", xlabel=f"predicted {name}", ylabel="actual minus predicted")


def _draw_importance(axes: Axes, evaluation: Evaluation) -> None:
    shown, total_count = evaluation.importance[:_MAX_BARS], len(evaluation.importance)
    axes.barh(range(len(shown)), [entry.error_increase for entry in shown], color=BLUE)
    axes.set_yticks(range(len(shown)), format_labels([entry.column for entry in shown], 36))
    axes.set_ylim(len(shown) - 0.4, -0.6)
    extent = f", the first {len(shown)} of {total_count}" if len(shown) < total_count else ""
    axes.set(title=f"Importance{extent}", xlabel=f"rise in {evaluation.error_name} when the column is shuffled")
