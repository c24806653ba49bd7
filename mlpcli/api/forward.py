"""Passing a table through a model, to a file or into memory."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mlpcli.api.inputs import get_inference_options, list_model_notices, open_source
from mlpcli.api.options import DataSource
from mlpcli.common.diagnostics import Diagnostic
from mlpcli.common.files import check_output_path, open_atomic_output
from mlpcli.model.batch_reader import BatchReader, EncodedBatch
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.prediction import PredictionOptions, Predictor
from mlpcli.nn import Array
from mlpcli.tables.columns import find_listed_columns
from mlpcli.tables.readers.memory import MemoryTable
from mlpcli.tables.results import ResultBatch, ResultSchema, concatenate_results
from mlpcli.tables.streams import enlarge_pipe_buffer
from mlpcli.tables.table import Table
from mlpcli.tables.writers import WRITERS
from mlpcli.tables.writers.base import Writer

__all__ = ["WRITERS", "PredictionOptions", "ResultBatch", "ResultSchema", "Writer"]

type WriterFactory = Callable[[ResultSchema, int, int], Writer]
type ResultFunction = Callable[[EncodedBatch], ResultBatch]


@dataclass(frozen=True, eq=False)
class ForwardResult:
    pipeline: Pipeline
    row_count: int
    first_rows: Array
    """The compact form of the first batch, for a trace"""
    diagnostics: list[Diagnostic]


def write_predictions(
    pipeline: Pipeline,
    source: DataSource,
    options: PredictionOptions,
    create_writer: WriterFactory,
    destination: Path | BinaryIO,
) -> ForwardResult:
    """Stream the results for `source` through a writer to `destination`. A path is written whole or not at all."""
    check_destination(pipeline, source, destination)
    with open_source(pipeline, source) as table:
        reader, kept = create_reader(pipeline, table, source)
        predictor = Predictor(pipeline, options, [table.columns[index] for index in kept])

        def predict_batch(batch: EncodedBatch) -> ResultBatch:
            return _predict_batch(reader, predictor, batch)

        writer = create_writer(predictor.schema, pipeline.input_count, pipeline.output_count)
        first_rows = write_results(reader, predict_batch, writer, destination)
    return ForwardResult(pipeline, reader.row_count, first_rows, [*list_model_notices(pipeline), *reader.diagnostics])


def predict_table(pipeline: Pipeline, source: DataSource, options: PredictionOptions) -> tuple[Any, list[Diagnostic]]:
    """Return the results as the same kind of object as `source.data`, or for a file as a polars frame."""
    with open_source(pipeline, source) as table:
        reader, kept = create_reader(pipeline, table, source, keeps_types=True)
        predictor = Predictor(pipeline, options, [table.columns[index] for index in kept])
        results = collect_results(
            reader, lambda batch: _predict_batch(reader, predictor, batch), predictor.schema, kept
        )
    return results, reader.diagnostics


def compute_output_matrix(pipeline: Pipeline, source: DataSource) -> tuple[Array, list[Diagnostic]]:
    """Return the model's outputs [rows, outputs] for `source`."""
    with open_source(pipeline, source) as table:
        reader = BatchReader(pipeline, table, get_inference_options(source))
        parts = list(
            reader.map_batches(lambda batch: reader.check_finite(batch, pipeline.compute_outputs(batch.compact)), True)
        )
    return np.concatenate(parts or [np.empty((0, pipeline.output_count), pipeline.output_dtype)]), reader.diagnostics


def check_destination(pipeline: Pipeline, source: DataSource, destination: Path | BinaryIO) -> None:
    """Raise an error if `destination` cannot be written or is one of the inputs."""
    if isinstance(destination, Path):
        check_output_path(destination, [*pipeline.provenance.paths, source.data])


def create_reader(
    pipeline: Pipeline, table: Table, source: DataSource, keeps_types: bool = False
) -> tuple[BatchReader, list[int]]:
    """Return a reader of `table`, and the indices of the kept columns.

    They are read as text, unless `keeps_types` is set and `collect_results` can copy them from a table in memory.
    """
    kept = list(dict.fromkeys(find_listed_columns(table, source.columns.keep)))
    texts = () if keeps_types and isinstance(table, MemoryTable) else kept
    return BatchReader(pipeline, table, get_inference_options(source), extra_texts=texts), kept


def write_results(reader: BatchReader, function: ResultFunction, writer: Writer, destination: Path | BinaryIO) -> Array:
    """Write `function` of each batch of `reader`, and return the compact form of the first batch."""
    first_rows: list[Array] = []

    def encode_batch(batch: EncodedBatch) -> tuple[Array, object]:
        return batch.compact, writer.encode(replace(function(batch), is_stalled=batch.is_stalled))

    def take_piece(encoded: tuple[Array, object]) -> object:
        if not first_rows:
            first_rows.append(encoded[0])
        return encoded[1]

    with (
        open_atomic_output(destination) if isinstance(destination, Path) else nullcontext(destination) as file,
        closing(reader.map_batches(encode_batch)) as pieces,
    ):
        enlarge_pipe_buffer(file.fileno())
        writer.write(map(take_piece, pieces), file)
        file.flush()
    return first_rows[0]


def collect_results(reader: BatchReader, function: ResultFunction, schema: ResultSchema, kept: list[int]) -> Any:
    """Return `function` of all rows as the same kind of object as the reader's table, or as a polars frame."""
    batches = list(reader.map_batches(function, allow_empty=True))
    if isinstance(reader.table, MemoryTable):
        return reader.table.attach_results(kept, concatenate_results(schema, batches, reader.pipeline.output_dtype))
    return concatenate_results(schema, batches, reader.pipeline.output_dtype).to_frame(schema.labels)


def _predict_batch(reader: BatchReader, predictor: Predictor, batch: EncodedBatch) -> ResultBatch:
    return predictor.create_results(
        reader.check_finite(batch, predictor.compute_numbers(batch.compact)), batch.extra_texts
    )
