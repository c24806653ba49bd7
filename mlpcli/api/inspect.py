"""Describing a model, and with data the values in its layers."""

from dataclasses import dataclass
from pathlib import Path

from mlpcli.api.inputs import check_figure_paths, get_inference_options, list_model_notices, open_source
from mlpcli.api.options import DataSource
from mlpcli.common.diagnostics import Diagnostic
from mlpcli.common.names import normalize_name
from mlpcli.evaluation.activation_statistics import LayerStatistics, compute_activation_statistics
from mlpcli.evaluation.decision_surface import DecisionSurface, SurfaceBuilder, has_decision_surface
from mlpcli.evaluation.summary import ColumnSummary, ModelSummary, summarize_model
from mlpcli.model.batch_reader import BatchReader
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.training_summary import Score

__all__ = ["ColumnSummary", "Inspection", "ModelSummary", "Score", "inspect_model"]


@dataclass(frozen=True)
class Inspection:
    summary: ModelSummary
    diagnostics: list[Diagnostic]


def inspect_model(
    pipeline: Pipeline, source: DataSource | None, plot: Path | None = None, weights: bool = False
) -> Inspection:
    """Summarize `pipeline`, optionally with statistics on `source` and with its `weights`, and draw it to `plot`."""
    check_figure_paths([*pipeline.provenance.paths, source and source.data], plot=plot)
    statistics, surface, diagnostics = _read_rows(pipeline, source, plot is not None) if source else ([], None, [])
    summary = summarize_model(pipeline, statistics, include_weights=weights)
    if plot:
        from mlpcli.reports.network import plot_network

        plot_network(summary, [layer.sample for layer in statistics], surface, plot)
    return Inspection(summary, [*list_model_notices(pipeline), *diagnostics])


def _read_rows(
    pipeline: Pipeline, source: DataSource, is_plotted: bool
) -> tuple[list[LayerStatistics], DecisionSurface | None, list[Diagnostic]]:
    has_surface = is_plotted and has_decision_surface(pipeline)
    targets = [normalize_name(pipeline.training.targets[0])] if has_surface and pipeline.training else []
    with open_source(pipeline, source) as table:
        indices = [index for index, name in enumerate(table.columns) if normalize_name(name) in targets][:1]
        reader = BatchReader(pipeline, table, get_inference_options(source), extra_texts=indices)
        target = table.columns[indices[0]] if indices else None
        builder = SurfaceBuilder(pipeline, reader.input_names, target) if has_surface else None
        statistics = compute_activation_statistics(reader, builder.add_batch if builder else None)
    return statistics, builder.compute_surface() if builder else None, reader.diagnostics
