"""The cells of a whole table, by column, before their types are known (imports polars)."""

import re
import threading
from collections.abc import Collection, Sequence
from copy import replace
from typing import IO, Any

import numpy as np
import polars as pl

from mlpcli.common.diagnostics import Option
from mlpcli.common.parallel import map_in_order
from mlpcli.common.resources import check_memory
from mlpcli.nn import Array
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, ValueFormat
from mlpcli.tables.codes import has_code_name
from mlpcli.tables.conversion import Cells, convert_to_numbers, convert_to_text, list_values
from mlpcli.tables.evidence import resolve_format
from mlpcli.tables.footers import MAX_FOOTER_ROWS, ColumnSummary, Row
from mlpcli.tables.parsing.dates import is_date
from mlpcli.tables.parsing.missing import is_missing
from mlpcli.tables.parsing.numbers import is_number, parse_plain_number
from mlpcli.tables.table import Chunk, RawBatch, ReadRequest, Table, get_rows_per_batch
from mlpcli.tables.values import format_value

_BYTES_PER_CELL = 24  # as parsed, as float64, and encoded for training
_SUMMARY_SAMPLE_ROWS = 20


class ColumnStore:
    """Reads the columns `indices` of `table` without its footer, and holds each in parts, one per chunk.

    In delimited text, a column whose sample is plain numbers is parsed while it is read, unless it is in `as_text`.
    A later cell may show that its text is needed after all, so the chunks are copied to the file `spool`.
    """

    def __init__(
        self, table: Table, indices: Sequence[int], as_text: Collection[int], spool: IO[bytes], worker_count: int
    ) -> None:
        self._table, self._spool, self._lock = table, spool, threading.Lock()
        self.parts: dict[int, list[Cells]] = {index: [] for index in indices}
        self.decimal = "." if table.has_typed_cells else _find_plain_decimal(table)
        """The decimal mark of the columns in `parsed_indices`"""
        self.parsed_indices = {index for index in indices if index not in as_text and self._has_plain_sample(index)}
        self._spooled_chunks: list[Chunk[slice]] = []
        numbers = [(index, NumberFormat(self.decimal)) for index in indices if index in self.parsed_indices]
        last_chunk = self._read_parts(ReadRequest(numbers, sorted(set(indices) - self.parsed_indices)), worker_count)
        last_rows = table.read_last_rows(last_chunk) or self._list_last_rows()
        if footer_length := table.skip_footer(last_rows, self._summarize_columns):
            self._truncate(len(self.lines) - footer_length)

    def convert_column(self, index: int, cell_format: ValueFormat) -> tuple[Array, bool]:
        """Return the values of column `index` [rows], and whether all of them are valid."""
        results = [convert_to_numbers(part, cell_format) for part in self.parts[index]]
        values = np.concatenate([values for values, _ in results], dtype=np.float64)
        return values, not any(len(invalid) for _, invalid in results) and not np.isinf(values).any()

    def read_text(self, index: int) -> pl.Series:
        """Return the cells of column `index` as typed, stripped and with "" for empty ones."""
        if index not in self.parsed_indices:
            return join_text(self.parts[index])
        parts = []
        for chunk, part in zip(self._spooled_chunks, self.parts[index], strict=True):
            with self._lock:
                self._spool.seek(chunk.content.start)
                content = self._spool.read(chunk.content.stop - chunk.content.start)
            restored = Chunk(content, chunk.first_line, line_count=chunk.line_count)
            parts.append(self._table.read_chunk(restored, ReadRequest(texts=[index])).columns[index][: len(part)])
        return join_text(parts)

    def _has_plain_sample(self, index: int) -> bool:
        """Whether the sample of a column holds only unambiguous plain numbers, which are not codes."""
        table = self._table
        if table.has_typed_cells or self.decimal is None or table.options.date_format:
            return False
        cells = [cell for cell in table.get_text_sample(index) if not is_missing(cell)]
        if (
            not cells
            or has_code_name(table.columns[index], cells)
            or any(re.match(r"[+0]\d\d", cell) for cell in cells)
        ):
            return False
        return all(parse_plain_number(_swap_marks(cell) if self.decimal == "," else cell) is not None for cell in cells)

    def _read_parts(self, request: ReadRequest, worker_count: int) -> Chunk[Any]:
        """Fill `parts` and `lines`, and return the last chunk."""
        table, lines, row_count = self._table, [], 0
        header_lines: list[int] = []
        chunks = table.iterate_chunks(request, get_rows_per_batch(len(self.parts)))
        for chunk, raw in map_in_order(lambda chunk: (chunk, self._read_chunk(chunk, request)), chunks, worker_count):
            for index, parts in self.parts.items():
                parts.append(raw.columns[index])
            if self.parsed_indices:
                start = self._spool.tell()
                self._spooled_chunks.append(
                    replace(chunk, content=slice(start, start + self._spool.write(chunk.content)))
                )
            lines.append(raw.lines)
            header_lines += raw.repeated_header_lines
            row_count += len(raw.lines)
            required_bytes = row_count * (len(self.parts) + 1) * _BYTES_PER_CELL / (table.fraction_read or 1)
            check_memory(required_bytes, table.name, t"train on a sample of the rows, or use {Option('drop')}")
        if not row_count:
            raise table.create_no_rows_error()
        table.report_skipped_lines("repeated header", header_lines)
        self.lines: Array = np.concatenate(lines)
        return chunk

    def _read_chunk(self, chunk: Chunk[Any], request: ReadRequest) -> RawBatch:
        raw = self._table.read_chunk(chunk, request)
        if raw.error:
            raise raw.error
        if raw.matrix is not None:
            raw.columns.update(zip(request.number_indices, raw.matrix.T, strict=True))
        for index in self.parsed_indices:
            raw.columns[index] = self._cast_plain_numbers(raw.columns[index])
        return raw

    def _cast_plain_numbers(self, cells: Cells) -> Cells:
        """Return `cells` as an array if they are all plain numbers or missing markers, and otherwise unchanged."""
        if isinstance(cells, np.ndarray):
            return cells
        if isinstance(cells, pl.Series) and cells.dtype.is_float():
            return cells.to_numpy(writable=True)  # a copy, so that the memory that polars frees is reused
        text = convert_to_text(cells)
        plain = text.str.replace_many([".", ","], [",", "."]) if self.decimal == "," else text
        values = plain.cast(pl.Float64, strict=False)
        return (
            values.to_numpy(writable=True)
            if all(map(is_missing, text.filter(values.is_null()).drop_nulls().unique()))
            else cells
        )

    def _truncate(self, row_count: int) -> None:
        self.lines = self.lines[:row_count]
        for parts in self.parts.values():
            starts = np.cumsum([0, *map(len, parts[:-1])]).tolist()
            parts[:] = [part[: max(0, row_count - start)] for part, start in zip(parts, starts, strict=True)]

    def _list_last_rows(self) -> list[Row]:
        """Return the last rows of a typed table, such as a frame that was read from a sheet with totals."""
        if not (self._table.has_typed_cells and self.parts):
            return []
        lines = self.lines[-MAX_FOOTER_ROWS:].tolist()
        columns = [["-"] * len(lines)] * len(self._table.columns)  # an unread cell is neither blank nor a word
        for index, parts in self.parts.items():
            with self._table.reject_unsupported_type(index):
                cells = [cell for part in parts[-MAX_FOOTER_ROWS:] for cell in _list_tail(part)]
                columns[index] = [format_value(cell).strip() for cell in cells[-len(lines) :]]
        return [Row(line, cells) for line, *cells in zip(lines, *columns, strict=False)]

    @np.errstate(over="ignore")
    def _summarize_columns(self) -> dict[int, ColumnSummary]:
        """Sum the columns whose first cells are numbers. Inference must wait until any totals are removed."""
        table, summaries = self._table, {}
        for index, parts in self.parts.items():
            with table.reject_unsupported_type(index):
                head = convert_to_text(parts[0][:_SUMMARY_SAMPLE_ROWS]).drop_nulls()
            sample = [cell for cell in head if not is_missing(cell)]
            if 2 * sum(map(is_number, sample)) > len(sample):
                number_format = resolve_format(table, index, NumberFormat("."), table.get_text_sample(index))
                values = self.convert_column(index, number_format)[0]
                values = values[np.isfinite(values)]
                summaries[index] = ColumnSummary(number_format, float(values.sum()), len(values))
            elif 2 * sum(map(is_date, sample)) > len(sample):
                summaries[index] = ColumnSummary(DateFormat())
        return summaries


def join_text(parts: Sequence[Cells]) -> pl.Series:
    """Return `parts` as one series of stripped text, with "" for empty cells."""
    return pl.concat([convert_to_text(part).alias("") for part in parts]).str.strip_chars().fill_null("")


def _find_plain_decimal(table: Table) -> str | None:
    return table.options.decimal or table.decimal or (None if table.suggests_decimal_comma else ".")


def _swap_marks(cell: str) -> str:
    return cell.translate(str.maketrans(".,", ",."))


def _list_tail(cells: Cells) -> list[object]:
    tail = cells[max(0, len(cells) - MAX_FOOTER_ROWS) :]
    return list_values(convert_to_text(tail) if isinstance(tail, pl.Series) and tail.dtype.is_temporal() else tail)
