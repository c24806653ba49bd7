"""Records to compact rows, cell by cell. It accepts a subset of what `BatchReader` accepts, and defers the rest."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from mlpcli.common.diagnostics import Diagnostic
from mlpcli.encoders.base import ColumnEncoder, InputIssue
from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.encoders.features import MAX_COMPACT_VALUE
from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.table import TableEncoder
from mlpcli.model.input_issues import InputIssueCounts, format_examples
from mlpcli.model.pipeline import Pipeline
from mlpcli.tables.cell_formats import CellFormat, DateFormat, NumberFormat, TextFormat, ValueFormat
from mlpcli.tables.conversion import convert_to_text
from mlpcli.tables.parsing.dates import find_date_order
from mlpcli.tables.parsing.missing import is_missing
from mlpcli.tables.parsing.numbers import find_decimal, parse_plain_number
from mlpcli.tables.values import format_value, is_nested, is_null, parse_value

_NUMBER_TYPES = frozenset([float, int])
_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")


class CellIssue(NamedTuple):
    row: int
    column_index: int
    kind: str
    """That of an `InputIssue`"""
    value: float | str | None
    """None for a missing cell"""


class EncodedRecords(NamedTuple):
    compact: list[list[float]]
    issues: list[CellIssue]


class _EncodedCell(NamedTuple):
    compact: Sequence[float]
    issue_kinds: Sequence[str] = ()


class _AffineColumn(NamedTuple):
    """A number from `low` to `high` has the compact value `(number - center) * scale`, followed only by zeros."""

    low: float
    high: float
    center: float = 0.0
    scale: float = 1.0


class RecordEncoder:
    """Encodes records in which the inputs of `pipeline` have the `keys`, in order."""

    def __init__(self, pipeline: Pipeline, keys: Sequence[Hashable]) -> None:
        encoder = pipeline.encoder
        self._columns = encoder.columns if isinstance(encoder, TableEncoder) else ()
        self._parts = encoder.compact_slices
        self._width = self._parts[-1].stop
        self.dtype = np.dtype("float32" if self._columns else pipeline.spec.dtype)
        largest = np.finfo(self.dtype).max.item()
        affine = [*map(_get_affine_form, self._columns)] or [_AffineColumn(-largest, largest)] * len(keys)
        entries = list(enumerate(zip(keys, self._parts, affine, strict=True)))
        self._affine = [(index, key, part.start, *form) for index, (key, part, form) in entries if form]
        self._others = [(index, key) for index, (key, _, form) in entries if not form]
        self._cells: dict[tuple[int, int | None], _EncodedCell] = {}

    def encode(self, records: Sequence[Mapping[Any, Any]]) -> EncodedRecords | None:
        """Return the compact form of `records`, or None if a cell is invalid or its value depends on other cells."""
        compact: list[list[float]] = []
        issues: list[CellIssue] = []
        text_formats: set[CellFormat] = set()
        for row, record in enumerate(records):
            values, get_value, remaining = [0.0] * self._width, record.get, self._others.copy()
            for index, key, offset, low, high, center, scale in self._affine:
                value: Any = get_value(key)
                if type(value) in _NUMBER_TYPES and low <= value <= high:
                    values[offset] = (value - center) * scale
                else:
                    remaining.append((index, key))
            if remaining and not self._columns:
                return None
            for index, key in remaining:
                column, value = self._columns[index], get_value(key)
                if type(column.format) is TextFormat:
                    if isinstance(value, str) and not value.isascii() and _LONE_SURROGATE.search(value):
                        return None  # a table escapes it
                    if (cell := column.transform_cell(value)) is not None:
                        values[self._parts[index]] = cell
                        continue
                elif isinstance(value, str):
                    text_formats.add(column.format)
                if (parsed := _parse_cell(column, value)) is None:
                    return None
                values[self._parts[index]], kinds = self._encode_cell(index, parsed)
                issues += [CellIssue(row, index, kind, None if kind == "missing" else parsed) for kind in kinds]
            compact.append(values)
        return None if text_formats and _is_contradicted(text_formats, records) else EncodedRecords(compact, issues)

    def passes_strict_mode(self, issues: Sequence[CellIssue]) -> bool:
        """Whether all `issues` are missing cells of columns that had some in training."""
        return all(issue.kind == "missing" and self._columns[issue.column_index].has_missing for issue in issues)

    def _encode_cell(self, index: int, value: float | str) -> _EncodedCell:
        """Encode a parsed cell. A result that other cells share is computed once."""
        column, code = self._columns[index], None
        if isinstance(value, float):
            if isinstance(column, NumericEncoder) and (compact := _compute_signals(column, value)):
                return _EncodedCell(compact)
            if not math.isnan(value):
                return _transform_value(column, value)
        elif value.strip():
            if not isinstance(column, CategoricalEncoder):
                return _transform_value(column, value)
            code = column.lookup.get_code(value)
        if (index, code) not in self._cells:
            self._cells[index, code] = _transform_value(column, value)
        return self._cells[index, code]


def list_cell_issues(issues: Sequence[tuple[int, InputIssue]], values: Sequence[Any]) -> list[CellIssue]:
    """Return each cell of the `issues` of a batch, in which the input columns have the `values`."""
    return [
        CellIssue(row, index, issue.kind, None if issue.kind == "missing" else values[index][row])
        for index, issue in issues
        for row in np.flatnonzero(issue.mask).tolist()
    ]


def describe_cell_issues(pipeline: Pipeline, issues: Sequence[CellIssue], row_count: int) -> list[Diagnostic]:
    """Return the diagnostics that `BatchReader` gives for a table of `row_count` rows with these `issues`."""
    columns = pipeline.encoder.columns if isinstance(pipeline.encoder, TableEncoder) else ()
    values: dict[tuple[str, int], list[object]] = {}
    for _, index, kind, value in sorted(issues, key=attrgetter("column_index")):
        values.setdefault((kind, index), []).append(value)
    result = InputIssueCounts()
    for (kind, index), cells in values.items():
        result.counts[kind, index] = len(cells)
        if kind != "missing":
            result.examples[kind, index] = format_examples(columns[index], cells)
    return list(result.create_diagnostics(columns, row_count))


def _get_affine_form(column: ColumnEncoder) -> _AffineColumn | None:
    if type(column) is not NumericEncoder or column.format.missing or len(column.signals) != 1:  # type: ignore[union-attr]
        return None
    (signal,), (low, high) = column.signals, column.bounds or (-math.inf, math.inf)
    radius = min(MAX_COMPACT_VALUE / signal.scale if signal.scale else math.inf, 1e300)
    return _AffineColumn(
        max(low, signal.center - radius), min(high, signal.center + radius), signal.center, signal.scale
    )


def _compute_signals(column: NumericEncoder, value: float) -> list[float] | None:
    """Return the compact form of a `value` that is in range and needs no clipping."""
    low, high = column.bounds or (-math.inf, math.inf)
    if not low <= value <= high:
        return None
    signals = [signal.compute(value) for signal in column.signals]
    return signals + [0.0] * column.has_missing_flag if abs(signals[0]) <= MAX_COMPACT_VALUE else None


def _transform_value(column: ColumnEncoder, value: float | str) -> _EncodedCell:
    compact = np.empty((column.width, 1), np.float32)
    issues = column.transform(np.array([value]) if isinstance(value, float) else convert_to_text([value]), compact)
    return _EncodedCell(compact[:, 0].tolist(), [issue.kind for issue in issues if issue.mask[0]])


def _parse_cell(column: ColumnEncoder, value: object) -> float | str | None:
    if value is None:
        return "" if isinstance(column.format, TextFormat) else math.nan
    if not isinstance(value, str) and is_nested(value):
        return None
    if isinstance(column.format, TextFormat):
        return format_value(value)
    return parse_value(value, column.format) if _is_independent(value, column.format) else None


def _is_independent(value: object, stored: ValueFormat) -> bool:
    """Whether `value` gives no evidence against the `stored` format, which a table would then replace."""
    if isinstance(stored, DateFormat):
        return find_date_order([format_value(value)]) in (None, stored.order)
    if not isinstance(value, str):
        return isinstance(value, int | float | np.number | np.bool_) or is_null(value)
    return is_missing(value) or (stored.decimal != "," and (bool(stored.unit) or parse_plain_number(value) is not None))


def _is_contradicted(formats: set[CellFormat], records: Sequence[Mapping[Any, Any]]) -> bool:
    """One cell such as `1,5` or `03/14/2024`, in any column, can change how a table reads text in `formats`."""
    cells = [cell for record in records for cell in record.values() if isinstance(cell, str)]
    has_numbers = any(isinstance(one, NumberFormat) for one in formats)
    if has_numbers and any(find_decimal([cell]) == "," for cell in cells if "," in cell):
        return True
    orders = {one.order for one in formats if isinstance(one, DateFormat) and one.order in ("dmy", "mdy")}
    return any(find_date_order([cell]) not in (None, order) for order in orders for cell in cells)
