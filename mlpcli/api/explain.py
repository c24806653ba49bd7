"""Explaining each row of a table, to a file or into memory."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mlpcli.api.forward import WriterFactory, check_destination, collect_results, create_reader, write_results
from mlpcli.api.inputs import check_figure_paths, open_source
from mlpcli.api.options import DataSource
from mlpcli.common.diagnostics import Diagnostic, MlpError
from mlpcli.common.formatting import format_names
from mlpcli.encoders.base import Values
from mlpcli.evaluation.explanations import Explainer, Explanations
from mlpcli.evaluation.row_summary import RowSummary, summarize_row
from mlpcli.evaluation.sampling import ReservoirSample
from mlpcli.model.batch_reader import EncodedBatch
from mlpcli.model.heads import ClassificationHead
from mlpcli.model.pipeline import Pipeline
from mlpcli.tables.results import ResultBatch, ResultSchema
from mlpcli.tables.table import Table

__all__ = ["ExplainedBatch", "RowSummary", "explain_table", "write_explanations"]

_MAX_BATCH_ROWS = 256  # a row costs thousands of forward passes, so a batch of the usual size would take minutes
_MAX_PLOTTED_ROWS = 1_000


@dataclass(kw_only=True)
class ExplainedBatch(ResultBatch):
    """Result rows, with what a view for people shows besides."""

    explainer: Explainer
    explanations: Explanations
    values: Sequence[Values]
    """The cells of each input column"""

    def summarize_row(self, row: int, max_term_count: int) -> RowSummary:
        """Return the largest contributions of the row with index `row`."""
        return summarize_row(self.explainer, self.explanations, self.values, row, max_term_count)


def write_explanations(
    pipeline: Pipeline,
    source: DataSource,
    class_name: str | None,
    plot: Path | None,
    create_writer: WriterFactory,
    destination: Path | BinaryIO,
) -> tuple[int, list[Diagnostic]]:
    """Stream the explanations of `source` through a writer to `destination`. Return the row count and diagnostics."""
    check_destination(pipeline, source, destination)
    explainer = _create_explainer(pipeline, source, class_name, plot)
    with open_source(pipeline, source) as table:
        job = _TableExplainer(explainer, table, source, plot, keeps_types=False)
        writer = create_writer(job.schema, pipeline.input_count, len(job.schema.outputs))
        write_results(job.reader, job.explain_batch, writer, destination)
    job.write_plot()
    return job.reader.row_count, job.reader.diagnostics


def explain_table(
    pipeline: Pipeline, source: DataSource, class_name: str | None = None, plot: Path | None = None
) -> tuple[Any, list[Diagnostic]]:
    """Return the explanations as the same kind of object as `source.data`, or for a file as a polars frame."""
    explainer = _create_explainer(pipeline, source, class_name, plot)
    with open_source(pipeline, source) as table:
        job = _TableExplainer(explainer, table, source, plot, keeps_types=True)
        results = collect_results(job.reader, job.explain_batch, job.schema, job.kept_indices)
        job.write_plot()
    return results, job.reader.diagnostics


def _create_explainer(pipeline: Pipeline, source: DataSource, class_name: str | None, plot: Path | None) -> Explainer:
    check_figure_paths([*pipeline.provenance.paths, source.data], plot=plot)
    return Explainer(pipeline, class_name)


class _TableExplainer:
    """Turns the batches of one table into result rows, and keeps a sample of them if there is a `plot` to draw."""

    def __init__(
        self, explainer: Explainer, table: Table, source: DataSource, plot: Path | None, keeps_types: bool
    ) -> None:
        self.explainer, self.plot = explainer, plot
        self.reader, self.kept_indices = create_reader(explainer.pipeline, table, source, keeps_types)
        self.reader.batch_size = min(self.reader.batch_size, _MAX_BATCH_ROWS)
        self.schema = _create_schema(explainer, [table.columns[index] for index in self.kept_indices])
        self._sample, self._lock = ReservoirSample(_MAX_PLOTTED_ROWS), threading.Lock()
        self._last_values: Sequence[Values] = ()

    def explain_batch(self, batch: EncodedBatch) -> ExplainedBatch:
        pipeline, head = self.explainer.pipeline, self.explainer.pipeline.head
        outputs = self.reader.check_finite(batch, pipeline.compute_outputs(batch.compact))
        explanations = self.explainer.explain(batch.compact, outputs)
        self.reader.check_finite(batch, explanations.contributions)
        if self.plot:
            with self._lock:
                self._sample.add(batch.compact, *explanations, row_numbers=batch.lines)
                self._last_values = batch.values
        predicted = head.predict_classes(outputs) if isinstance(head, ClassificationHead) else None
        columns = [*([outputs] if predicted is None else []), explanations.base, explanations.contributions]
        numbers, kept = np.column_stack(columns).astype(pipeline.output_dtype), list(batch.extra_texts)
        return ExplainedBatch(
            self.schema,
            kept,
            predicted,
            numbers,
            explainer=self.explainer,
            explanations=explanations,
            values=batch.values,
        )

    def write_plot(self) -> None:
        if not self.plot:
            return
        if not self.reader.row_count:
            raise self.reader.table.create_no_rows_error()
        from mlpcli.reports.explanations import plot_explanation, plot_explanation_summary

        compact, *arrays = self._sample.arrays
        if self.reader.row_count == 1:
            plot_explanation(self.explainer, Explanations(*arrays), self._last_values, self.plot)
        else:
            plot_explanation_summary(self.explainer, Explanations(*arrays), compact, self.reader.row_count, self.plot)


def _create_schema(explainer: Explainer, kept: Sequence[str]) -> ResultSchema:
    head, names = explainer.pipeline.head, ["base", *(f"contribution_{column.name}" for column in explainer.columns)]
    if repeated := [name for name in kept if name in {"prediction", *names}]:
        raise MlpError(
            f"the output would have two columns named {format_names(repeated)}", hint="rename the kept column"
        )
    if isinstance(head, ClassificationHead):
        return ResultSchema(kept, "prediction", names, None, head.labels, head.classes)
    return ResultSchema(kept, None, ["prediction", *names])
