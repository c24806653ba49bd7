"""The fast path for a few records, which builds no table. It defers every error to `BatchReader`."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from mlpcli.common.diagnostics import Diagnostic, MlpError
from mlpcli.common.parallel import limit_blas_threads
from mlpcli.encoders.row_expansion import RowExpansion
from mlpcli.encoders.table import TableEncoder
from mlpcli.model.heads import ClassificationHead
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.prediction import PredictionOptions, Predictor
from mlpcli.model.record_encoder import CellIssue, RecordEncoder, describe_cell_issues
from mlpcli.model.stacked_ensemble import StackedEnsemble
from mlpcli.nn import Array
from mlpcli.tables.columns import find_input_columns
from mlpcli.tables.options import ColumnOptions, TableOptions
from mlpcli.tables.readers.records import RecordTable, list_keys

type Record = dict[str, Any]

_MAX_RECORDS = 500  # beyond it, converting whole columns is about as fast
_CACHE_SIZE = 64
_RECORD_TYPES = frozenset([dict, OrderedDict])


class RecordResults(NamedTuple):
    rows: list[Record]
    issues: Sequence[CellIssue]
    notices: Sequence[Diagnostic]
    """About the keys"""


class RecordPredictor:
    """Predicts records with `pipeline`. It can be called from several threads."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._get_encoder = lru_cache(_CACHE_SIZE)(self._create_encoder)
        self._get_predictor = lru_cache(_CACHE_SIZE)(self._create_predictor)
        self._describe_missing = lru_cache(_CACHE_SIZE)(lambda *arguments: describe_cell_issues(pipeline, *arguments))

    def predict(
        self, records: Sequence[Mapping[Any, Any]], options: PredictionOptions, strict: bool
    ) -> tuple[list[Record], list[Diagnostic]] | None:
        """Return the results and diagnostics of a table of `records`, or None if they need the general path."""
        if (results := self.compute_results(records, options, strict)) is None:
            return None
        rows, issues, notices = results
        return rows, [*notices, *(self.describe_issues(issues, len(rows)) if issues else ())]

    def compute_results(
        self, records: Sequence[Mapping[Any, Any]], options: PredictionOptions, strict: bool
    ) -> RecordResults | None:
        """As `predict`, but list each unusual cell."""
        if not 0 < len(records) <= _MAX_RECORDS or not _RECORD_TYPES.issuperset(map(type, records)):
            return None
        if (bound := self._get_encoder(tuple(records[0] if len(records) == 1 else list_keys(records)))) is None:
            return None
        (encoder, notices), (predictor, names) = bound, self._get_predictor(options)
        if (encoded := encoder.encode(records)) is None or (strict and not encoder.passes_strict_mode(encoded.issues)):
            return None
        if len(records) == 1 and options.interval is None and options.alias is None and self._stack:
            row = self._compute_single_row(self._stack, encoded.compact[0], predictor)
            rows = [row] if row else []
        else:
            rows = self._compute_rows(np.array(encoded.compact, encoder.dtype), predictor)
        results = [dict(zip(names, row, strict=True)) for row in rows]
        return RecordResults(results, encoded.issues, notices) if results else None

    def forward_matrix(self, x: Any) -> Array | None:
        """Return a plain network's outputs for a few finite rows `x` [rows, inputs], or None for the general path."""
        pipeline = self._pipeline
        if type(x) is not np.ndarray or x.dtype.kind != "f" or isinstance(pipeline.encoder, TableEncoder):
            return None
        if x.shape[1:] != (pipeline.input_count,) or not 0 < len(x) <= _MAX_RECORDS:
            return None
        with np.errstate(over="ignore"), limit_blas_threads(1):
            outputs = pipeline.compute_outputs(compact := x.astype(pipeline.spec.dtype, copy=False))
        return outputs if np.isfinite(compact).all() and np.isfinite(outputs).all() else None

    def describe_issues(self, issues: Sequence[CellIssue], row_count: int) -> list[Diagnostic]:
        """Return the diagnostics for `issues`, the unusual cells of `row_count` records."""
        if all(issue.value is None for issue in issues):  # so the cache holds no cell values
            return self._describe_missing(tuple(issues), row_count)
        return describe_cell_issues(self._pipeline, issues, row_count)

    @cached_property
    def _stack(self) -> StackedEnsemble | None:
        ensemble, convert = self._pipeline.ensemble, self._pipeline.head.convert_member_outputs
        return StackedEnsemble(ensemble, convert) if StackedEnsemble.supports(ensemble) else None

    @cached_property
    def _expand_row(self) -> Callable[[list[float]], Array]:
        if isinstance(encoder := self._pipeline.encoder, TableEncoder):
            return RowExpansion(encoder.expansion).expand
        return partial(np.array, dtype=self._pipeline.spec.dtype)

    def _compute_rows(self, compact: Array, predictor: Predictor) -> list[list[Any]]:
        """Return the values of the result columns for each row of `compact`, or no rows if an output overflows."""
        with limit_blas_threads(1):  # on a busy machine, waiting for BLAS threads takes far longer than the products
            numbers = predictor.compute_numbers(compact)
        if not np.isfinite(numbers).all():
            return []
        results = predictor.create_results(numbers)
        rows = results.numbers.tolist()
        if results.predicted is None:
            return rows
        labels = results.schema.labels
        return [[labels[index], *row] for index, row in zip(results.predicted.tolist(), rows, strict=True)]

    @np.errstate(all="ignore")
    def _compute_single_row(self, stack: StackedEnsemble, compact: list[float], predictor: Predictor) -> list[Any]:
        """As `_compute_rows` for one row, with no interval and no alias. It is empty if an output overflows."""
        head = self._pipeline.head
        outputs = head.decode(stack.compute_average(self._expand_row(compact)))
        (row,) = outputs.tolist()
        total = float(outputs.dtype.type(sum(row)))
        if predictor.schema.row_sum:
            row.append(total)
        if isinstance(head, ClassificationHead):
            row.insert(0, head.labels[head.predict_classes(outputs, predictor.options.threshold)[0]])
        return row if math.isfinite(total) else []

    def _create_encoder(self, keys: tuple[Hashable, ...]) -> tuple[RecordEncoder, list[Diagnostic]] | None:
        """Match `keys` to the inputs as a table's header is matched."""
        try:
            table = RecordTable([dict.fromkeys(keys)], TableOptions())
            indices = find_input_columns(table, self._pipeline.inputs, ColumnOptions())
        except MlpError:
            return None
        return RecordEncoder(self._pipeline, [keys[index] for index in indices]), table.diagnostics

    def _create_predictor(self, options: PredictionOptions) -> tuple[Predictor, list[str]]:
        predictor = Predictor(self._pipeline, options)
        return predictor, predictor.schema.names
