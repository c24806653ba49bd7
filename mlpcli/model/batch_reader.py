"""A table bound to a model: finds the input columns, then reads and encodes the rows in batches."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from copy import replace
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mlpcli.common.diagnostics import Diagnostic, MlpError
from mlpcli.common.parallel import get_worker_count
from mlpcli.encoders.base import InputIssue, Values
from mlpcli.encoders.table import TableEncoder
from mlpcli.model.input_issues import InputIssueCounts, check_strictly
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array
from mlpcli.tables.cell_formats import NumberFormat
from mlpcli.tables.columns import find_input_columns
from mlpcli.tables.options import ColumnOptions
from mlpcli.tables.table import Batch, Table, get_rows_per_batch

if TYPE_CHECKING:
    import polars as pl

_MULTIPLY_ADDS_PER_BATCH = 4_000_000_000


@dataclass(frozen=True)
class InferenceOptions:
    columns: ColumnOptions = ColumnOptions()
    strict: bool = False
    threads: int | None = None
    on_progress: Callable[[int, float | None], None] | None = None
    """Called with the number of rows and the fraction of the table read so far; the fraction is 1 only at the end"""


@dataclass(frozen=True)
class EncodedBatch:
    compact: Array
    """[rows, compact values], the input of `Pipeline.compute_outputs`"""
    lines: Array
    values: Sequence[Values]
    """The cells of each input column of a trained model; empty for a plain network"""
    extra_texts: Sequence[pl.Series]
    extra_numbers: Array
    """[rows, extra columns], with NaN for missing cells"""
    issues: Sequence[tuple[int, InputIssue]]
    """Each with the index of its input column"""
    is_stalled: bool
    """Whether the rows come from a pipe that has no more data for now"""

    def __len__(self) -> int:
        return len(self.lines)


class BatchReader:
    """Reads the inputs of `pipeline` from `table`, and the columns `extra_texts` and `extra_numbers` beside them."""

    def __init__(
        self,
        pipeline: Pipeline,
        table: Table,
        options: InferenceOptions,
        *,
        extra_texts: Sequence[int] = (),
        extra_numbers: Sequence[tuple[int, NumberFormat]] = (),
    ) -> None:
        self.pipeline, self.table, self.options = pipeline, table, options
        self.worker_count = get_worker_count(options.threads)
        reserved = [*extra_texts, *(index for index, _ in extra_numbers)]
        self.column_indices = find_input_columns(table, pipeline.inputs, options.columns, reserved)
        self.row_count = 0
        self._issues = InputIssueCounts()
        self._encoders = pipeline.encoder.columns if isinstance(pipeline.encoder, TableEncoder) else ()
        request = pipeline.encoder.create_request(self.column_indices, pipeline.spec.dtype)
        self._input_request = request
        self._request = replace(request, texts=[*request.texts, *extra_texts])
        if extra_numbers:
            self._request = replace(
                self._request, numbers=[*request.numbers, *extra_numbers], dtype="float64", allow_missing=True
            )
        self.batch_size = self._get_batch_size()

    @property
    def input_names(self) -> list[str]:
        """The model's names for its input columns, or else the table's."""
        inputs = self.pipeline.inputs
        return [self.table.columns[index] for index in self.column_indices] if isinstance(inputs, int) else list(inputs)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The notices and warnings about the rows read so far."""
        return [*self.table.diagnostics, *self._issues.create_diagnostics(self._encoders, self.row_count)]

    def map_batches[R](self, function: Callable[[EncodedBatch], R], allow_empty: bool = False) -> Generator[R]:
        """Read, encode and apply `function` to each batch on worker threads, and yield the results in order."""

        def process_batch(batch: Batch) -> tuple[int, InputIssueCounts, R]:
            encoded, issues = self._encode(batch)
            return len(batch), issues, function(encoded)

        report_progress = self.options.on_progress or (lambda *_: None)
        results = self.table.map_batches(process_batch, self._request, self.batch_size, self.worker_count)
        with closing(results):
            for row_count, issues, result in results:
                self.row_count += row_count
                self._issues.update(issues)
                fraction = self.table.fraction_read
                report_progress(self.row_count, fraction and min(fraction, 0.999))
                yield result
        report_progress(self.row_count, 1.0)
        if not self.row_count and not allow_empty:
            raise self.table.create_no_rows_error()

    def check_finite(self, batch: EncodedBatch, outputs: Array) -> Array:
        """Return `outputs` [rows, outputs], or raise an error at the first row that is not finite."""
        if not (is_finite := np.isfinite(outputs)).all():
            dtype = self.pipeline.spec.dtype
            raise MlpError(
                f"the output is not finite: it overflowed {dtype}",
                location=self.table.format_location(batch.lines[is_finite.all(axis=1).argmin()]),
                hint="scale the inputs down" + (", or set `dtype: float64`" if dtype == "float32" else ""),
            )
        return outputs

    def _get_batch_size(self) -> int:
        """Small enough to bound the memory, and to divide a short table among the workers if the network is large."""
        pipeline, cell_count = self.pipeline, len(self._request.numbers) + 2 * len(self._request.texts)
        by_memory = get_rows_per_batch(cell_count, 3 * pipeline.output_count // 2) * 3 // max(3, self.worker_count)
        by_work = _MULTIPLY_ADDS_PER_BATCH // pipeline.parameter_count
        return max(1, min(by_memory, max(by_work, pipeline.tile_rows)))

    def _encode(self, batch: Batch) -> tuple[EncodedBatch, InputIssueCounts]:
        number_count, text_count = len(self._input_request.numbers), len(self._input_request.texts)
        inputs = Batch(batch.numbers[:, :number_count], batch.texts[:text_count], batch.lines)
        if self._request.allow_missing > self._input_request.allow_missing:
            for row, index in np.argwhere(np.isnan(inputs.numbers))[:1].tolist():
                location = self.table.format_location(batch.lines[row], self.column_indices[index])
                raise MlpError("the value is missing", location=location, expected="a number")
        rows = self.pipeline.encoder.transform_batch(inputs)
        if self.options.strict:
            for index, issue in sorted(rows.issues, key=lambda entry: entry[1].mask.argmax()):
                location = self.table.format_location(batch.lines[issue.mask.argmax()], self.column_indices[index])
                check_strictly(self._encoders[index], rows.values[index], issue, location)
        extras = batch.texts[text_count:], batch.numbers[:, number_count:]
        encoded = EncodedBatch(rows.compact, batch.lines, rows.values, *extras, rows.issues, batch.is_stalled)
        return encoded, InputIssueCounts.from_rows(rows, self._encoders)
