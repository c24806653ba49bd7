"""The plot of `inspect`: the network, and with data each layer's values and the decision surface."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mlpcli.common.formatting import format_count
from mlpcli.evaluation.decision_surface import DecisionSurface
from mlpcli.evaluation.summary import ModelSummary
from mlpcli.nn import Array
from mlpcli.reports.figures import BLUE, GRAY, ORANGE, RED, format_log_axis, open_figure
from mlpcli.reports.surface import draw_surface

_MAX_UNITS = 10
_MAX_HORIZONTAL_LABELS = 12
_MAX_LABELS = 60
_SURFACE_WIDTH = 7


def plot_network(summary: ModelSummary, samples: Sequence[Array], surface: DecisionSurface | None, path: Path) -> None:
    """Save the plot of `summary` to `path`. `samples` has some output values of each layer, if there was data."""
    count = len(summary.layers)
    widths = [min(16, max(7, 3 + 0.65 * count)), *([_SURFACE_WIDTH] if surface else [])]
    heights = [3, 2.4, 1.6, 1.3] if samples else [1]
    with open_figure(path, sum(widths), 9 if samples else 4) as figure:
        columns = figure.subfigures(1, len(widths), squeeze=False, width_ratios=widths)[0]
        panels = columns[0].subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        _draw_units(panels[0], summary)
        if samples:
            _draw_histograms(panels[1], samples)
            _draw_deviations(panels[2], summary)
            _draw_inactive_fractions(panels[3], summary)
            panels[3].set_xlabel("layer")
        for panel in panels:
            panel.set_xlim(-0.6, count + 0.6)
        for panel in panels[1:]:
            panel.set_xticks([x for x in MaxNLocator(25, integer=True).tick_values(0, count) if 1 <= x <= count])
        if surface:
            draw_surface(columns[1].subplots(), surface)


def _draw_units(panel: Axes, summary: ModelSummary) -> None:
    sizes = [summary.layers[0].input_count, *(layer.size for layer in summary.layers)]
    is_dense = len(sizes) > _MAX_HORIZONTAL_LABELS
    ys = [np.arange(shown := min(size, _MAX_UNITS)) - (shown - 1) / 2 for size in sizes]
    if len(sizes) <= _MAX_LABELS:
        edges = [[(x, a), (x + 1, b)] for x, (left, right) in enumerate(pairwise(ys)) for a in left for b in right]
        panel.add_collection(LineCollection(edges, colors=GRAY, linewidths=0.3, alpha=0.25 if is_dense else 0.5))
    xs = np.repeat(np.arange(len(sizes)), list(map(len, ys)))
    colors = [GRAY if x == 0 else ORANGE if x == len(sizes) - 1 else BLUE for x in xs]
    panel.scatter(xs, np.concatenate(ys), 14 if is_dense else 70, colors, zorder=2)

    separator = " " if is_dense else "\n"
    names = ["input"]
    names += [
        (f"{layer.norm} norm{separator}" if layer.norm else "") + layer.activation_label for layer in summary.layers
    ]
    ticks = range(0, len(sizes), 1 + len(sizes) // (_MAX_LABELS + 1))
    panel.set_xticks(ticks, [f"{sizes[x]:,}{separator}{names[x]}" for x in ticks], rotation=90 * is_dense)
    panel.set_yticks([])
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    members = f" in {summary.member_count} networks; the first is drawn" if summary.member_count > 1 else ""
    truncation = f"; at most {_MAX_UNITS} units per layer" if max(sizes) > _MAX_UNITS else ""
    panel.set_title(f"{format_count(summary.parameter_count, 'parameter')}{members}{truncation}")


def _draw_histograms(panel: Axes, samples: Sequence[Array]) -> None:
    """Draw a vertical histogram for each layer, which shows values that accumulate at an activation's bounds."""
    finite = [values[np.isfinite(values)].astype(np.float64) for values in samples]
    ranges = np.array([np.quantile(np.append(values, 0), [0.002, 0.998]) for values in finite])
    low, high = ranges.min(), ranges.max()
    edges = np.linspace(low, high, 41) if high > low else np.linspace(low - 1, low + 1, 41)
    for number, values in enumerate(finite, 1):
        counts = np.sqrt(np.histogram(values, edges)[0])
        half_widths = 0.45 * np.append(counts, 0) / max(1, counts.max())
        panel.fill_betweenx(edges, number - half_widths, number + half_widths, step="post", color=BLUE, linewidth=0)
    panel.set_title("Values after each activation")


def _draw_deviations(panel: Axes, summary: ModelSummary) -> None:
    numbers = np.arange(1, len(summary.layers) + 1)
    deviations, signals = np.array([(layer.standard_deviation, layer.signal) for layer in summary.layers], float).T
    for values, color, label in ((deviations, GRAY, "of all values"), (signals, BLUE, "from row to row (signal)")):
        positive = np.where(np.isfinite(values) & (values > 0), values, np.nan)
        panel.plot(numbers, positive, "o-", color=color, markersize=3, label=label)
    panel.set_yscale("log")
    extent = np.concatenate([[0.1, 1], deviations, signals])
    extent = extent[np.isfinite(extent) & (extent > 0)]
    panel.set_ylim(extent.min() / 3, extent.max() * 3)
    format_log_axis(panel.yaxis)
    panel.set_title("Standard deviation")
    panel.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, borderpad=0)


def _draw_inactive_fractions(panel: Axes, summary: ModelSummary) -> None:
    numbers, layers = np.arange(1, len(summary.layers) + 1), summary.layers
    panel.bar(numbers, [layer.dead_fraction or 0 for layer in layers], 0.7, color=RED, label="dead units")
    panel.bar(numbers, [layer.saturated_fraction or 0 for layer in layers], 0.7, color=ORANGE, label="saturated values")
    panel.set_ylim(0, 1)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.set_title("Where the gradient is near zero")
    panel.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, borderpad=0)
