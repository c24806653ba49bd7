"""What the server does with a model: answers for records, each with its own warnings, and their JSON Schemas."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import polars  # noqa: F401  (imported at the start, or the first unusual request would stall the server)

from mlpcli.api.inputs import list_model_notices
from mlpcli.common.diagnostics import Diagnostic, MlpError
from mlpcli.encoders.base import ColumnEncoder
from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.encoders.table import TableEncoder
from mlpcli.formats.model_file import decode_pipeline, encode_pipeline
from mlpcli.model.batch_reader import BatchReader, EncodedBatch, InferenceOptions
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.prediction import PredictionOptions, Predictor
from mlpcli.model.record_encoder import CellIssue, list_cell_issues
from mlpcli.model.records import Record, RecordPredictor
from mlpcli.tables.cell_formats import NumberFormat
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.records import RecordTable

__all__ = ["PredictionOptions", "PredictionService", "Record"]

type JsonSchema = dict[str, Any]

_EXAMPLE_CATEGORY_COUNT = 5


class PredictionService:
    """Answers for `pipeline`. It can be called from several threads, and pickled for a worker process."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._records = pipeline, RecordPredictor(pipeline)

    @property
    def notices(self) -> list[Diagnostic]:
        return list_model_notices(self._pipeline)

    def answer_few(self, records: list[Record], options: PredictionOptions, strict: bool) -> list[Record] | None:
        """Fast path of `iterate_answers`, to which None defers."""
        results = self._records.compute_results(records, options, strict)
        return results and self._add_warnings(results.rows, results.issues)

    def iterate_answers(
        self, records: list[Record], options: PredictionOptions, strict: bool
    ) -> Iterator[list[Record]]:
        """Yield the results of `Model.predict` in batches. A row gains the key `warnings` if it has any."""
        predictor = Predictor(self._pipeline, options)
        if not records:
            return
        table = RecordTable(records, TableOptions())
        table.name = "the request"
        reader = BatchReader(self._pipeline, table, InferenceOptions(strict=strict, threads=1))

        def answer_batch(batch: EncodedBatch) -> list[Record]:
            results = predictor.create_results(reader.check_finite(batch, predictor.compute_numbers(batch.compact)))
            return self._add_warnings(table.attach_results((), results), list_cell_issues(batch.issues, batch.values))

        yield from reader.map_batches(answer_batch)

    def supports(self, options: PredictionOptions) -> bool:
        """Return whether `options` apply to the model."""
        try:
            Predictor(self._pipeline, options)
        except MlpError:
            return False
        return True

    def create_record_schema(self) -> JsonSchema:
        """Return the JSON Schema of one record."""
        encoder, count = self._pipeline.encoder, self._pipeline.input_count
        if isinstance(encoder, TableEncoder):
            properties = {column.name: _create_column_schema(column) for column in encoder.columns}
        else:
            number = {"type": ["number", "null"] if encoder.fill_values else "number"}
            if isinstance(encoder.inputs, int):
                description = f"The {count} inputs in order, under any names"
                return {"type": "object", "description": description, "additionalProperties": number} | dict.fromkeys(
                    ["minProperties", "maxProperties"], count
                )
            properties = dict.fromkeys(encoder.inputs, number)
        return {"type": "object", "properties": properties, "required": list(properties)}

    def create_answer_schema(self, options: PredictionOptions) -> JsonSchema:
        """Return the JSON Schema of one answer. The keys that only `options` add are optional."""
        schema = Predictor(self._pipeline, options).schema
        properties: JsonSchema = {schema.prediction: {"enum": list(schema.labels)}} if schema.prediction else {}
        properties |= {name: {"type": "number"} for name in schema.number_names}
        properties["warnings"] = {"type": "array", "items": {"type": "string"}}
        required = Predictor(self._pipeline, PredictionOptions()).schema.names
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_service, (encode_pipeline(self._pipeline),)

    def _add_warnings(self, rows: list[Record], issues: Sequence[CellIssue]) -> list[Record]:
        """Each row gets the warnings that it would get alone."""
        issues_by_row = defaultdict(list)
        for row, *cell in issues:
            issues_by_row[row].append(CellIssue(0, *cell))  # type: ignore[arg-type]
        for row, row_issues in issues_by_row.items():
            diagnostics = self._records.describe_issues(row_issues, 1)
            if warnings := [one.render() for one in diagnostics if one.level == "warning"]:
                rows[row]["warnings"] = warnings
        return rows


def _unpickle_service(content: bytes) -> PredictionService:
    return PredictionService(decode_pipeline(content))


def _create_column_schema(column: ColumnEncoder) -> JsonSchema:
    is_number = isinstance(column.format, NumberFormat)
    schema: JsonSchema = {"type": ["number", "string", "null"] if is_number else ["string", "null"]}
    schema["description"] = column.describe()
    if isinstance(column, CategoricalEncoder):
        schema["type"] = ["string", "number", "boolean", "null"]
        schema["examples"] = [category for category in column.categories if category][:_EXAMPLE_CATEGORY_COUNT]
    return schema
