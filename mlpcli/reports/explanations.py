"""What `explain --plot` draws: one row's contributions, or a summary of many rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap

from mlpcli.common.formatting import format_count
from mlpcli.encoders.base import Values
from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.table import TableEncoder
from mlpcli.evaluation.background import compute_ranks
from mlpcli.evaluation.explanations import Explainer, Explanations
from mlpcli.evaluation.row_summary import summarize_row
from mlpcli.nn import Array
from mlpcli.reports.figures import BLUE, GRAY, ORANGE, format_label, format_labels, open_figure

_MAX_BARS = 15
_VALUE_COLORS = LinearSegmentedColormap.from_list("values", [BLUE, "#c9b8c4", ORANGE]).with_extremes(bad=GRAY)


def plot_explanation(explainer: Explainer, explanations: Explanations, values: Sequence[Values], path: Path) -> None:
    """Write a waterfall from the base to the output of the first row, whose cells are `values`, to `path`."""
    summary = summarize_row(explainer, explanations, values, 0, _MAX_BARS)
    contributions = np.array([term.contribution for term in summary.terms])
    with open_figure(path, 8, 1.5 + 0.3 * len(contributions)) as figure:
        axes, starts = figure.subplots(), summary.base + contributions.cumsum() - contributions
        colors = [ORANGE if contribution > 0 else BLUE for contribution in contributions]
        bars = axes.barh(range(len(starts)), contributions, 0.65, starts, color=colors)
        axes.bar_label(bars, [summary.format_value(value, "+") for value in contributions], padding=3)
        _label_bars(axes, [term.label for term in summary.terms])
        for name, value, style in (("base", summary.base, "--"), ("this row", summary.output, "-")):
            label = f"{name}: {summary.format_value(value)}"
            axes.axvline(value, linestyle=style, color=GRAY, linewidth=1, zorder=0, label=label)
        axes.use_sticky_edges = False
        axes.margins(x=0.15)
        axes.set(title="How the columns move this row from the base", xlabel=format_label(summary.output_name, 70))
        figure.legend(loc="outside lower right", ncols=2)


def plot_explanation_summary(
    explainer: Explainer, explanations: Explanations, compact: Array, row_count: int, path: Path
) -> None:
    """Write the contributions of `compact` [rows, compact values], a sample of `row_count` rows, to `path`."""
    encoder, contributions = explainer.pipeline.encoder, explanations.contributions
    assert isinstance(encoder, TableEncoder)
    magnitudes, rng = np.abs(contributions).mean(axis=0), np.random.default_rng(0)
    shown = np.argsort(-magnitudes, kind="stable")[:_MAX_BARS].tolist()
    with open_figure(path, 10, 1.7 + 0.32 * len(shown)) as figure:
        bar_axes, point_axes = figure.subplots(1, 2, sharey=True, width_ratios=[1, 2.2])
        bar_axes.barh(range(len(shown)), magnitudes[shown], 0.65, color=BLUE)
        _label_bars(bar_axes, [encoder.columns[index].name for index in shown])
        for position, index in enumerate(shown):
            column, ranks = encoder.columns[index], np.full(len(compact), np.nan)
            if isinstance(column, NumericEncoder):
                ranks = _rank_values(column, compact[:, encoder.compact_slices[index]])
            elif isinstance(column, CategoricalEncoder):
                codes = compact[:, encoder.compact_slices[index].start]
                _label_categories(point_axes, column, codes, contributions[:, index], position)
            heights = position + rng.uniform(-0.3, 0.3, len(compact))
            point_axes.scatter(contributions[:, index], heights, 9, _VALUE_COLORS(ranks), alpha=0.7, linewidths=0)
        point_axes.margins(x=0.1)
        point_axes.axvline(0, color=GRAY, linewidth=1, zorder=0)
        bar_axes.set(title="Mean size", xlabel="absolute contribution")
        output_name = format_label(explainer.get_output_name(explainer.output_index), 60)
        point_axes.set(title="A dot for each row", xlabel=f"contribution to the {output_name}")
        colorbar = figure.colorbar(ScalarMappable(cmap=_VALUE_COLORS), ax=point_axes, label="value of a number or date")
        colorbar.set_ticks([0, 1], labels=["low", "high"])
        rows = f"{len(compact):,} of " * (len(compact) < row_count) + format_count(row_count, "row")
        columns = f"the first {len(shown)} of " * (len(shown) < len(magnitudes)) + format_count(
            len(magnitudes), "column"
        )
        figure.suptitle(f"Contributions of {columns}, on {rows}")


def _label_bars(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), format_labels(names, 40))
    axes.set_ylim(len(names) - 0.4, -0.6)


def _label_categories(
    axes: Axes, column: CategoricalEncoder, codes: Array, contributions: Array, position: int
) -> None:
    """Name the category of the lowest and of the highest of `contributions` [rows], beside their dots."""
    for row, direction in ((contributions.argmin(), -1), (contributions.argmax(), 1)):
        if np.ptp(contributions) > 0 and 0 <= (code := int(codes[row])) < len(column.categories):
            label, alignment = (
                format_label(column.categories[code] or "missing", 16),
                "left" if direction > 0 else "right",
            )
            point, offset = (contributions[row], position), (5 * direction, 0)
            axes.annotate(label, point, offset, textcoords="offset points", ha=alignment, va="center", size=8)


def _rank_values(column: NumericEncoder, compact: Array) -> Array:
    """Return the rank [rows] from 0 to 1 of each value of `compact` [rows, the column's width]; NaN if missing."""
    ranks = compute_ranks(compact[:, 0])
    ranks = (ranks - ranks.min()) / (np.ptp(ranks) or 1)
    return np.where(compact[:, -1] > 0, np.nan, ranks) if column.has_missing_flag else ranks
