"""The decision surface of a model with two inputs, under the rows of a table."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mlpcli.evaluation.decision_surface import DecisionSurface, SurfaceAxis
from mlpcli.reports.figures import BLUE, GRAY, ORANGE, format_label

_MAX_LEGEND_CLASSES = 12
_MAX_CATEGORY_TICKS = 20
_SURFACE_OPACITY = 0.55


def draw_surface(panel: Axes, surface: DecisionSurface) -> None:
    """Draw `surface` and its points on `panel`."""
    (_draw_classes if surface.classes else _draw_output)(panel, surface)
    for axis, description in zip((panel.xaxis, panel.yaxis), surface.axes, strict=True):
        _label_axis(axis, description)
    if surface.axes[0].categories or surface.axes[0].is_date:
        panel.tick_params("x", rotation=45, rotation_mode="xtick")
    source = f"the column {format_label(surface.target)}" if surface.target else "their prediction"
    panel.set_title(f"Decision surface; points are colored by {source}")
    panel.set_box_aspect(1)


def _draw_classes(panel: Axes, surface: DecisionSurface) -> None:
    count, probabilities = len(surface.classes), np.nan_to_num(surface.outputs)
    palette = to_rgba_array([BLUE, ORANGE]) if count == 2 else _create_palette(count)
    predicted = probabilities.argmax(axis=2)
    if count == 2:
        colormap = LinearSegmentedColormap.from_list("probability", [BLUE, "white", ORANGE])
        image = _draw_image(panel, surface, probabilities[..., 1], cmap=colormap, vmin=0, vmax=1)
        _add_colorbar(panel, image, surface.output_names[1])
        if predicted.min() < predicted.max():
            grids = (axis.grid for axis in surface.axes)
            panel.contour(*grids, probabilities[..., 1], [0.5], colors="black", linewidths=0.8)
    else:  # the color fades to white where the most probable class is uncertain
        confidence = ((probabilities.max(axis=2, keepdims=True) * count - 1) / max(1, count - 1)).clip(0, 1)
        _draw_image(panel, surface, 1 - confidence * (1 - palette[predicted, :3]))
    is_known = np.isfinite(surface.point_values)
    colors = np.where(is_known[:, None], palette[np.nan_to_num(surface.point_values).astype(int)], to_rgba_array(GRAY))
    _draw_points(panel, surface, c=colors)
    if count <= _MAX_LEGEND_CLASSES:
        handles = [Line2D([], [], marker="o", linestyle="", color=color) for color in palette]
        labels = [format_label(name, 18) for name in surface.classes]
        panel.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=min(count, 4))


def _draw_output(panel: Axes, surface: DecisionSurface) -> None:
    values = np.ma.masked_invalid(surface.outputs[..., 0])
    norm = Normalize()
    norm.autoscale(np.ma.masked_invalid(np.append(values, surface.point_values)))
    _add_colorbar(panel, _draw_image(panel, surface, values, cmap="viridis", norm=norm), surface.output_names[0])
    _draw_points(panel, surface, c=surface.point_values, cmap="viridis", norm=norm, plotnonfinite=True)


def _draw_image(panel: Axes, surface: DecisionSurface, values: Any, **style: Any) -> Any:
    x, y = (axis.grid for axis in surface.axes)
    opacity = _SURFACE_OPACITY if surface.classes else 1
    return panel.imshow(
        values, origin="lower", extent=(x[0], x[-1], y[0], y[-1]), aspect="auto", alpha=opacity, **style
    )


def _draw_points(panel: Axes, surface: DecisionSurface, **style: Any) -> None:
    size = np.clip(4000 / len(surface.points), 8, 110)
    panel.scatter(
        surface.points[:, 0], surface.points[:, 1], size, edgecolors="black", linewidths=0.4, zorder=3, **style
    )


def _add_colorbar(panel: Axes, image: Any, label: str) -> None:
    panel.figure.colorbar(image, cax=panel.inset_axes((1.03, 0, 0.04, 1)), label=format_label(label))


def _create_palette(count: int) -> Any:
    return colormaps["tab10"](np.arange(count)) if count <= 10 else colormaps["turbo"](np.linspace(0.05, 0.95, count))


def _label_axis(axis: Any, description: SurfaceAxis) -> None:
    axis.set_label_text(format_label(description.name))
    if categories := description.categories:
        ticks = range(0, len(categories), 1 + (len(categories) - 1) // _MAX_CATEGORY_TICKS)
        axis.set_ticks(ticks, [format_label(categories[index], 14) or "(missing)" for index in ticks])
    elif description.is_date:
        dtype = "datetime64[D]" if np.ptp(description.grid) > 7 * 86_400 else "datetime64[m]"
        axis.set_major_locator(MaxNLocator(5))
        axis.set_major_formatter(lambda seconds, _: str(np.datetime64(round(seconds), "s").astype(dtype)))
